package system

import (
	"fmt"
	"regexp"
	"testing"
	"time"

	"github.com/rankfold/rankfold/collective"
)

// startOnFourHosts starts two ranks on each of four hosts, the first three of which have a server.
func startOnFourHosts(t *testing.T, program string, silence time.Duration, env ...string) (hosts []*host, servers, ranks group) {
	hosts = newHosts(t, 4)
	servers, address := startCluster(t, hosts[:3])
	for rank := range 8 {
		ranks = append(ranks, plan{program: program, size: 8, nats: address, silence: silence, host: hosts[rank/2], env: env}.start(t, rank))
	}
	ranks.await("running")
	return hosts, servers, ranks
}

// Rules: FAIL-6.
func TestFourHostsKeepTheirBitsThroughPacketLossAndAServersDeath(t *testing.T) {
	slow(t)
	hosts, servers, ranks := startOnFourHosts(t, "busy", 30*time.Second, "RANKFOLD_INTERFACES=none") // so the servers carry the data
	for _, h := range hosts {
		h.drop(1)
	}
	dropping := regexp.MustCompile(`packets [1-9]`)
	eventually(t, "packets to be lost", func() bool { return dropping.MatchString(hosts[3].shell("nft list ruleset")) })
	servers[0].kill() // that of hosts 0 and 3
	ranks.finish()
}

// Rules: FAIL-3, FAIL-4.
func TestACutOffHostIsNamedOnTheSurvivors(t *testing.T) {
	slow(t)
	t.Parallel()
	for _, cut := range []int{2, 3} { // with a server of its own, and without
		t.Run(fmt.Sprint("host", cut), func(t *testing.T) {
			t.Parallel()
			hosts, _, ranks := startOnFourHosts(t, "idle", shortSilence)
			victims := []int{2 * cut, 2*cut + 1}
			hosts[cut].drop(100)
			for _, r := range ranks.without(victims...).await("failed") {
				r.expectLostAmong(t, victims)
			}
			for _, r := range ranks[2*cut : 2*cut+2].await("failed") {
				if r.Kind != collective.ErrRankLost.Error() {
					t.Errorf("rank %d: %s", r.Rank, r.Error)
				}
			}
		})
	}
}
