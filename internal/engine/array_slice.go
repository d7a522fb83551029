package engine

import (
	"fmt"

	"github.com/rankfold/rankfold/internal/device"
	"github.com/rankfold/rankfold/internal/engine/rma"
	"github.com/rankfold/rankfold/internal/engine/signature"
	"github.com/rankfold/rankfold/internal/engine/trace"
	"github.com/rankfold/rankfold/internal/memory/layout"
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

// overlaps reports whether two arrays share an element, or on this rank any memory.
func (a *Array) overlaps(b *Array) bool {
	if a.store != b.store {
		return a.Local().Overlaps(b.Local().Span)
	}
	return extent{a.layout.Offset(), a.Len()}.overlap(extent{b.layout.Offset(), b.Len()}).size > 0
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

// signature is that of a call that reads a, and reads or writes other unless it is nil.
func (a *Array) signature(kind signature.Kind, other *Array) signature.Signature {
	sig := *signature.Of(kind, a.elem, a.Len())
	sig.Src = a.view()
	if other != nil {
		sig.Dst = other.view()
	}
	return sig
}

func (a *Array) view() signature.View { return signature.View{Array: a.ID, Offset: a.layout.Offset()} }

func (a *Array) tracedBy(dev device.Device) trace.Operand {
	return trace.Operand{Device: dev, Span: a.Local().Span, ElemSize: a.ElemSize, Scope: trace.Shared, Layout: &a.layout}
}

// traceArrays notes the arrays that a call reads, which may be one, and the one that it writes, if any.
func (c *call) traceArrays(dev device.Device, dst, x, y *Array) {
	c.recorder.InputArray(x.tracedBy(dev))
	if y != x {
		c.recorder.InputArray(y.tracedBy(dev))
	}
	if dst != nil {
		c.recorder.Result(dst.tracedBy(dev))
	}
}
