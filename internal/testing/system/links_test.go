package system

import (
	"context"
	"fmt"
	"log/slog"
	"os"
	"regexp"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/rankfold/rankfold/collective"
	"github.com/rankfold/rankfold/internal/control/bus"
	"github.com/rankfold/rankfold/internal/testing/bench/pairs"
	"github.com/rankfold/rankfold/internal/testing/natstest"
)

// The events of the program "linking", in a job of two ranks.
const (
	byTLS       = "pairs of ranks: 1 by tls"
	byNATS      = "pairs of ranks: 1 by nats"
	noLink      = "no direct link; using NATS"
	linkBroke   = "a direct link broke; using NATS"
	hasLifeline = "holding a lifeline"
)

// runLinking loops on every kind of traffic. It reports each change of the pairs' paths, and what
// the runtime logs, with the cause as the error.
func runLinking(ctx context.Context) error {
	names := map[string]string{slog.MessageKey: "Event", "cause": "Error"}
	rename := func(_ []string, a slog.Attr) slog.Attr {
		if name, ok := names[a.Key]; ok {
			a.Key = name
		}
		return a
	}
	log := slog.New(slog.NewJSONHandler(os.Stdout, &slog.HandlerOptions{Level: slog.LevelDebug, ReplaceAttr: rename}))
	return collective.Run(ctx, func(ctx context.Context, team *collective.Team) error {
		time.Sleep(time.Duration(setting("TEST_LATE_MS")) * time.Millisecond)
		last := ""
		return loop(ctx, team, func(seed int) error {
			if err := mixed(ctx, team, seed, 20_000); err != nil {
				return err
			}
			paths, err := pairs.CountPaths(ctx, team)
			if err == nil && paths.String() != last {
				last = paths.String()
				say(last, report{})
			}
			time.Sleep(time.Duration(setting("TEST_REST_MS")) * time.Millisecond)
			return err
		})
	}, collective.WithLogger(log))
}

// A site is two hosts for ranks, and a third for their server.
type site struct {
	t     *testing.T
	all   []*host // the server's is the first
	hosts []*host // by rank
	plan  plan
}

func newSite(t *testing.T) *site {
	slow(t)
	t.Parallel()
	all := newHosts(t, 3)
	return &site{t, all, all[1:], plan{program: "linking", size: 2, env: []string{"TEST_REST_MS=10"}}}
}

// start starts the server, and a rank on each host. env is for rank 0 alone.
func (s *site) start(env ...string) group {
	if s.plan.nats.Empty() {
		_, s.plan.nats = startCluster(s.t, s.all[:1])
	}
	first, second := s.plan, s.plan
	first.host, second.host = s.hosts[0], s.hosts[1]
	first.env = append(env, first.env...)
	return group{first.start(s.t, 0), second.start(s.t, 1)}
}

// addCable joins the ranks' hosts by a second network, 10.1.0.0/24.
func (s *site) addCable() {
	s.hosts[0].shell("ip link add name eth1 type veth peer name eth1 netns %d", s.hosts[1].holder.Pid)
	for rank, h := range s.hosts {
		h.shell("ip address add 10.1.0.%d/24 dev eth1; ip link set eth1 up", rank+1)
	}
}

// filter applies an nftables rule to what a rank's host gets from the other's on the first network.
func (s *site) filter(rank int, rule string) {
	s.hosts[rank].needNftables()
	s.hosts[rank].shell(`nft 'table inet wall { chain in { type filter hook input priority 0; ip saddr %s %s; }; }'`, addressOf(2-rank), rule)
}

func (s *site) unfilter(rank int) { s.hosts[rank].shell("nft delete table inet wall") }

// Rules: LINK-1, LINK-2.
func TestRanksLinkOverTheOneInterfaceThatWorks(t *testing.T) {
	s := newSite(t)
	for rank, h := range s.hosts {
		s.filter(rank, "drop")
		h.shell("ip link add name dead0 up type bridge; ip address add 10.2.0.%d/24 dev dead0", rank+1)
	}
	s.addCable()
	ranks := s.start()
	ranks.await(byTLS)
	ranks.finish()
}

