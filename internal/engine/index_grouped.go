package engine

import (
	"math/bits"
	"slices"

	"github.com/rankfold/rankfold/internal/arith/op"
	"github.com/rankfold/rankfold/internal/device"
	"github.com/rankfold/rankfold/internal/memory/layout"
	"github.com/rankfold/rankfold/internal/memory/view"
	"github.com/rankfold/rankfold/internal/tuning"
)

func (b *byIndex) keyed() keyed {
	return keyed{site: b.site, op: b.op, keys: b.index, values: b.values, width: b.width, keyBits: max(bits.Len(uint(max(b.bins, 1)-1)), 1)}
}

// grouped is right for every operator and any number of bins.
func (b *byIndex) grouped() {
	b.refuseBadIndex()
	k := b.keyed()
	if b.isCount {
		k.values = b.take(b.index.Len() * b.op.ElemSize)
		b.do(func() error { return b.dev.Fill(k.values, view.Of(new(int64(1)))[:b.op.ElemSize]) })
	}
	if b.suitsCovers() {
		m := k.groupLocally().sendCovers(b.bins)
		b.write(m.site, m.keys, m.fold)
		return
	}
	g := k.group()
	b.write(b.site, g.keys, g.fold)
}

// suitsCovers reports whether the bins are so few that each rank should send its covers of them, in
// place of the pairs. All ranks agree.
func (b *byIndex) suitsCovers() bool {
	total := sum(b.pairs)
	if b.size == 1 || b.op.Order != op.Tree || b.bins > total/(b.size*tuning.PairsPerCover) {
		return false
	}
	mostBlocks := 2 * bits.Len(uint(total))
	return b.bins*b.width*b.op.PartialSize*mostBlocks <= slices.Min(b.pairs)*b.width*b.op.ElemSize+tuning.FixedCoverBytes
}

// inWholeRows is collective. If the layout of dst splits rows, and most are to be written, it returns a
// stand-in whose layout does not: a delivery of single elements would cost more than the copy.
func (b *byIndex) inWholeRows() *Array {
	if _, isWhole := b.dst.layout.InRowsOf(b.width); isWhole || b.accumulate && sum(b.pairs) < b.bins/tuning.DenseRows {
		return b.dst
	}
	even := layout.Even(b.bins, b.size)
	whole := b.on(b.dst.GPU).scratchArray(b.dst.elem, even.Scaled(b.width), b.dst.onOneGPU)
	if b.accumulate {
		b.assign(whole, b.dst)
	}
	return whole
}

// write is collective. It has fold make the rows that this rank's keys name, at the site s, and puts them in dst.
func (b *byIndex) write(s site, keys device.Words, fold func(results, seeds device.Span)) {
	dst := b.inWholeRows()
	if s.ok() {
		b.writeAlong(s.planDelivery(dst, keys, b.width), keys.Len(), fold)
	}
	b.assign(b.dst, dst)
}

func (b *byIndex) writeAlong(d *delivery, count int, fold func(results, seeds device.Span)) {
	if b.accumulate {
		rows := d.get()
		fold(rows, rows)
		d.put(rows, nil)
		return
	}
	rows, empty := d.take(count*b.width*b.op.ResultSize), make([]byte, b.op.ResultSize)
	fold(rows, device.Span{})
	b.op.Empty(empty)
	d.put(rows, empty)
}
