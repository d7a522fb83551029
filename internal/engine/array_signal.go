package engine

import (
	"context"
	"runtime"
	"time"

	"github.com/rankfold/rankfold/internal/engine/rma"
	"github.com/rankfold/rankfold/internal/fault"
	"github.com/rankfold/rankfold/internal/tuning"
)

// PutSignal puts the elements from at on, and then applies an atomic to element i of signals.
func (a *Array) PutSignal(ctx context.Context, at int, data []byte, signals *Array, i int, atomic rma.Atomic) error {
	if !a.isAccessible(at, len(data)) || ctx.Err() != nil {
		return a.refuseAccess(ctx, "PutSignal", at, len(data))
	}
	if !signals.isAccessible(i, atomic.Size) {
		return signals.refuseAccess(ctx, "A signal", i, atomic.Size)
	}
	owner, _, _ := signals.layout.Locate(i)
	switch count := len(data) / a.ElemSize; {
	case signals.team != a.team:
		return fault.Invalid("PutSignal: the array and the signal belong to different teams")
	case a.layout.Count(owner, at, at+count) != count:
		return fault.Invalid("PutSignal: the signal is on rank %d, which does not hold all %d elements from %d on", owner, count, at)
	}
	if err := a.Array.Access(ctx, rma.Put, &a.layout, at, data); err != nil || a.freed.Load() {
		return a.verdict(ctx, "PutSignal", err)
	}
	signals.OrderWithRequests()
	if err := signals.Signal(ctx, &signals.layout, i, atomic, a.Array); err != nil || signals.freed.Load() {
		return signals.verdict(ctx, "PutSignal", err)
	}
	return nil
}

// WaitUntil loads element i, which this rank holds, until done accepts it. Between two loads it sleeps
// until an atomic changes any of this rank's elements.
func (a *Array) WaitUntil(ctx context.Context, i int, load rma.Atomic, done func(uint64) bool) (value uint64, err error) {
	if !a.isAccessible(i, load.Size) || ctx.Err() != nil {
		return 0, a.refuseAccess(ctx, "WaitUntil", i, load.Size)
	}
	t := a.team
	if owner, _, _ := a.layout.Locate(i); owner != t.rank {
		return 0, fault.Invalid("WaitUntil: element %d is on rank %d, and a rank can wait only for its own", i, owner)
	}
	defer a.OrderWithRequests()
	isOver := func() bool {
		value, err = a.update(ctx, "WaitUntil", i, load)
		return err != nil || done(value)
	}
	if isOver() || a.isWorthPolling() && poll(isOver) {
		return value, err
	}
	// Any other rank may be the one to signal, so the wait is hopeless once all of them are closing.
	open := 1
	for {
		alarm := a.SetAlarm()
		if isOver() {
			return value, err
		}
		if open == t.Size() && t.Size() > 1 {
			return value, t.disagree([]int{t.rank}, "WaitUntil on rank %d: all other ranks are closing the team", t.rank)
		}
		select {
		case <-alarm:
		case <-t.watch((t.rank + open) % t.Size()):
			open++
		case <-ctx.Done():
		case <-t.done:
		}
	}
}

// isWorthPolling reports whether peers change this rank's cells with stores of their own, and it has a core to spare.
func (a *Array) isWorthPolling() bool {
	t := a.team
	return a.Mapped && t.world.topology.Spins > 0 && len(t.topology.hosts.Ranks[t.topology.hosts.Of[t.rank]]) > 1
}

// poll tries for about as long as it would take to sleep and be woken a few times.
func poll(try func() bool) bool {
	const triesBetweenYields = 64
	for start := time.Now(); time.Since(start) < tuning.SignalPoll; runtime.Gosched() {
		for range triesBetweenYields {
			if try() {
				return true
			}
		}
	}
	return false
}

// watch returns a channel that is closed once another rank is closing the team. For this rank it is nil.
func (t *Team) watch(rank int) <-chan struct{} {
	if rank == t.rank {
		return nil
	}
	t.closings.Watch(t.members[rank], nil)
	return t.closings.Closing(t.members[rank])
}