// Rules: LINK-1.
func TestOneRanksChoiceOfInterfacesAndPortsBindsBoth(t *testing.T) {
	s := newSite(t)
	s.addCable()
	s.filter(0, "counter")
	ranks := s.start("RANKFOLD_INTERFACES=10.1.0.0/24", "RANKFOLD_PORTS=7000-7001")
	ranks.await(byTLS)
	if listening := s.hosts[0].shell("ss -Hltn"); !regexp.MustCompile(`^[^\n]* 10\.1\.0\.1:700[01] [^\n]*\n$`).MatchString(listening) {
		t.Errorf("rank 0 listens on:\n%s", listening)
	}
	ranks.finish()
	if rules := s.hosts[0].shell("nft list ruleset"); !strings.Contains(rules, "packets 0 ") {
		t.Errorf("the ranks used the other network:\n%s", rules)
	}
}

// Each rank that dials the other's private address reaches its own port.
//
// Rules: LINK-2, LINK-3.
func TestAnAddressThatBothHostsHaveIsNoLink(t *testing.T) {
	s := newSite(t)
	for rank, h := range s.hosts {
		h.shell("ip link add name docker0 up type bridge; ip address add 172.17.0.1/16 dev docker0")
		s.filter(rank, "meta l4proto tcp reject with tcp reset")
	}
	s.plan.env = append(s.plan.env, "RANKFOLD_PORTS=7000")
	ranks := s.start()
	for _, r := range ranks.await(noLink) {
		if !strings.Contains(r.Error, "172.17.0.1:7000: ") {
			t.Errorf("rank %d gave the cause %q", r.Rank, r.Error)
		}
	}
	s.unfilter(0)
	s.unfilter(1)
	ranks.await(byTLS)
	ranks.finish()
}

// Rules: LINK-1.
func TestRanksLinkWithIPv6Alone(t *testing.T) {
	s := newSite(t)
	for i, h := range s.all {
		h.shell("ip -4 address flush scope global; ip -4 address flush dev lo; ip address add fd00:1::%d/64 dev eth0 nodad", i+1)
	}
	plan{program: "server", host: s.all[0], env: []string{"TEST_ADDRESS=fd00:1::1"}}.start(t, 0).await("ready")
	s.plan.nats = bus.Address{URLs: []string{"nats://[fd00:1::1]:4222"}}
	for _, hosts := range [][]*host{s.hosts, {s.hosts[0], s.hosts[0]}} {
		s.hosts, s.plan.transport, s.plan.attempt = hosts, "tcp", fmt.Sprint(hosts[0] == hosts[1])
		ranks := s.start()
		ranks.await(byTLS)
		ranks.finish()
	}
}

// Rules: LINK-1.
func TestAJobOnOneHostListensOnlyOnLoopback(t *testing.T) {
	s := newSite(t)
	s.hosts, s.plan.transport = []*host{s.hosts[0], s.hosts[0]}, "tcp"
	ranks := s.start()
	ranks.await(byTLS)
	if listening := s.hosts[0].shell("ss -Hltn"); strings.Count(listening, "\n") != 2 || strings.Count(listening, " 127.0.0.1:") != 2 {
		t.Errorf("the ranks listen on:\n%s", listening)
	}
	ranks.finish()
}

// The rank that cannot dial also names the other's death, long before the silence limit.
//
// Rules: LINK-2, LINK-8, FAIL-3.
func TestOneDirectionIsEnough(t *testing.T) {
	for walled := range 2 {
		t.Run(fmt.Sprint("to rank ", walled), func(t *testing.T) {
			s := newSite(t)
			s.filter(walled, "tcp flags == syn drop")
			ranks := s.start()
			ranks.await(hasLifeline)
			ranks[walled].kill()
			ranks[1-walled].await("failed").expect(t, collective.ErrRankLost, []int{walled}, "ended without leaving the job")
		})
	}
}

