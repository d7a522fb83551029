package rma

import (
	"context"
	"sync"
	"sync/atomic"

	"github.com/rankfold/rankfold/internal/lane"
	"github.com/rankfold/rankfold/internal/memory/layout"
	"github.com/rankfold/rankfold/internal/memory/view"
)

// An alarm wakes the goroutines that sleep on the cells of this rank's part. A sleeper sets the flag
// and then looks at its cell. Whoever changes a cell then looks at the flag, and if it is set, clears
// it and has the alarm rung. So one of the two sees the other.
type alarm struct {
	asleep *atomic.Bool // where peers map the part, in its trailer

	mu   sync.Mutex
	rung chan struct{} // nil if nobody sleeps
}

// SetAlarm returns a channel that is closed once an atomic has changed one of this rank's cells, or
// the array is unregistered. It may be closed for nothing.
func (a *Array) SetAlarm() <-chan struct{} {
	a.alarm.mu.Lock()
	defer a.alarm.mu.Unlock()
	if a.alarm.rung == nil {
		a.alarm.rung = make(chan struct{})
	}
	a.alarm.asleep.Store(true)
	return a.alarm.rung
}

func (a *alarm) ring() {
	a.mu.Lock()
	defer a.mu.Unlock()
	if a.rung != nil {
		close(a.rung)
		a.rung = nil
	}
}

func takeFlag(flag *atomic.Bool) bool { return flag != nil && flag.Load() && flag.Swap(false) }

// OrderWithRequests orders the caller after the requests that this rank has served, and before those to come,
// through the lock with which each of them begins. A signal does that already, but in mapped memory the race
// detector cannot see it, and would report the puts into a wrapped slice.
func (a *Array) OrderWithRequests() { a.service.lookup(a.ID) }

// Signal applies an atomic to element i of l, after this rank's puts to the same owner's part of data.
// It may return before it is complete, as a put may.
func (a *Array) Signal(ctx context.Context, l *layout.Layout, i int, atomic Atomic, data *Array) error {
	owner, stored, _ := l.Locate(i)
	memory, err := a.Memory(ctx, owner)
	if err != nil {
		return err
	}
	c := a.clientOf(owner)
	if memory == nil && owner != a.Rank { // so the signal queues behind the puts
		r, operands := requestOf(signalRequest, a.ID, stored*a.ElemSize, atomic)
		if err := c.makeRoom(ctx, a.Halt); err != nil {
			return err
		}
		if err := c.post(true, r, view.Of(&operands)); err != nil {
			return err
		}
		c.flush()
		a.Wrote.Store(true)
		return nil
	}
	if r := data.routes[owner].Load(); owner != a.Rank && r != nil && r.memory == nil { // it would overtake them
		if err := c.call(ctx, a.Halt, request{kind: fenceRequest}, nil, nil); err != nil {
			return err
		}
		if isClosed(a.Halt) { // perhaps for one of them
			return lane.ErrHalted
		}
	}
	_, err = a.Update(ctx, l, i, atomic)
	return err
}
