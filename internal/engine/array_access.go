package engine

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/rankfold/rankfold/internal/device"
	"github.com/rankfold/rankfold/internal/engine/rma"
	"github.com/rankfold/rankfold/internal/fault"
)

// Access gets or puts the elements from at on.
func (a *Array) Access(ctx context.Context, d rma.Direction, at int, data []byte) error {
	// Mapped memory needs no wait, but a program may be waiting by accessing it in a loop.
	if !a.isAccessible(at, len(data)) || ctx.Err() != nil {
		return a.refuseAccess(ctx, d.String(), at, len(data))
	}
	if err := a.Array.Access(ctx, d, &a.layout, at, data); err != nil || a.freed.Load() {
		return a.verdict(ctx, d.String(), err)
	}
	return nil
}

// AccessIndexed gets or puts the elements that index names.
func (a *Array) AccessIndexed(ctx context.Context, d rma.Direction, index []int, data []byte) error {
	what := d.String() + "Indexed"
	if !a.isAccessible(0, 0) || ctx.Err() != nil {
		return a.refuseAccess(ctx, what, 0, 0)
	}
	if len(data) != len(index)*a.ElemSize {
		return fault.Invalid("%s of %d elements has %d indices", what, len(data)/a.ElemSize, len(index))
	}
	if list := bufferOf(index); list.Overlaps(a.Span) || list.Overlaps(device.HostSpan(data)) { // it could change once it is checked
		index = slices.Clone(index)
	}
	if err := checkIndices(index, a.Len()); err != nil {
		return fmt.Errorf("%s: %w", what, err)
	}
	if err := a.Array.AccessIndexed(ctx, d, &a.layout, index, data); err != nil || a.freed.Load() {
		return a.verdict(ctx, what, err)
	}
	return nil
}

// Update applies an atomic to element i, and returns what was there.
func (a *Array) Update(ctx context.Context, i int, atomic rma.Atomic) (uint64, error) {
	return a.update(ctx, "Atomic", i, atomic)
}

func (a *Array) update(ctx context.Context, what string, i int, atomic rma.Atomic) (uint64, error) {
	if !a.isAccessible(i, atomic.Size) || ctx.Err() != nil {
		return 0, a.refuseAccess(ctx, what, i, atomic.Size)
	}
	old, err := a.Array.Update(ctx, &a.layout, i, atomic)
	if err != nil || a.freed.Load() {
		return old, a.verdict(ctx, what, err)
	}
	return old, nil
}

func (a *Array) isAccessible(at, size int) bool {
	return a != nil && a.team.cause.Load() == nil && !a.freed.Load() && a.holds(at, size)
}

// holds reports whether the array has size bytes from element at on.
func (a *Array) holds(at, size int) bool {
	n := a.layout.Len()
	return uint(at) <= uint(n) && size <= (n-at)*a.ElemSize
}

// verdict looks again at the array, whose memory turns to zeros if it ends during an access.
func (a *Array) verdict(ctx context.Context, what string, err error) error {
	if err != nil && errors.Is(err, rma.ErrFreed) && !a.freed.Load() {
		select { // the owner has aborted, or is ahead in Free
		case <-a.team.done:
		case <-ctx.Done():
		case <-time.After(finishGrace):
		}
		return firstError(a.team.Err(), a.team.explain(what, ctx.Err()), errFreed)
	}
	if a.freed.Load() {
		return firstError(a.team.Err(), errFreed)
	}
	return a.team.explain(what, err)
}

// refuseAccess says why an access cannot begin.
func (a *Array) refuseAccess(ctx context.Context, what string, at, size int) error {
	switch {
	case a == nil:
		return errNoArray
	case a.team.cause.Load() != nil:
		return a.team.Err()
	case a.freed.Load():
		return errFreed
	case !a.holds(at, size):
		return fault.Invalid("%s of %d elements at %d is out of range, in an array of %d", what, size/a.ElemSize, at, a.Len())
	}
	return a.team.explain(what, ctx.Err())
}
