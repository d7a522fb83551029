package engine

import (
	"slices"
	"sync/atomic"
	"time"

	"github.com/rankfold/rankfold/internal/engine/signature"
	"github.com/rankfold/rankfold/internal/tuning"
)

// A relaxed Fetch has no opening exchange. If a neighbour has strayed into another call, a Close above all,
// neither may ever get a frame from the other. So a Fetch that sleeps for long tells the rank that it waits
// for, again and again, and that rank compares the call with its own.

// A strayWatch has the timer for that.
type strayWatch struct{ running atomic.Bool }

// start comes before a sleep. The watch ends by itself.
func (w *strayWatch) start(t *Team) {
	if !t.isInRelaxedFetch() || w.running.Swap(true) {
		return
	}
	time.AfterFunc(tuning.StrayDelay, func() {
		call, wait := t.calls(), t.call.peers.Meter.Read()
		if t.isInRelaxedFetch() && t.calls() == call && wait.Current >= tuning.StrayDelay/2 {
			t.closings.Await(t.members[wait.Peer], call)
		}
		w.running.Store(false)
		w.start(t)
	})
}

func (t *Team) isInRelaxedFetch() bool {
	state := t.state.Load()
	return state&inCall != 0 && kindIn(state) == signature.RelaxedFetch
}

// hearAwaited is told that a rank of the job waits for this one in a relaxed Fetch.
func (w *world) hearAwaited(team, call uint64, by int) {
	t := w.team(team)
	if t == nil {
		return
	}
	state, waiter := t.state.Load(), slices.Index(t.members, by)
	if kind := kindIn(state); state/oneCall == call && kind != signature.RelaxedFetch && waiter >= 0 {
		const format = "call %d: the kind of call is %v on rank %d; Fetch with the options InMySync and OutMySync on rank %d"
		_ = t.disagree([]int{min(t.rank, waiter), max(t.rank, waiter)}, format, call, kind, t.rank, waiter) // which ends this rank's call
	}
}
