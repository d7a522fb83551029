package engine

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"sync/atomic"

	"github.com/rankfold/rankfold/internal/engine/rma"
	"github.com/rankfold/rankfold/internal/engine/signature"
	"github.com/rankfold/rankfold/internal/fault"
)

// A Lock is a lock among the ranks of a team.
type Lock struct {
	team    *Team
	id      uint64
	shared  *rma.Lock
	freeing atomic.Bool
	freed   chan struct{} // closed once this rank has entered Free
}

var (
	errNoLock    = fault.Invalid("the lock is nil or was not made by this package")
	errLockFreed = fmt.Errorf("%w: the lock has been freed (%w)", fault.ErrInvalid, fault.ErrClosed)
)

// NewLock returns a lock that nobody holds. The homes of a team's locks go round its ranks.
func (t *Team) NewLock(ctx context.Context) (l *Lock, err error) {
	err = t.run(ctx, &signature.Signature{Kind: signature.NewLock}, nil, func(c *call) error {
		id, home := c.newID(0), t.members[c.sig.Call%uint64(c.size)]
		l = &Lock{team: t, id: id, shared: t.closings.NewLock(id, home, t.done), freed: make(chan struct{})}
		return c.sync() // so the home serves it before any rank asks
	})
	if err != nil {
		return nil, err
	}
	return l, nil
}

// check says why the lock cannot be used.
func (l *Lock) check(ctx context.Context, what string) error {
	switch {
	case l == nil || l.team == nil:
		return errNoLock
	case l.team.Err() != nil:
		return l.team.Err()
	case l.freeing.Load():
		return errLockFreed
	}
	return l.team.explain(what, ctx.Err())
}

// Acquire waits for the lock, or unless wait is set only tries it. It reports whether this rank now holds it.
func (l *Lock) Acquire(ctx context.Context, wait bool) (bool, error) {
	what := "TryLock"
	if wait {
		what = "Lock"
	}
	if err := l.check(ctx, what); err != nil {
		return false, err
	}
	t := l.team
	holds, err := l.shared.Acquire(ctx, wait, l.freed)
	if stranded, ok := errors.AsType[rma.Stranded](err); ok {
		holder := slices.Index(t.members, stranded.Holder)
		return false, t.disagree([]int{holder}, "Lock on rank %d: rank %d holds the lock, and is freeing it or closing the team", t.rank, holder)
	}
	if err != nil {
		t.wrote.Store(true) // so that the next call waits until the home has heard that this rank left the queue
		return false, firstError(l.check(ctx, what), err)
	}
	return holds, nil
}

// Unlock completes this rank's puts, and passes the lock on.
func (l *Lock) Unlock(ctx context.Context) error {
	if err := l.check(ctx, "Unlock"); err != nil {
		return err
	}
	t, err := l.team, rma.ErrNotHeld
	if l.shared.IsHeld() {
		if err := t.fence(ctx, "Unlock"); err != nil {
			return err
		}
		err = l.shared.Release()
	}
	if err != nil {
		return fault.Invalid("Unlock: %v", err)
	}
	// Whoever hears from this rank after this returns should find the lock free. But it is unlocked even if the wait is cut short.
	if t.fence(ctx, "Unlock") != nil {
		t.wrote.Store(true)
	}
	return t.Err()
}

// Free waits until no rank uses the lock, and frees it.
func (l *Lock) Free(ctx context.Context) error {
	if l == nil || l.team == nil {
		return errNoLock
	}
	if l.freeing.Swap(true) { // on all ranks, so there is nobody to tell
		return firstError(l.team.Err(), errLockFreed)
	}
	close(l.freed)
	l.shared.Keep()
	defer l.shared.Unregister()
	return l.team.run(ctx, &signature.Signature{Kind: signature.FreeLock, Dst: signature.View{Array: l.id}}, nil, (*call).sync)
}
