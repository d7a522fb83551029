package engine

import (
	"math/bits"

	"github.com/rankfold/rankfold/internal/arith/op"
	"github.com/rankfold/rankfold/internal/device"
	"github.com/rankfold/rankfold/internal/engine/exchange"
)

// A delivery leads from a list of an array's rows on each rank to wherever those rows lie, and back. What
// travels along it are items: whole rows or, if the layout splits those, single elements.
type delivery struct {
	site
	owner     site // where this rank's part of the array is
	array     *Array
	itemBytes int

	order           device.Words // of the list's items, by the rank that holds them; empty if they are in that order
	sends, receives []int
	places          device.Words // at owner: where in its part the items lie that it receives, from first on
	first           int
}

// planDelivery is collective. Each rank's rows ascend, and no two ranks name the same.
func (s site) planDelivery(a *Array, rows device.Words, width int) *delivery {
	d := &delivery{site: s, owner: s.on(a.GPU), array: a, itemBytes: a.ElemSize}
	l := a.layout
	if ofRows, isWhole := l.InRowsOf(width); isWhole {
		l, d.itemBytes, width = ofRows, width*a.ElemSize, 1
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
		numbers, d.order = s.sortPositions(numbers, bits.Len(uint(starts[s.size])))
	}

	d.first, d.sends = starts[s.rank], d.countBetween(numbers, starts)
	d.receives = s.swapCounts(d.sends)
	if sum(d.receives) > l.Count(s.rank, 0, l.Len()) {
		s.check(exchange.ErrProtocol)
	}
	d.places = device.Words{Type: numbers.Type, Span: d.forward(numbers.Span, numbers.Type.Size())}
	return d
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
func (d *delivery) forward(src device.Span, itemBytes int) device.Span {
	if d.size == 1 {
		return d.owner.bring(d.buffer(src))
	}
	dst := d.owner.take(sum(d.receives) * itemBytes)
	d.moveCounts(d.owner.buffer(dst), d.buffer(src), d.receives, d.sends, itemBytes)
	return dst
}

// get is collective, and returns the rows.
func (d *delivery) get() device.Span {
	held := d.owner.take(d.places.Len() * d.itemBytes)
	d.do(func() error { return d.owner.dev.Gather(held, d.array.Local().Span, d.places, d.first, d.itemBytes) })
	if d.size == 1 {
		return d.bring(d.owner.buffer(held))
	}
	rows := d.take(sum(d.sends) * d.itemBytes)
	d.moveCounts(d.buffer(rows), d.owner.buffer(held), d.sends, d.receives, d.itemBytes)
	if d.order.Size() == 0 {
		return rows
	}
	unsorted := d.take(rows.Size())
	d.do(func() error { return d.dev.Scatter(unsorted, rows, d.order, 0, d.itemBytes) })
	return unsorted
}

// put is collective, and writes the rows. All other elements get filler, unless that is nil.
func (d *delivery) put(rows device.Span, filler []byte) {
	if d.order.Size() > 0 {
		unsorted := rows
		rows = d.take(rows.Size())
		d.do(func() error { return d.dev.Gather(rows, unsorted, d.order, 0, d.itemBytes) })
	}
	arrived, part := d.forward(rows, d.itemBytes), d.array.Local().Span
	if filler != nil && arrived.Size() < part.Size() {
		d.do(func() error { return d.owner.dev.Fill(part, filler) })
	}
	d.do(func() error { return d.owner.dev.Scatter(part, arrived, d.places, d.first, d.itemBytes) })
}
