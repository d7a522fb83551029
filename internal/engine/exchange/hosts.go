package exchange

import (
	"slices"

	"github.com/rankfold/rankfold/internal/lane"
)

// Hosts groups the ranks of a team by the memory that they share. A rank that shares none counts
// as a host of its own.
type Hosts struct {
	Ranks [][]int // of each host, ascending; hosts are in the order of their lowest ranks
	Of    []int   // by rank, its host
}

// HostsOf groups the ranks that have equal keys.
func HostsOf(keys []int) *Hosts {
	h, numbers := &Hosts{Of: make([]int, len(keys))}, make(map[int]int)
	for rank, key := range keys {
		host, known := numbers[key]
		if !known {
			host = len(h.Ranks)
			numbers[key] = host
			h.Ranks = append(h.Ranks, nil)
		}
		h.Of[rank] = host
		h.Ranks[host] = append(h.Ranks[host], rank)
	}
	return h
}

// GoFirst reports whether there is anything to gain by combining within hosts first: there are
// several, and one has several ranks.
func (h *Hosts) GoFirst() bool { return 1 < len(h.Ranks) && len(h.Ranks) < len(h.Of) }

// Where hosts go first, an exchange has three parts. The payloads of a host's ranks go up a tree to
// its lowest rank, the leader. The leaders go through the rounds of rounds.go, which are the only
// ones to cross the network. The outcome goes down the trees again.

// branching is the most children in a host's tree. A parent takes them as they come, so a wide
// tree costs less than a deep one.
const branching = 8

// A hostPattern is one rank's part in that.
type hostPattern struct {
	parent   int // or nobody, on a leader
	children []int
	across   []round // with the other leaders, or else with the parent
	bundle   bundle

	awaited []int
	lanes   []lane.Lane
}

func hostPatternOf(rank int, hosts *Hosts) *hostPattern {
	h := &hostPattern{parent: nobody, lanes: make([]lane.Lane, branching), bundle: bundle{rank: rank, size: len(hosts.Of)}}
	// A subtree is a slice of the host's ranks, so that their payloads are neighbours if they can be.
	branchesOf := func(subtree []int) [][]int {
		below := subtree[1:]
		return slices.Collect(slices.Chunk(below, max((len(below)+branching-1)/branching, 1)))
	}
	subtree := hosts.Ranks[hosts.Of[rank]]
	for subtree[0] != rank {
		branches := branchesOf(subtree)
		h.parent = subtree[0]
		subtree = branches[slices.IndexFunc(branches, func(ranks []int) bool { return slices.Contains(ranks, rank) })]
	}
	for _, branch := range branchesOf(subtree) {
		h.children = append(h.children, branch[0])
	}
	if h.parent != nobody {
		h.across = []round{{to: []int{h.parent}, from: nobody}, {from: h.parent}}
		return h
	}
	h.across = roundsOf(hosts.Of[rank], len(hosts.Ranks))
	for i := range h.across {
		r := &h.across[i]
		r.from = hosts.Ranks[r.from][0]
		for j, host := range r.to {
			r.to[j] = hosts.Ranks[host][0]
		}
	}
	return h
}

func (e *Exchange) runByHost(f Flags, p Payload) (_ Flags, err error) {
	h := e.byHost
	var bundled Payload
	if whole, ok := p.(divisible); ok && !f.Has(dropsPayloads) {
		h.bundle.begin(whole)
		bundled = &h.bundle
	}
	swap := func(r *round, peer int) error {
		h.bundle.peer = peer
		if f, err = e.swap(r, f, bundled); err != nil || bundled == nil {
			return err
		}
		return h.bundle.err
	}

	h.awaited = append(h.awaited[:0], h.children...)
	for len(h.awaited) > 0 {
		i, err := e.peers.first(h.awaited, h.lanes)
		if err != nil {
			return f, err
		}
		if err := swap(&round{from: h.awaited[i]}, h.awaited[i]); err != nil {
			return f, err
		}
		h.awaited = slices.Delete(h.awaited, i, i+1)
	}
	for i := range h.across {
		if err := swap(&h.across[i], h.across[i].from); err != nil {
			return f, err
		}
	}
	for i, child := range h.children {
		if err := swap(&round{to: h.children[i : i+1], from: nobody}, child); err != nil {
			return f, err
		}
	}
	if bundled == nil || f.Has(dropsPayloads) {
		return f, nil
	}
	return f, h.bundle.finish()
}
