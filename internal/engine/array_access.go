package engine

import (
	"cmp"
	"context"
	"errors"
	"time"

	"github.com/rankfold/rankfold/internal/engine/rma"
	"github.com/rankfold/rankfold/internal/fault"
)

// Access gets or puts the elements from at on.
func (a *Array) Access(ctx context.Context, d rma.Direction, at int, data []byte) error {
	what := "Get"
	if d == rma.Put {
		what = "Put"
	}
	if err := a.checkAccess(ctx, what, at, len(data)); err != nil {
		return err
	}
	return a.verdict(ctx, what, a.Array.Access(ctx, d, &a.layout, at, data))
}

// Update applies an atomic to element i, and returns what was there.
func (a *Array) Update(ctx context.Context, i int, atomic rma.Atomic) (uint64, error) {
	if err := a.checkAccess(ctx, "Atomic", i, atomic.Size); err != nil {
		return 0, err
	}
	old, err := a.Array.Update(ctx, &a.layout, i, atomic)
	return old, a.verdict(ctx, "Atomic", err)
}

// verdict looks again at the array, whose memory turns to zeros if it ends during an access.
func (a *Array) verdict(ctx context.Context, what string, err error) error {
	if err != nil && errors.Is(err, rma.ErrFreed) && !a.freed.Load() {
		select { // the owner has aborted, or is ahead in Free
		case <-a.team.done:
		case <-ctx.Done():
		case <-time.After(finishGrace):
		}
		return cmp.Or(a.team.Err(), errFreed)
	}
	if a.freed.Load() {
		return cmp.Or(a.team.Err(), errFreed)
	}
	return a.team.explain(what, err)
}

func (a *Array) checkAccess(ctx context.Context, what string, at, size int) error {
	switch {
	case a == nil:
		return errNoArray
	case a.team.cause.Load() != nil:
		return a.team.Err()
	case a.freed.Load():
		return errFreed
	case at < 0 || at > a.Len() || size > (a.Len()-at)*a.ElemSize:
		return fault.Invalid("%s of %d elements at %d is out of range, in an array of %d", what, size/a.ElemSize, at, a.Len())
	}
	// Mapped memory needs no wait, but a program may be waiting by accessing it in a loop.
	if err := ctx.Err(); err != nil {
		return a.team.explain(what, err)
	}
	return nil
}
