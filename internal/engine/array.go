package engine

import (
	"context"
	"fmt"
	"slices"
	"sync/atomic"

	"github.com/rankfold/rankfold/internal/arith/elem"
	"github.com/rankfold/rankfold/internal/device"
	"github.com/rankfold/rankfold/internal/engine/exchange"
	"github.com/rankfold/rankfold/internal/engine/rma"
	"github.com/rankfold/rankfold/internal/engine/signature"
	"github.com/rankfold/rankfold/internal/fault"
	"github.com/rankfold/rankfold/internal/memory/layout"
	"github.com/rankfold/rankfold/internal/memory/view"
)

// An Array is a shared array, or a view of one.
type Array struct {
	*store
	layout layout.Layout
}

// Typed is an Array that remembers its element type, for the public packages to name.
type Typed[T any] struct {
	_     [0]*T
	array Array
}

// TypedAs returns a with the element type T, or nil for nil.
func TypedAs[T any](a *Array) *Typed[T] {
	if a == nil {
		return nil
	}
	return &Typed[T]{array: *a}
}

// Erased returns the array, or nil if there is none.
func (t *Typed[T]) Erased() *Array {
	if t == nil || t.array.store == nil {
		return nil
	}
	return &t.array
}

// A store is this rank's memory of an array, which all its views share.
type store struct {
	*rma.Array
	team     *Team
	elem     *elem.Info
	free     func() error // nil if the memory is the program's
	onOneGPU bool         // all ranks' parts are on one GPU, which they may share
	mappable bool         // all ranks' parts are in the shared memory of one host
	freed    atomic.Bool
}

// NewArray allocates an array of n zeros, with this rank's part on gpu, or if that is
// nil on the host.
func (t *Team) NewArray(ctx context.Context, e *elem.Info, n int, shape Shape, gpu device.GPU) (a *Array, err error) {
	sig := signature.Of(signature.NewArray, e, n)
	sig.Root = shape.root()
	err = t.run(ctx, sig, firstError(e.Err, shape.check(n, e.Size)), func(c *call) error {
		if shape.kind == byLocalLen {
			a, err = c.create(e, nil, shape.value, Buffer{GPU: gpu}, true)
			if err == nil && a.Len() != n {
				return unanimous{fault.Invalid("the ranks' local lengths add up to %d, not %d", a.Len(), n)}
			}
			return err
		}
		l := shape.layout(n, c.size)
		a, err = c.create(e, &l, l.Count(c.rank, 0, n), Buffer{GPU: gpu}, true)
		return err
	})
	if err != nil {
		return nil, err
	}
	return a, nil
}

// NewLike allocates an array whose elements lie where those of a do.
func (a *Array) NewLike(ctx context.Context) (like *Array, err error) {
	if a == nil {
		return nil, errNoArray
	}
	err = a.team.run(ctx, new(a.signature(signature.NewLike, nil)), a.checkLive(), func(c *call) error {
		l := a.layout.Trimmed()
		like, err = c.create(a.elem, &l, l.Stored(c.rank, l.Len()), Buffer{GPU: a.GPU}, true)
		return err
	})
	return like, err
}

// Wrap makes an array of the ranks' own memory, end to end.
func (t *Team) Wrap(ctx context.Context, e *elem.Info, local Buffer) (a *Array, err error) {
	err = t.run(ctx, signature.Of(signature.Wrap, e, 0), firstError(e.Err, local.Err), func(c *call) error {
		a, err = c.create(e, nil, local.Size()/e.Size, local, false)
		return err
	})
	return a, err
}

// create makes an array of which this rank stores count elements. With no layout, the
// ranks' parts follow each other. The part is served before any rank can learn of it.
func (c *call) create(e *elem.Info, l *layout.Layout, count int, local Buffer, allocate bool) (_ *Array, err error) {
	t, id := c.team, c.newID(uint64(c.making.count))
	s := &store{team: t, elem: e}
	served := rma.Part{
		ID: id, ElemSize: e.Size, HasCells: e.Type.IsInteger() && e.Size >= 4,
		Span: local.Span, GPU: local.GPU, Mapped: allocate && local.GPU == nil,
		Rank: t.rank, Members: t.members, Halt: t.halt, Wrote: &t.wrote,
		Fail: func(err error) { t.breakWith(t.abortion(err, err.Error(), t.calls())) },
	}
	if allocate && count > 0 {
		if s.free, err = t.world.rma.Allocate(&served, count*e.Size); err != nil {
			return nil, err
		}
	}
	s.Array = t.world.rma.Register(served)
	t.arrays[s] = true
	c.making.arrays[c.making.count] = s
	c.making.count++

	type part struct {
		count int
		gpu   [16]byte
		apart int // 1 unless its peers can map it
	}
	mine := part{count: count}
	if !s.Mapped || !t.topology.sharesMemory() {
		mine.apart = 1
	}
	if local.GPU != nil {
		mine.gpu = local.GPU.UUID()
	}
	all, _, err := c.gather(0, view.Of(&mine))
	if err != nil {
		return nil, err
	}
	parts := view.As[part](all)
	s.onOneGPU = t.topology.sharesGPUs && c.size > 1 && local.GPU != nil && !slices.ContainsFunc(parts, func(p part) bool { return p.gpu != mine.gpu })
	s.mappable = c.size > 1 && !slices.ContainsFunc(parts, func(p part) bool { return p.apart != 0 })
	if l != nil {
		return &Array{s, *l}, nil
	}
	counts := make([]int, c.size)
	for rank, p := range parts {
		counts[rank] = p.count
	}
	if _, err := asCounts(view.Bytes(counts)); err != nil || counts[c.rank] != count {
		return nil, exchange.ErrProtocol
	}
	return &Array{s, layout.Parts(counts)}, nil
}

// Free waits until no rank uses the array, and frees all of it.
func (a *Array) Free(ctx context.Context) error {
	if a == nil {
		return errNoArray
	}
	if a.freed.Load() { // on all ranks, so there is nobody to tell
		return firstError(a.team.Err(), errFreed)
	}
	if a.free == nil { // the program takes its memory back, whatever the outcome
		defer a.Unregister()
	}
	sig := signature.Signature{Kind: signature.Free, Src: signature.View{Array: a.ID}}
	return a.team.run(ctx, &sig, nil, func(c *call) error {
		if _, err := c.letGo(0); err != nil {
			return err
		}
		delete(a.team.arrays, a.store)
		return a.release()
	})
}

func (s *store) release() error {
	s.freed.Store(true)
	s.Unregister()
	if s.free == nil {
		return nil
	}
	return s.free()
}

var (
	errNoArray = fault.Invalid("the array is nil or was not made by this package")
	errFreed   = fmt.Errorf("%w: the array has been freed (%w)", fault.ErrInvalid, fault.ErrClosed)
)

func (s *store) checkLive() error {
	if s.freed.Load() {
		return errFreed
	}
	return nil
}
