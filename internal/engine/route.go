package engine

import (
	"math/bits"

	"github.com/rankfold/rankfold/internal/arith/op"
	"github.com/rankfold/rankfold/internal/device"
	"github.com/rankfold/rankfold/internal/engine/exchange"
)

// A route leads from a list of an array's rows on each rank to wherever those rows lie, and back. What
// travels along it are items: whole rows or, if the layout splits those, single elements.
type route struct {
	site
	owner     site // where this rank's part of the array is
	array     *Array
	itemBytes int

	order           device.Words // of the list's items, by the rank that holds them; empty if they are in that order
	sends, receives []int
	places          device.Words // at owner: where in its part the items lie that it receives, from first on
	first           int
}

// routeTo is collective. Each rank's rows ascend, and no two ranks name the same.
func (s site) routeTo(a *Array, rows device.Words, width int) *route {
	r := &route{site: s, owner: s.on(a.GPU), array: a, itemBytes: a.ElemSize}
	l := a.layout
	if ofRows, isWhole := l.InRowsOf(width); isWhole {
		l, r.itemBytes, width = ofRows, width*a.ElemSize, 1
	}

	// Each item gets a number, such that a rank's items are those from its start to the next rank's.
	numbers, starts := rows, make([]int, s.size+1)
	if l.Rows() == 1 && width == 1 {
		for rank := range s.size {
			starts[rank+1] = runOf(&l, rank).end()
		}
	} else {
		stride := largestPart(&l)
		for rank := range starts {
			starts[rank] = rank * stride
		}
		numbers = s.takeWords(op.Uint64, rows.Len()*width)
		s.do(func() error { return s.dev.Locate(numbers.Span, rows, width, &l, stride) })
	}
	if l.Rows() > 1 {
		numbers, r.order = s.sortPositions(numbers, bits.Len(uint(starts[s.size])))
	}

	r.first, r.sends = starts[s.rank], r.countBetween(numbers, starts)
	r.receives = s.swapCounts(r.sends)
	if sum(r.receives) > l.Count(s.rank, 0, l.Len()) {
		s.check(exchange.ErrProtocol)
	}
	r.places = device.Words{Type: numbers.Type, Span: r.forward(numbers.Span, numbers.Type.Size())}
	return r
}

// countBetween returns how many of the sorted numbers lie from each start to the next.
func (s site) countBetween(numbers device.Words, starts []int) []int {
	below, limit := make([]int, len(starts)), device.Ordinal(numbers.Type, 0)
	var ordinals []uint64
	for _, start := range starts[1 : len(starts)-1] {
		// A start may be too large for the numbers' type, and so above them all.
		if ordinal := limit + uint64(start); ordinal>>1>>(8*numbers.Type.Size()-1) == 0 {
			ordinals = append(ordinals, ordinal)
		}
	}
	for i := 1; i < len(below); i++ {
		below[i] = numbers.Len()
	}
	if len(ordinals) > 0 {
		s.do(func() error { return s.dev.Search(numbers.Type, numbers.Span, ordinals, below[1:][:len(ordinals)]) })
	}
	counts := make([]int, len(starts)-1)
	for i := range counts {
		counts[i] = below[i+1] - below[i]
	}
	return counts
}

// forward is collective. It takes something of each item, in the order of their ranks, to their owners.
func (r *route) forward(src device.Span, itemBytes int) device.Span {
	if r.size == 1 {
		return r.owner.bring(r.buffer(src))
	}
	dst := r.owner.take(sum(r.receives) * itemBytes)
	r.moveCounts(r.owner.buffer(dst), r.buffer(src), r.receives, r.sends, itemBytes)
	return dst
}

// get is collective, and returns the rows.
func (r *route) get() device.Span {
	held := r.owner.take(r.places.Len() * r.itemBytes)
	r.do(func() error { return r.owner.dev.Gather(held, r.array.Local().Span, r.places, r.first, r.itemBytes) })
	if r.size == 1 {
		return r.bring(r.owner.buffer(held))
	}
	rows := r.take(sum(r.sends) * r.itemBytes)
	r.moveCounts(r.buffer(rows), r.owner.buffer(held), r.sends, r.receives, r.itemBytes)
	if r.order.Size() == 0 {
		return rows
	}
	unsorted := r.take(rows.Size())
	r.do(func() error { return r.dev.Scatter(unsorted, rows, r.order, 0, r.itemBytes) })
	return unsorted
}

// put is collective, and writes the rows. All other elements get filler, unless that is nil.
func (r *route) put(rows device.Span, filler []byte) {
	if r.order.Size() > 0 {
		unsorted := rows
		rows = r.take(rows.Size())
		r.do(func() error { return r.dev.Gather(rows, unsorted, r.order, 0, r.itemBytes) })
	}
	arrived, part := r.forward(rows, r.itemBytes), r.array.Local().Span
	if filler != nil && arrived.Size() < part.Size() {
		r.do(func() error { return r.owner.dev.Fill(part, filler) })
	}
	r.do(func() error { return r.owner.dev.Scatter(part, arrived, r.places, r.first, r.itemBytes) })
}
