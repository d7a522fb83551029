package engine

import (
	"cmp"
	"context"
	"log/slog"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"github.com/rankfold/rankfold/internal/control/job"
	"github.com/rankfold/rankfold/internal/engine/exchange"
	"github.com/rankfold/rankfold/internal/engine/mail"
	"github.com/rankfold/rankfold/internal/engine/rma"
	"github.com/rankfold/rankfold/internal/engine/signature"
	"github.com/rankfold/rankfold/internal/lane"
	"github.com/rankfold/rankfold/internal/memory/view"
)

// A Team is one rank's handle on a group of ranks.
type Team struct {
	world   *world
	id      uint64 // the same on all members; also the channel of the team's lanes
	rank    int
	members []int // the job's rank for each of the team's

	topology topology
	closings *rma.Team
	mail     *mail.Office

	state atomic.Uint64 // see inCall
	wrote atomic.Bool   // to another rank's part of an array, since the last call
	cause atomic.Pointer[failure]
	done  chan struct{} // closed once cause is set
	halt  chan struct{} // closed once waiting is pointless, which may be a little later
	halts sync.Once
	split atomic.Pointer[splitBarrier] // between Notify and Wait

	seen sighting // guarded by the world's lock

	// These belong to the goroutine that set inCall.
	call   call
	arrays map[*store]bool
	onGPUs map[*Plan]bool // the plans that hold memory there
}

func (w *world) newTeam(id uint64, members []int, rank int) *Team {
	t := &Team{
		world: w, id: id, rank: rank, members: members, topology: topologyOf(w.topology, members),
		done: make(chan struct{}), halt: make(chan struct{}), arrays: make(map[*store]bool),
		onGPUs: make(map[*Plan]bool), seen: sighting{since: time.Now()},
	}
	t.call.init(t)
	t.closings = w.rma.Team(id)
	t.mail = mail.New(mail.Config{
		Network: w.network, Channels: [...]lane.Channel{t.channel(upwardChannel), t.channel(downwardChannel)},
		Rank: rank, Members: members, Done: t.done, Service: w.rma, Closings: t.closings,
	})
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

// A team's calls use the channel that is its id. These have others.
const (
	relayChannel = iota
	upwardChannel
	downwardChannel
)

// channel returns one of those. No call is numbered 0, so it is no other team's id.
func (t *Team) channel(use uint64) lane.Channel { return lane.Channel(signature.NewID(t.id, 0, use)) }

// Rank returns this rank's number in the team.
func (t *Team) Rank() int { return t.rank }

// Size returns the number of ranks.
func (t *Team) Size() int { return len(t.members) }

// rankAndSize is for checking arguments, and so harmless on no team.
func (t *Team) rankAndSize() (rank, size int) {
	if t.isNone() {
		return 0, 1
	}
	return t.rank, t.Size()
}

// HostRank returns how many lower ranks of the team are on this rank's host.
func (t *Team) HostRank() (count int) {
	for rank := range t.rank {
		if t.HostOf(rank) == t.HostOf(t.rank) {
			count++
		}
	}
	return count
}

// HostOf returns the job's lowest rank on the host of one of the team's.
func (t *Team) HostOf(rank int) int { return t.world.topology.Places[t.members[rank]].Host }

// Threads returns how many cores fall to this rank.
func (t *Team) Threads() int { return t.world.topology.Threads }

// Log returns where this rank tells of its choice of device, and of other fallbacks.
func (t *Team) Log() *slog.Logger {
	if t.isNone() {
		return slog.New(slog.DiscardHandler)
	}
	return t.world.job.Log
}

// SplitByHost returns the team of the ranks on this host.
func (t *Team) SplitByHost(ctx context.Context) (*Team, error) {
	if t.isNone() {
		return nil, errNoTeam
	}
	return t.Split(ctx, t.HostOf(t.rank), 0)
}

// newID returns the id of what the current call creates.
func (c *call) newID(color uint64) uint64 { return signature.NewID(c.team.id, c.sig.Call, color) }

// Dup returns a new team of the same ranks.
func (t *Team) Dup(ctx context.Context) (dup *Team, err error) {
	err = t.run(ctx, &signature.Signature{Kind: signature.Dup}, nil, func(c *call) error {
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
	err = t.run(ctx, &signature.Signature{Kind: signature.Split}, nil, func(c *call) error {
		mine := choice{color, key, t.world.job.Rank}
		if color >= 0 {
			c.making.team = c.newID(uint64(color))
		}
		all, _, err := c.gather(0, view.Of(&mine))
		if err != nil || color < 0 {
			return err
		}
		chosen := slices.DeleteFunc(view.As[choice](all), func(other choice) bool { return other.color != color })
		slices.SortStableFunc(chosen, func(a, b choice) int { return cmp.Compare(a.key, b.key) })
		members := make([]int, len(chosen))
		for rank, other := range chosen {
			if other.member < 0 || other.member >= t.world.job.Size {
				return exchange.ErrProtocol
			}
			members[rank] = other.member
		}
		if !slices.Contains(members, mine.member) {
			return exchange.ErrProtocol
		}
		part = t.world.newTeam(c.making.team, members, slices.Index(members, mine.member))
		return nil
	})
	return part, err
}

func (t *Team) isNone() bool { return t == nil || t.world == nil }

func (t *Team) isRoot() bool { return t.id == job.RootTeam }