// Rules: LINK-2, LINK-9.
func TestRanksThatCannotConnectUseNATSAndSayWhy(t *testing.T) {
	s := newSite(t)
	s.filter(0, "drop")
	s.filter(1, "drop")
	ranks := s.start()
	for rank, r := range ranks.await(noLink) {
		if !strings.HasPrefix(r.Error, addressOf(2-rank)+":") {
			t.Errorf("rank %d gave the cause %q", rank, r.Error)
		}
	}
	ranks.finish()
}

// Rules: LINK-6, LINK-7, LINK-8, LINK-9.
func TestCallsGoOnWhileAFirewallIsRaisedAndLifted(t *testing.T) {
	for name, rule := range map[string]string{"dropping": "drop", "resetting": "meta l4proto tcp reject with tcp reset"} {
		t.Run(name, func(t *testing.T) {
			s := newSite(t)
			s.plan.silence, s.plan.env = 2*shortSilence, nil // with no rest, the ranks are always in a call
			ranks := s.start()
			ranks.await(byTLS)
			s.filter(1, rule)
			ranks.await(byNATS)
			s.unfilter(1)
			ranks.await(byTLS)
			ranks.finish()
		})
	}
}

// Rules: LINK-8.
func TestAPausedRankWhoseLinksAreResetIsNotLost(t *testing.T) {
	s := newSite(t)
	ranks := s.start()
	ranks.await(hasLifeline)
	s.filter(1, "meta l4proto tcp reject with tcp reset")
	ranks[0].await(linkBroke)
	ranks[1].signal(syscall.SIGSTOP)
	time.Sleep(1500 * time.Millisecond) // a death is named within a second
	ranks[1].signal(syscall.SIGCONT)
	ranks.finish()
}

// Rules: LINK-5, FAIL-1.
func TestLinksKeepTheBitsThroughLossAndDelay(t *testing.T) {
	s := newSite(t)
	delayed := false
	for _, discipline := range []string{"netem delay 2ms 1ms", "tbf rate 100mbit burst 4kb latency 20ms"} { // few kernels have the first
		delayed = delayed || s.hosts[0].command("sh", "-c", "tc qdisc add dev eth0 root "+discipline).Run() == nil
	}
	if !delayed {
		t.Skip("needs tc, to delay packets")
	}
	s.filter(0, "numgen random mod 100 < 2 counter drop")
	ranks := s.start()
	ranks.await(byTLS)
	lost := regexp.MustCompile(`packets [1-9][0-9]`)
	eventually(t, "packets to be lost", func() bool { return lost.MatchString(s.hosts[0].shell("nft list ruleset")) })
	ranks.finish()
}

// The other rank says why, whether it is the first to send or not.
//
// Rules: LINK-1, LINK-9.
func TestARankThatChoosesNATSGetsNoLinks(t *testing.T) {
	needLinux(t)
	for late := range 2 {
		nats, ranks := natstest.Start(t).Address(), group{}
		for rank, transport := range []string{"tcp", "nats"} {
			p := plan{program: "linking", size: 2, transport: transport, nats: nats}
			if rank == late {
				p.env = []string{"TEST_LATE_MS=100"}
			}
			ranks = append(ranks, p.start(t, rank))
		}
		ranks[1].await(byNATS)
		if cause := ranks[0].await(noLink).Error; cause != "that rank has chosen NATS" {
			t.Errorf("the cause is %q", cause)
		}
		ranks.finish()
	}
}

// killLinked is a way to die for TestADeathIsNamedOnEverySurvivor.
func killLinked(t testing.TB, victim int) (time.Time, []report) {
	needLinux(t)
	p := plan{program: "linking", size: 3, transport: "tcp", nats: natstest.Start(t).Address(), env: []string{"TEST_REST_MS=10"}}
	ranks := p.startAll(t)
	for range 2 {
		ranks.await(hasLifeline)
	}
	at := time.Now()
	ranks[victim].kill()
	return at, ranks.without(victim).await("failed")
}
