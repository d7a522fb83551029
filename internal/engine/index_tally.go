package engine

import (
	"slices"

	"github.com/rankfold/rankfold/internal/arith/op"
	"github.com/rankfold/rankfold/internal/device"
	"github.com/rankfold/rankfold/internal/memory/layout"
	"github.com/rankfold/rankfold/internal/tuning"
	"github.com/rankfold/rankfold/kernels/cpu"
)

// An exact operator does not care in which order it meets its values. So each rank tallies its pairs
// in a table with a cell for every element of dst. Each then owns an even stripe of the cells, gets
// that stripe of all tables, and merges them into results. A rank sends (ranks-1)/ranks of a table,
// however many pairs it has.

// A tallying is a byIndex that goes through tables.
type tallying struct {
	*byIndex
	*tallySpace
}

// A tallySpace is the scratch of tallies that is not in proportion to their operands.
type tallySpace struct {
	tally   device.Tally
	seen    device.Exponents
	stripes layout.Layout // of the cells
}

// tallied reports false, on all ranks, if the call is not one to tally. It has then changed nothing.
func (b *byIndex) tallied() bool {
	t := tallying{b, workspaceOf[tallySpace](b.call)}
	t.tally = device.Tally{Op: b.op, Width: b.width, Scale: device.Scale{Limbs: 1}} // if that is too many, no survey is needed
	shape := t.shape()
	if !shape.suits(t.tally.CellSize()) {
		return false
	}
	if b.op.Kind == op.ExactSum {
		t.tally.Scale = t.survey()
		if b.ok() && !shape.suits(t.tally.CellSize()) {
			return false
		}
	}
	t.run()
	return true
}

func (t *tallying) shape() tallyShape {
	s := tallyShape{op: t.op, accumulate: t.accumulate, cells: t.dst.Len(), mostValues: slices.Max(t.pairs) * t.width}
	pairSize := t.index.Type.Size()
	if !t.isCount {
		pairSize += t.width * t.op.ElemSize
	}
	owned := make([]int, t.size)
	for rank, pairs := range t.pairs {
		s.values += pairs * t.width
		owned[rank] = pairs*pairSize + t.dst.layout.Count(rank, 0, s.cells)*t.op.ElemSize
	}
	s.leastOwned = slices.Min(owned)
	return s
}

// survey is collective, and returns the scale that holds all ranks' values.
func (t *tallying) survey() device.Scale {
	seen := &t.seen
	clear(seen[:])
	t.eachPiece(func(_ device.Words, values device.Span) error { return t.dev.Survey(t.op.Type, seen, values) })
	words := seen[:len(seen.Finite(t.op.Type))+1]
	t.reduceEach(cpu.Builtin(op.Or, op.Uint64, op.Plain, op.Tree), bufferOf(words), false)
	return device.ScaleFor(t.op.Type, seen)
}

// eachPiece takes a step for this rank's pairs. The host takes several, and so learns in good time
// that a call has failed.
func (t *tallying) eachPiece(step func(index device.Words, values device.Span) error) {
	pairs := extent{0, t.index.Len()}
	if pairs.size == 0 {
		return
	}
	rowSize, each := t.values.Size()/pairs.size, pairs.size
	if t.gpu == nil {
		each = max(tuning.FoldPiece/(rowSize+t.index.Type.Size()), 1)
	}
	for i := range chunksIn(pairs.size, each) {
		piece := pairs.chunk(i, each)
		t.do(func() error { return step(t.index.Part(piece.at, piece.end()), piece.of(t.values, rowSize)) })
	}
}

func (t *tallying) run() {
	t.stripes = layout.Even(t.dst.Len(), t.size)
	table := t.ownTable()
	if t.op.Kind == op.ExactSum {
		tables := t.stripeOfAll(table)
		t.writeStripe(func(results device.Span) {
			t.do(func() error { return t.dev.Round(&t.tally, results, tables, t.accumulate) })
		})
		return
	}
	t.writeStripe(func(results device.Span) {
		if !t.accumulate {
			t.reduceStripe(results, table)
			return
		}
		totals := t.take(results.Size())
		t.reduceStripe(totals, table)
		t.do(func() error { return t.dev.Combine(t.op, []device.Span{results}, []device.Span{results, totals}) })
	})
}

// ownTable returns the tally of this rank's pairs. If an index is bad, the other ranks learn of that
// as they merge the tables.
func (t *tallying) ownTable() device.Span {
	size := t.dst.Len() * t.tally.CellSize()
	table := t.take(size + -size&3) // a GPU rewrites whole words
	t.do(func() error {
		table = table.Slice(0, size)
		return t.dev.Fill(table, t.tally.Blank())
	})
	t.eachPiece(func(index device.Words, values device.Span) error {
		inRange, err := t.dev.Tally(&t.tally, table, index, values)
		if err == nil && !inRange {
			t.refuseBadIndex()
		}
		return err
	})
	return table
}

// reduceStripe is collective, and folds into dst this rank's stripe of all tables of elements.
func (t *tallying) reduceStripe(dst, table device.Span) {
	t.do(func() error {
		var r columns
		if err := r.prepare(t.call, t.op, t.buffer(dst), t.buffer(table)); err != nil {
			return err
		}
		r.width, r.receiver = t.dst.Len(), owners
		r.wanted = r.stripe(t.rank)
		return r.run()
	})
}

// stripeOfAll is collective, and returns this rank's stripe of each rank's table, end to end.
func (t *tallying) stripeOfAll(table device.Span) device.Span {
	if t.size == 1 {
		return table
	}
	sends := make([]int, t.size)
	for rank := range sends {
		sends[rank] = t.stripes.Count(rank, 0, t.dst.Len())
	}
	own, cellSize := sends[t.rank], t.tally.CellSize()
	tables := t.take(t.size * own * cellSize)
	t.moveCounts(t.buffer(tables), t.buffer(table), slices.Repeat([]int{own}, t.size), sends, cellSize)
	return tables
}

// writeStripe is collective. It has write make this rank's stripe of dst at this site, and puts that
// where it belongs. With Accumulate, write finds the old elements there.
func (t *tallying) writeStripe(write func(results device.Span)) {
	striped := t.dst
	if !t.dst.layout.Matches(&t.stripes) {
		striped = t.on(t.dst.GPU).scratchArray(t.dst.elem, t.stripes, t.dst.onOneGPU)
	}
	if t.accumulate {
		t.assign(striped, t.dst)
	}
	if !t.ok() {
		return
	}
	home := &Buffer{Span: striped.held(0, striped.Len()), GPU: striped.GPU}
	if home.GPU == t.gpu {
		write(home.Span)
	} else {
		here := t.buffer(t.take(home.Size()))
		if t.accumulate {
			t.copy(here, home)
		}
		write(here.Span)
		t.copy(home, here)
	}
	t.do(t.dev.Wait)
	t.assign(t.dst, striped)
}
