package engine

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/rankfold/rankfold/internal/device"
	"github.com/rankfold/rankfold/internal/fault"
	"github.com/rankfold/rankfold/internal/layout"
	"github.com/rankfold/rankfold/internal/rma"
)

// Team returns the team that made the array.
func (a *Array) Team() *Team { return a.team }

// Len returns the number of elements.
func (a *Array) Len() int {
	if a == nil {
		return 0
	}
	return a.layout.Len()
}

// LocalLen returns the number of elements on this rank.
func (a *Array) LocalLen() int {
	if a == nil {
		return 0
	}
	return a.layout.Count(a.team.rank, 0, a.Len())
}

// isSame reports whether two arrays of one length are the same elements.
func (a *Array) isSame(b *Array) bool {
	return a.store == b.store && a.layout.Offset() == b.layout.Offset()
}

// Layout returns where the elements lie.
func (a *Array) Layout() *layout.Layout { return &a.layout }

// Slice returns the view of the elements [lo, hi). It panics if they are out of range.
func (a *Array) Slice(lo, hi int) *Array {
	if lo < 0 || hi < lo || hi > a.Len() {
		panic(fmt.Sprintf("rankfold: slice bounds [%d:%d] out of range with length %d", lo, hi, a.Len()))
	}
	return &Array{a.store, a.layout.Slice(lo, hi)}
}

// Local returns this rank's elements, or why they cannot be used.
func (a *Array) Local() Buffer {
	if a == nil {
		return Buffer{Err: errNoArray}
	}
	if err := a.checkLive(); err != nil {
		return Buffer{Err: err}
	}
	return Buffer{Span: a.held(0, a.Len()), GPU: a.GPU}
}

// held returns this rank's elements among [lo, hi).
func (a *Array) held(lo, hi int) device.Span {
	rank := a.team.rank
	return a.Span.Slice(a.layout.Stored(rank, lo)*a.ElemSize, a.layout.Stored(rank, hi)*a.ElemSize)
}

// Fill has write produce this rank's elements, a piece at a time. A piece starts at the
// local-th of them.
func (a *Array) Fill(write func(local int, piece []byte)) error {
	local := a.Local()
	if local.Err != nil {
		return local.Err
	}
	if local.OnHost() {
		write(0, local.Bytes())
		return nil
	}
	const pieceSize = 4 << 20
	step := max(pieceSize/a.ElemSize, 1) * a.ElemSize
	staged, start := make([]byte, min(step, local.Size())), int(local.Addr()-a.Span.Addr())
	for at := 0; at < local.Size(); at += step {
		piece := staged[:min(step, local.Size()-at)]
		write(at/a.ElemSize, piece)
		if err := a.AccessLocal(rma.Put, start+at, piece); err != nil {
			return err
		}
	}
	return nil
}

// Access gets or puts the elements from at on.
func (a *Array) Access(ctx context.Context, d rma.Direction, at int, data []byte) error {
	what := "Get"
	if d == rma.Put {
		what = "Put"
	}
	if err := a.checkAccess(what, at, len(data)); err != nil {
		return err
	}
	return a.verdict(what, a.Array.Access(ctx, d, &a.layout, at, data))
}

// Update applies an atomic to element i, and returns what was there.
func (a *Array) Update(ctx context.Context, i int, atomic rma.Atomic) (uint64, error) {
	if err := a.checkAccess("Atomic", i, atomic.Size); err != nil {
		return 0, err
	}
	old, err := a.Array.Update(ctx, &a.layout, i, atomic)
	return old, a.verdict("Atomic", err)
}

// verdict looks again at the array, whose memory turns to zeros if it ends during an access.
func (a *Array) verdict(what string, err error) error {
	if err != nil && errors.Is(err, rma.ErrFreed) && !a.freed.Load() {
		select { // the owner has aborted, or is ahead in Free
		case <-a.team.done:
		case <-time.After(finishGrace):
		}
		return cmp.Or(a.team.Err(), errFreed)
	}
	if a.freed.Load() {
		return cmp.Or(a.team.Err(), errFreed)
	}
	return a.team.explain(what, err)
}

func (a *Array) checkAccess(what string, at, size int) error {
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
	return nil
}

// signature is that of a call that reads a, and reads or writes other unless it is nil.
func (a *Array) signature(kind callKind, other *Array) signature {
	sig := signature{kind: kind, typ: a.elem.Type, elemSize: uint32(a.elem.Size), count: a.Len(), src: place{a.ID, a.layout.Offset()}}
	if other != nil {
		sig.dst = place{other.ID, other.layout.Offset()}
	}
	return sig
}

// checkPair requires two live arrays of one team and length.
func checkPair(a, b *Array) error {
	switch {
	case a == nil || b == nil:
		return errNoArray
	case a.team != b.team:
		return fault.Invalid("the arrays belong to different teams")
	case a.Len() != b.Len():
		return fault.Invalid("the arrays have %d and %d elements", a.Len(), b.Len())
	}
	return cmp.Or(a.checkLive(), b.checkLive())
}

// checkWritable requires dst to be src, or to lie apart from it.
func checkWritable(dst, src *Array) error {
	if err := checkPair(dst, src); err != nil {
		return err
	}
	shift := dst.layout.Offset() - src.layout.Offset()
	to, from := dst.held(0, dst.Len()), src.held(0, src.Len())
	shifted := dst.store == src.store && shift != 0 && max(shift, -shift) < src.Len()
	inPlace := to.Same(from) && dst.layout.Matches(&src.layout)
	if shifted || to.Overlaps(from) && !inPlace {
		return fault.Invalid("dst and src overlap, but are not the same elements")
	}
	return nil
}

// either returns a unless it is nil, so that a call with one nil array still finds its team.
func either(a, b *Array) *Array {
	if a != nil {
		return a
	}
	return b
}
