package engine

import (
	"context"
	"errors"
	"maps"
	"slices"
	"sync"
	"sync/atomic"

	"github.com/rankfold/rankfold/internal/control"
	"github.com/rankfold/rankfold/internal/control/job"
	"github.com/rankfold/rankfold/internal/control/recent"
	"github.com/rankfold/rankfold/internal/engine/gpushare"
	"github.com/rankfold/rankfold/internal/engine/rma"
	"github.com/rankfold/rankfold/internal/engine/trace"
	"github.com/rankfold/rankfold/internal/lane"
)

// A world is what one rank's teams have in common.
type world struct {
	network  lane.Network
	topology *lane.Topology
	job      *job.Job
	rma      *rma.Service
	trace    *trace.Writer // nil if off
	closing  atomic.Bool   // the root team's Close has begun
	ledger   gpushare.Ledger
	derived  atomic.Pointer[failure] // the latest of any team but the root

	mu        sync.Mutex
	teams     map[uint64]*Team
	ended     recent.Map[uint64, uint64] // how many calls each team made
	rootCause *failure                   // once the root team has ended
	leaving   sync.Once
}

// Start returns the team of all ranks of m. It owns m, and the tracer if there is one.
func Start(m control.Member, tracer *trace.Writer) *Team {
	w := &world{network: m.Network, topology: m.Network.Topology(), job: m.Job, trace: tracer, teams: make(map[uint64]*Team)}
	w.rma = rma.New(m, w.hearAwaited)
	w.job.Listen(w)
	w.job.Inspect(w)
	members := make([]int, w.job.Size)
	for rank := range members {
		members[rank] = rank
	}
	return w.newTeam(job.RootTeam, members, w.job.Rank)
}

func (w *world) liveTeams() []*Team {
	w.mu.Lock()
	defer w.mu.Unlock()
	return slices.Collect(maps.Values(w.teams))
}

// team returns a live team, or nil.
func (w *world) team(id uint64) *Team {
	w.mu.Lock()
	defer w.mu.Unlock()
	return w.teams[id]
}

// Hear implements job.Listener.
func (w *world) Hear(n job.Notice) {
	if !n.Departure() {
		if t := w.team(n.Team); t != nil {
			t.hear(n)
		}
		return
	}
	for _, t := range w.liveTeams() {
		t.hear(n)
	}
	for _, rank := range n.Ranks {
		if rank != w.job.Rank {
			w.rma.Abandon(rank)
			w.network.Abandon(rank)
		}
	}
}

// AllClosing implements job.Listener. That is all that the root team's Close waits to learn.
func (w *world) AllClosing() {
	if root := w.team(job.RootTeam); root != nil && w.closing.Load() && root.record(closed) {
		root.haltNow()
	}
}

// Arrived implements job.Listener.
func (w *world) Arrived(team, call uint64) bool {
	w.mu.Lock()
	defer w.mu.Unlock()
	if t := w.teams[team]; t != nil {
		return t.calls() >= call
	}
	calls, _ := w.ended.Get(team)
	return calls >= call
}

// Members implements job.Listener.
func (w *world) Members(team uint64) []int {
	if t := w.team(team); t != nil {
		return t.members
	}
	return nil
}

// endDerived ends every team but the root, whose end is theirs.
func (w *world) endDerived(cause *failure) {
	w.mu.Lock()
	w.rootCause = cause
	w.mu.Unlock()
	for _, t := range w.liveTeams() {
		if t.id != job.RootTeam {
			t.end(cause)
		}
	}
}

// leave takes this rank out of the job, once its teams have ended.
func (w *world) leave(ctx context.Context, finished bool) (err error) {
	w.leaving.Do(func() {
		err = w.rma.Close()
		w.network.Close(ctx, finished)
		if w.trace != nil {
			err = errors.Join(err, w.trace.Close())
		}
	})
	return err
}
