package recovery

import (
	"math/rand/v2"
	"testing"
)

// Rules: COMMIT-4.
func TestCopiesAreOnDifferentRanksAndAsManyHostsAsPossible(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 2))
	for range 2000 {
		sites, copies := make([]Site, 1+random.IntN(9)), 1+random.IntN(4)
		hostCount, stayers, hosts := 1+random.IntN(len(sites)), 0, make(map[int]bool)
		for rank := range sites {
			site := Site{Host: random.IntN(hostCount), Stays: random.IntN(5) > 0}
			if site.Stays {
				site.Owns = random.IntN(5) > 0
				stayers++
				hosts[site.Host] = true
			}
			sites[rank] = site
		}
		placement := Place(sites, copies)
		for owner, site := range sites {
			holders, used := make(map[int]bool), make(map[int]bool)
			for _, c := range placement {
				if holder := c[owner]; holder >= 0 && sites[holder].Stays {
					holders[holder], used[sites[holder].Host] = true, true
				}
			}
			if site.Owns && (len(holders) != min(copies, stayers) || len(used) != min(copies, len(hosts))) || !site.Owns && len(holders) > 0 {
				t.Fatalf("%d copies on %+v: %v", copies, sites, placement)
			}
		}
	}
}

func TestRanksOfEqualHostsHoldEqualShares(t *testing.T) {
	for _, hosts := range []int{1, 2, 3, 6} {
		sites := make([]Site, 6)
		for rank := range sites {
			sites[rank] = Site{Host: rank / (6 / hosts), Owns: true, Stays: true}
		}
		for rank := range sites {
			if pieces := Place(sites, 2).Holding(rank).Pieces; len(pieces) != 2 {
				t.Errorf("on %d hosts, rank %d holds %v", hosts, rank, pieces)
			}
		}
	}
}
