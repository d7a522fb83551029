package cpu

import (
	"cmp"
	"math"

	"github.com/rankfold/rankfold/internal/arith/op"
	"github.com/rankfold/rankfold/internal/device"
	"github.com/rankfold/rankfold/internal/memory/view"
	"github.com/rankfold/rankfold/internal/tuning"
)

// A tally turns a chunk of indices into the numbers of cells, one for each value, so that an operator
// needs one loop for all widths and all types of index.

// A tallyLoop merges partial i of x into cell cells[i] of a table. It reports false at a cell that
// the table lacks.
type tallyLoop func(table []byte, cells []uint32, x []byte) bool

// tallying holds the arguments of a job on tables, besides its spans.
type tallying struct {
	*device.Tally
	index      device.Words
	accumulate bool
}

// Tally gives each worker but the first a table of its own. So only small tables are worth sharing.
func (p *processor) Tally(t *device.Tally, table device.Span, index device.Words, values device.Span) (bool, error) {
	k, err := plainKernelsOf(t.Op, values)
	if err == nil {
		err = cmp.Or(checkOnHost(table, index.Span), t.CheckTally(table, index, values))
	}
	if err != nil {
		return false, err
	}
	if k.exact != nil {
		k = active.defined(op.Sum, k.Type) // whose partials are the accumulators that a scale takes
	}
	p.job = job{kernels: k, dst: table.Bytes(), x: values.Bytes(), serial: table.Size() > tuning.ThreadTable}
	p.job.tallying = tallying{Tally: t, index: index}
	defer p.clearJob()
	workers := p.share(index.Len(), index.Size()+values.Size(), 1)
	p.run(workers, (*worker).tally)

	for i, w := range workers {
		switch {
		case w.failed:
			return false, nil
		case i > 0 && t.Op.Kind == op.ExactSum:
			addTables(view.As[int64](table.Bytes()), view.As[int64](w.table), t.Scale.Limbs)
		case i > 0:
			k.Merge(table.Bytes(), table.Bytes(), w.table[:table.Size()])
		}
	}
	return true, nil
}

func (w *worker) tally(j *job) {
	t, table := j.tallying.Tally, j.dst
	if w.lo > 0 {
		table = w.table.sized(len(table))
		t.Op.Empty(table) // ExactSum's is +0, whose bytes are zeros
	}
	rows := len(table) / t.CellSize() / t.Width
	loops := batchLoopsFor(j.Type.Accumulator())
	w.failed = false
	for lo, end := w.lo*t.Width, w.hi*t.Width; lo < end && !w.failed; lo += tuning.TallyChunk {
		hi := min(lo+tuning.TallyChunk, end)
		cells := w.cellsOf(j.tallying.index, t.Width, rows, lo, hi)
		var partials []byte
		if len(j.x) > 0 {
			values := j.x[lo*j.ElemSize : hi*j.ElemSize]
			partials = j.lifted(&w.partials, values, values)
		}
		if t.Op.Kind == op.ExactSum {
			w.failed = !w.tallyFloats(&loops, &t.Scale, table, cells, partials)
		} else {
			w.failed = !j.tally(table, cells, partials)
		}
	}
}

// cellsOf returns the cells of the values [lo, hi). An index that names no row gives one past any table.
func (w *worker) cellsOf(index device.Words, width, rows, lo, hi int) []uint32 {
	if width == 1 && index.Type.Size() == 4 {
		return view.As[uint32](index.Bytes())[lo:hi]
	}
	cells := view.As[uint32](w.packed.sized(4 * (hi - lo)))
	if index.Type.Size() == 4 {
		listCells(cells, view.As[uint32](index.Bytes())[lo/width:], lo%width, width, rows)
	} else {
		listCells(cells, view.As[uint64](index.Bytes())[lo/width:], lo%width, width, rows)
	}
	return cells
}

// listCells fills cells with those of the rows that index names, from a column of the first on.
// Negative indices are huge when read as unsigned.
func listCells[I uint32 | uint64](cells []uint32, index []I, column, width, rows int) {
	if width == 1 {
		for i, row := range index[:len(cells)] {
			cells[i] = uint32(min(row, math.MaxUint32))
		}
		return
	}
	for ; len(cells) > 0; index, column = index[1:], 0 {
		first, n := int(min(index[0], I(rows)))*width+column, min(width-column, len(cells))
		for i := range cells[:n] {
			cells[i] = uint32(first + i)
		}
		cells = cells[n:]
	}
}
