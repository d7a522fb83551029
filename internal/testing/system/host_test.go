package system

import (
	"cmp"
	"fmt"
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"testing"

	"github.com/nats-io/nats-server/v2/server"

	"github.com/rankfold/rankfold/internal/control/bus"
)

// A host has its own network, name and 64 MiB /dev/shm. One process holds its namespaces,
// which have no names and so end with the test.
type host struct{ holder *process }

func newHost(t testing.TB, name string) *host {
	t.Helper()
	needLinux(t)
	if os.Geteuid() != 0 || exec.Command("unshare", "--net", "--uts", "--mount", "ip", "link").Run() != nil {
		t.Skip("needs root, unshare and ip, to make namespaces")
	}
	const script = `hostname "$0"
		mount -t tmpfs -o size=64m tmpfs /dev/shm && ip link set lo up && echo '{"Event": "ready"}' && exec cat`
	h := &host{startProcess(t, name, exec.Command("unshare", "--net", "--uts", "--mount", "sh", "-ec", script, name))}
	h.holder.await("ready")
	return h
}

// command runs on h, or if that is nil, here.
func (h *host) command(args ...string) *exec.Cmd {
	if h != nil {
		args = slices.Concat([]string{"nsenter", "--target", strconv.Itoa(h.holder.Pid), "--net", "--uts", "--mount"}, args)
	}
	return exec.Command(args[0], args[1:]...)
}

func (h *host) shell(format string, args ...any) string {
	h.holder.t.Helper()
	script := fmt.Sprintf(format, args...)
	output, err := h.command("sh", "-ec", script).CombinedOutput()
	if err != nil {
		h.holder.t.Fatalf("%s: %v\n%s", script, err, output)
	}
	return string(output)
}

// newHosts returns hosts that are connected to each other, and to nothing else.
func newHosts(t testing.TB, count int) (hosts []*host) {
	t.Helper()
	hub := newHost(t, "hub")
	hub.shell("ip link add name hub up type bridge")
	for i := range count {
		h := newHost(t, fmt.Sprint("host", i))
		hub.shell("ip link add name port%[1]d up master hub type veth peer name eth0 netns %[2]d", i, h.holder.Pid)
		h.shell("ip address add %s/24 dev eth0; ip link set eth0 up", addressOf(i))
		hosts = append(hosts, h)
	}
	return hosts
}

func addressOf(host int) string { return fmt.Sprint("10.0.0.", host+1) }

func (h *host) needNftables() {
	if _, err := exec.LookPath("nft"); err != nil {
		h.holder.t.Skip("needs nftables")
	}
}

// drop discards a share of the packets that enter or leave the host, and counts them.
func (h *host) drop(percent int) {
	h.holder.t.Helper()
	h.needNftables()
	h.shell(`nft 'table inet loss {
		chain in { type filter hook input priority 0; iifname eth0 numgen random mod 100 <= %[1]d counter drop; }
		chain out { type filter hook output priority 0; oifname eth0 numgen random mod 100 <= %[1]d counter drop; }
	}'`, percent-1)
}

// startCluster starts a NATS server on each of the hosts, which are the first of newHosts.
func startCluster(t testing.TB, hosts []*host, env ...string) (servers group, address bus.Address) {
	t.Helper()
	var routes []string
	for i := range hosts {
		routes = append(routes, "nats://"+addressOf(i)+":6222")
		address.URLs = append(address.URLs, "nats://"+addressOf(i)+":4222")
	}
	for i, h := range hosts {
		p := plan{program: "server", host: h, env: append(env, "TEST_ROUTES="+strings.Join(routes, ","))}
		servers = append(servers, p.start(t, i))
	}
	servers.await("ready")
	return servers, address
}

// serveNATS is a member of startCluster's cluster, until its standard input ends.
func serveNATS() error {
	ip, routes := cmp.Or(os.Getenv("TEST_ADDRESS"), addressOf(setting("RANKFOLD_RANK"))), server.RoutesFromStr(os.Getenv("TEST_ROUTES"))
	options := &server.Options{
		Host: ip, Port: 4222, NoLog: true, NoSigs: true,
		Routes: routes, Cluster: server.ClusterOpts{Name: "test", Host: ip, Port: 6222, PoolSize: -1},
	}
	if store := os.Getenv("TEST_STORE"); store != "" {
		options.JetStream, options.ServerName, options.StoreDir = true, ip, filepath.Join(store, ip)
	}
	s, err := server.NewServer(options)
	if err != nil {
		return err
	}
	s.Start()
	say("ready", report{})
	_, err = io.Copy(io.Discard, os.Stdin)
	return err
}
