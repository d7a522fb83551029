package engine

import (
	"slices"

	"github.com/rankfold/rankfold/internal/engine/exchange"
	"github.com/rankfold/rankfold/internal/lane"
	"github.com/rankfold/rankfold/internal/tuning"
)

// A topology is where the ranks of a team are. It is the same on all of them.
type topology struct {
	hosts *exchange.Hosts
	runs  []extent // of consecutive ranks on one of those hosts, as long as can be

	oneMachine bool // the ranks are on one host, whether or not they share memory
	sharesGPUs bool // they may map each other's GPU memory

	frame    int // the most bytes in one
	eager    int // the most bytes that an exchange should carry
	eagerRow int // the same for a row from each rank, of which a host may have to send several
}

func topologyOf(job *lane.Topology, members []int) topology {
	t := topology{oneMachine: true, sharesGPUs: true, frame: job.Frame}
	memories := make([]int, len(members))
	for rank, member := range members {
		place := job.Places[member]
		memories[rank] = place.Memory
		t.oneMachine = t.oneMachine && place.Host == job.Places[members[0]].Host
		t.sharesGPUs = t.oneMachine && t.sharesGPUs && (place.SharesGPU || len(members) == 1)
	}
	t.hosts = exchange.HostsOf(memories)

	runsOn := make([]int, len(t.hosts.Ranks))
	for rank, host := range t.hosts.Of {
		if rank == 0 || host != t.hosts.Of[rank-1] {
			t.runs = append(t.runs, extent{at: rank})
			runsOn[host]++
		}
		t.runs[len(t.runs)-1].size++
	}
	t.eager = max(job.Eager, min(len(members)*tuning.EagerPerRank, tuning.EagerMost))
	t.eagerRow = max(t.eager/slices.Max(runsOn), lane.MinFrame) // one partial of a built-in operator always fits
	return t
}

func (t *topology) sharesMemory() bool { return len(t.hosts.Ranks) == 1 }
