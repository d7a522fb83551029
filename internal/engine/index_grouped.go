package engine

import (
	"math/bits"
	"slices"

	"github.com/rankfold/rankfold/internal/arith/op"
	"github.com/rankfold/rankfold/internal/device"
	"github.com/rankfold/rankfold/internal/memory/view"
	"github.com/rankfold/rankfold/internal/tuning"
)

// grouped is right for every operator and any number of bins.
func (b *byIndex) grouped() {
	b.refuseBadIndex()
	k := keyed{site: b.site, op: b.op, keys: b.index, values: b.values, width: b.width, keyBits: max(bits.Len(uint(max(b.bins, 1)-1)), 1)}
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

// write is collective. It has fold make the rows that this rank's keys name, at the site s, and puts them in dst.
func (b *byIndex) write(s site, keys device.Words, fold func(results, seeds device.Span)) {
	r := s.routeTo(b.dst, keys, b.width)
	if b.accumulate {
		rows := r.get()
		fold(rows, rows)
		r.put(rows, nil)
		return
	}
	rows, empty := s.take(keys.Len()*b.width*b.op.ResultSize), make([]byte, b.op.ResultSize)
	fold(rows, device.Span{})
	b.op.Empty(empty)
	r.put(rows, empty)
}
