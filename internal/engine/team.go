package engine

import (
	"cmp"
	"context"
	"slices"
	"sync"
	"sync/atomic"

	"github.com/rankfold/rankfold/internal/control/job"
	"github.com/rankfold/rankfold/internal/memory/view"
)

// A Team is one rank's handle on a group of ranks.
type Team struct {
	world   *world
	id      uint64 // the same on all members; also the channel of the team's lanes
	rank    int
	members []int // the job's rank for each of the team's

	hostRank int
	oneHost  bool

	state atomic.Uint64 // see inCall
	wrote atomic.Bool   // to another rank's part of an array, since the last call
	cause atomic.Pointer[failure]
	done  chan struct{} // closed once cause is set
	halt  chan struct{} // closed once waiting is pointless, which may be a little later
	halts sync.Once
	split atomic.Pointer[splitBarrier] // between Notify and Wait

	call call // the one at a time, and its scratch
}

func (w *world) newTeam(id uint64, members []int, rank int) *Team {
	t := &Team{world: w, id: id, rank: rank, members: members, done: make(chan struct{}), halt: make(chan struct{}), oneHost: true}
	for r, member := range members {
		if w.topology.Places[member].Host != w.topology.Places[w.job.Rank].Host {
			t.oneHost = false
		} else if r < rank {
			t.hostRank++
		}
	}
	t.call.init(t)
	w.mu.Lock()
	w.teams[id] = t
	rootCause := w.rootCause
	w.mu.Unlock()
	if rootCause != nil { // while another goroutine was making this team
		t.end(rootCause)
	}
	w.job.Recall(id)
	return t
}

// Rank returns this rank's number in the team.
func (t *Team) Rank() int { return t.rank }

// Size returns the number of ranks.
func (t *Team) Size() int { return len(t.members) }

// HostRank returns how many lower ranks of the team are on this rank's host.
func (t *Team) HostRank() int { return t.hostRank }

// SplitByHost returns the team of the ranks on this host.
func (t *Team) SplitByHost(ctx context.Context) (*Team, error) {
	if t.isNone() {
		return nil, errNoTeam
	}
	return t.Split(ctx, t.world.topology.Places[t.world.job.Rank].Host, 0)
}

// newID returns an id for what the current call creates. All ranks arrive at the same
// one without a word, and none of the reserved ids has the top bit.
func (c *call) newID(salt uint64) uint64 {
	return mix(mix(c.team.id^secrets[0], c.sig.call^secrets[1])^secrets[2], salt^secrets[3]) | 1<<63
}

// Dup returns a new team of the same ranks.
func (t *Team) Dup(ctx context.Context) (dup *Team, err error) {
	err = t.run(ctx, &signature{kind: callDup}, nil, func(c *call) error {
		c.making.team = c.newID(0)
		if err := c.sync(); err != nil {
			return err
		}
		dup = t.world.newTeam(c.making.team, t.members, t.rank)
		return nil
	})
	return dup, err
}

// Split returns the team of the ranks that give this color, in order of key and then of
// rank. A negative color gives nil.
func (t *Team) Split(ctx context.Context, color, key int) (part *Team, err error) {
	type choice struct{ color, key, member int }
	err = t.run(ctx, &signature{kind: callSplit}, nil, func(c *call) error {
		mine := choice{color, key, t.world.job.Rank}
		if color >= 0 {
			c.making.team = c.newID(uint64(color))
		}
		all, err := c.gather(view.Of(&mine))
		if err != nil || color < 0 {
			return err
		}
		chosen := slices.DeleteFunc(view.As[choice](all), func(other choice) bool { return other.color != color })
		slices.SortStableFunc(chosen, func(a, b choice) int { return cmp.Compare(a.key, b.key) })
		members := make([]int, len(chosen))
		for rank, other := range chosen {
			if other.member < 0 || other.member >= t.world.job.Size {
				return errProtocol
			}
			members[rank] = other.member
		}
		if !slices.Contains(members, mine.member) {
			return errProtocol
		}
		part = t.world.newTeam(c.making.team, members, slices.Index(members, mine.member))
		return nil
	})
	return part, err
}

func (t *Team) isNone() bool { return t == nil || t.world == nil }

func (t *Team) isRoot() bool { return t.id == job.RootTeam }
