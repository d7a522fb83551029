package system

import (
	"slices"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/nats-io/nats-server/v2/server"

	"github.com/rankfold/rankfold/collective"
	"github.com/rankfold/rankfold/internal/control/bus"
	"github.com/rankfold/rankfold/internal/testing/natstest"
)

// startLarge starts one call that sends over 100 MiB through NATS.
func startLarge(t *testing.T, address func(rank int) bus.Address) (ranks group) {
	for rank := range 3 {
		ranks = append(ranks, plan{program: "large", size: 3, nats: address(rank), transport: "nats", env: []string{"TEST_MIB=32"}}.start(t, rank))
	}
	return ranks
}

// midCall runs fault once the server has carried part of the call, while a stopped rank
// keeps the call from ending.
func midCall(t *testing.T, ranks group, s *natstest.Server, fault func()) {
	t.Helper()
	from := bytesThrough(t, s)
	eventually(t, "data to flow", func() bool { return bytesThrough(t, s) > from+2<<20 })
	ranks[2].signal(syscall.SIGSTOP)
	fault()
	ranks[2].signal(syscall.SIGCONT)
}

// Rules: FAIL-6.
func TestACallSurvivesItsServersRestart(t *testing.T) {
	slow(t)
	s := natstest.Start(t)
	ranks := startLarge(t, func(int) bus.Address { return s.Address() })
	for range 2 {
		midCall(t, ranks, s, func() {
			s.Stop()
			time.Sleep(200 * time.Millisecond)
			s.Restart()
		})
	}
	ranks.finish()
}

// Rules: FAIL-6.
func TestACallSurvivesTheDeathOfAClusterMember(t *testing.T) {
	slow(t)
	cluster := natstest.StartCluster(t)
	ranks := startLarge(t, cluster.Address)
	midCall(t, ranks, cluster[2], cluster[2].Stop)
	ranks.finish()
}

// Rules: FAIL-6, WIRE-8.
func TestACallSurvivesDroppedConnections(t *testing.T) {
	slow(t)
	s := natstest.Start(t)
	ranks := startLarge(t, func(int) bus.Address { return s.Address() })
	for _, name := range []string{"rank 2 data", "rank 0 control", "rank 1 data"} {
		midCall(t, ranks, s, func() {
			connections, err := s.NATS().Connz(nil)
			must(t, err)
			i := slices.IndexFunc(connections.Conns, func(c *server.ConnInfo) bool { return strings.HasSuffix(c.Name, name) })
			if i < 0 {
				t.Fatalf("there is no connection %q", name)
			}
			must(t, s.NATS().DisconnectClientByID(connections.Conns[i].Cid))
		})
	}
	ranks.finish()
}

// Rules: FAIL-4.
func TestAServerThatStaysAwayFailsEveryRank(t *testing.T) {
	slow(t)
	t.Parallel()
	s := natstest.Start(t)
	ranks := plan{program: "idle", size: 3, nats: s.Address(), transport: "nats", silence: shortSilence}.startAll(t)
	ranks.await("running")
	s.Stop()
	for rank, r := range ranks.await("done") {
		r.expect(t, collective.ErrRankLost, []int{rank}, "no contact with the NATS server for 4s (lost the connection")
	}
}

// Rules: WIRE-1, WIRE-11.
func TestAJobRunsOnRestrictedAndOldServers(t *testing.T) {
	slow(t)
	for name, start := range map[string]func(t *testing.T) bus.Address{
		"max_payload of 64 KiB": func(t *testing.T) bus.Address { return natstest.Start(t, natstest.MaxPayload(64<<10)).Address() },
		"only its own subjects": func(t *testing.T) bus.Address { return natstest.Start(t, natstest.Permit("rankfold.test.>")).Address() },
		"TLS":                   func(t *testing.T) bus.Address { return natstest.Start(t, natstest.TLS()).Address() },
		"the installed release": func(t *testing.T) bus.Address {
			url, _ := natstest.StartProgram(t)
			return bus.Address{URLs: []string{url}}
		},
	} {
		t.Run(name, func(t *testing.T) {
			plan{program: "busy", size: 3, nats: start(t), transport: "nats"}.startAll(t).finish()
		})
	}
}

// Rules: WIRE-11.
func TestAnUnusableServerIsNamed(t *testing.T) {
	slow(t)
	t.Parallel()
	small := natstest.Start(t, natstest.MaxPayload(32<<10))
	plan{program: "once", size: 2, nats: small.Address()}.start(t, 1).await("done").
		expect(t, collective.ErrInvalid, nil, "max_payload is 32768 bytes")
	barred := natstest.Start(t, natstest.Permit("rankfold.other.>"))
	plan{program: "once", size: 2, nats: barred.Address(), silence: shortSilence}.start(t, 1).await("done").
		expect(t, collective.ErrRankLost, []int{1}, "Permissions Violation")
}

// Rules: WIRE-7.
func TestSixtyFourProcesses(t *testing.T) {
	slow(t)
	if isRaceBuild() && !isLong() {
		t.Skip("takes a minute under the race detector")
	}
	for _, transport := range []string{"auto", "nats"} {
		t.Run(transport, func(t *testing.T) {
			s := natstest.Start(t)
			plan{program: "once", size: 64, nats: s.Address(), transport: transport}.startAll(t).finish()
			stats, err := s.NATS().Varz(nil)
			must(t, err)
			t.Logf("the server received %d messages and sent %d", stats.InMsgs, stats.OutMsgs)
		})
	}
}
