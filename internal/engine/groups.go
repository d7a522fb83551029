package engine

import (
	"github.com/rankfold/rankfold/internal/arith/op"
	"github.com/rankfold/rankfold/internal/device"
	"github.com/rankfold/rankfold/internal/engine/exchange"
)

// A keyed is a rank's pairs of a key and a row of values, at its site, with the operator that is to fold them.
type keyed struct {
	site
	op      *op.Op
	keys    device.Words
	values  device.Span
	width   int
	keyBits int // if not 0, all keys are from 0 to below 2^keyBits
}

// groups are pairs that a stable sort has brought together by key. Each is then a segment, whose leaves
// are in the order that the pairs had.
type groups struct {
	keyed                // sorted, with each key once
	offsets device.Words // of each key's rows
	order   device.Words // if the values have stayed where they were, their positions

	straddlers // once the groups are those of all ranks
}

func (k keyed) pairs() pairs {
	return pairs{keyType: k.keys.Type, keys: k.keys.Span, values: k.values, valueBytes: k.width * k.op.ElemSize}
}

// groupLocally groups this rank's own pairs. Rows of several values are not moved.
func (k keyed) groupLocally() *groups {
	if k.width == 1 {
		return k.groupsOf(k.sortLocally(k.pairs(), k.keyBits))
	}
	keys, order := k.sortPositions(k.keys, k.keyBits)
	g := k.groupsOf(pairs{keyType: keys.Type, keys: keys.Span, values: k.values})
	g.order = order
	return g
}

func (k keyed) groupsOf(sorted pairs) *groups {
	all := device.Words{Type: sorted.keyType, Span: sorted.keys}
	n, count := all.Len(), 0
	most := n
	if 0 < k.keyBits && k.keyBits < 62 {
		most = min(n, 1<<k.keyBits)
	}
	g := &groups{keyed: k, offsets: k.takeWords(wordFor(n), most+1)}
	g.keys, g.values = k.takeWords(all.Type, most), sorted.values
	k.do(func() (err error) {
		count, err = k.dev.Distinct(g.keys, g.offsets, all)
		return err
	})
	if k.ok() {
		g.keys, g.offsets = g.keys.Part(0, count), g.offsets.Part(0, count+1)
	}
	return g
}

// group is collective, and returns the groups that start on this rank, once all pairs are sorted. That
// leaves each rank as many pairs as it had, however many one key has.
func (k keyed) group() *groups {
	if k.size == 1 {
		g := k.groupLocally()
		g.straddlers = newStraddlers(k.site, k.op, k.width, []int{k.keys.Len()})
		return g
	}
	g := k.groupsOf(k.sortAcrossRanks(k.sortLocally(k.pairs(), k.keyBits), k.keyBits))
	g.findStraddlers(gatherAll(k.site, g.ends(k.keys.Len())))
	if g.ok() && g.head().size > 0 {
		g.keys, g.offsets = g.keys.Part(1, g.keys.Len()), g.offsets.Part(1, g.offsets.Len())
	}
	return g
}

// groupEnds describe the first and the last group of a rank's rows.
type groupEnds struct {
	rows                int
	firstKey, lastKey   [8]byte
	firstRows, lastRows int
}

func (g *groups) ends(rows int) groupEnds {
	e := groupEnds{rows: rows}
	if count, size := g.keys.Len(), g.keys.Type.Size(); g.ok() && count > 0 {
		g.download(e.firstKey[:size], g.keys.Part(0, 1).Span)
		g.download(e.lastKey[:size], g.keys.Part(count-1, count).Span)
		e.firstRows, e.lastRows = g.wordAt(g.offsets, 1), rows-g.wordAt(g.offsets, count-1)
	}
	return e
}

// findStraddlers follows the last group of each rank through the ranks that go on with its key.
func (g *groups) findStraddlers(all []groupEnds) {
	counts := make([]int, g.size)
	for rank, e := range all {
		if e.rows < 0 || e.rows > maxCount || uint(e.firstRows) > uint(e.rows) || uint(e.lastRows) > uint(e.rows) {
			g.check(exchange.ErrProtocol)
		}
		counts[rank] = e.rows
	}
	g.straddlers = newStraddlers(g.site, g.op, g.width, counts)
	for rank := 0; rank < g.size && g.ok(); {
		last, next := all[rank], rank+1
		segment := extent{g.runs[next] - last.lastRows, last.lastRows}
		for ; last.rows > 0 && next < g.size && (all[next].rows == 0 || all[next].firstKey == last.lastKey); next++ {
			segment.size += all[next].firstRows
			if all[next].firstRows < all[next].rows {
				break
			}
		}
		for after := rank + 1; after <= min(next, g.size-1); after++ {
			g.noteSegment(after, segment)
		}
		rank = next
	}
}

// fold is collective, and writes a row of results for each key. seeds are as in a device.SegmentFold.
func (g *groups) fold(results, seeds device.Span) {
	if !g.ok() {
		return
	}
	whole, rowBytes := extent{0, g.keys.Len()}, g.width*g.op.ElemSize
	seedsOf := func(rows extent) device.Span { return rows.of(seeds, min(rowBytes, seeds.Size())) }
	tail := extent{0, min(g.tail().size, 1)}
	whole.size -= tail.size
	tail.at = whole.size
	g.straddlers.fold(tail.of(results, rowBytes), seedsOf(tail), g.values)
	if whole.size == 0 {
		return
	}
	rows := extent{g.head().size, g.tail().at - g.head().size}
	f := device.SegmentFold{Width: g.width, Order: g.order, Seeds: seedsOf(whole)}
	f.Offsets, f.First = g.offsets.Part(0, whole.size+1), rows.at
	g.do(func() error {
		return g.dev.FoldSegments(g.op, whole.of(results, rowBytes), rows.of(g.values, rowBytes), &f)
	})
}
