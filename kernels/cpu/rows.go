package cpu

import (
	"github.com/rankfold/rankfold/internal/arith/op"
	"github.com/rankfold/rankfold/internal/arith/tree"
	"github.com/rankfold/rankfold/internal/device"
	"github.com/rankfold/rankfold/internal/memory/layout"
	"github.com/rankfold/rankfold/internal/tuning"
)

// FoldRows merges wide rows strip by strip, as Combine does. Narrow rows are merged
// many pairs at once or, failing that, each column is gathered and folded as an array.
func (p *processor) FoldRows(o *op.Op, into *tree.Cover, rows device.Span, count, stride int) error {
	k, err := plainKernelsOf(o, device.Span{})
	if err != nil || count == 0 {
		return err
	}
	rowSize := into.Rule().Size / k.PartialSize * k.ElemSize
	if !rows.OnHost() {
		return errNotOnHost
	}
	if count < 0 || stride < 0 || (count-1)*stride+rowSize > rows.Size() {
		return device.ErrSizes
	}
	p.job = job{kernels: k, x: rows.Bytes(), stride: stride, serial: k.Order == op.Fixed}
	defer p.clearJob()
	p.collect(p.share(count, count*rowSize, 1), (*worker).foldRows, into)
	return nil
}

func (p *processor) TotalRows(o *op.Op, dst, rows device.Span) error {
	count, width, err := device.CountRows(o, dst, rows)
	if err != nil {
		return err
	}
	var cover tree.Cover
	cover.Reset(o.Rule(width), 0)
	if err := p.FoldRows(o, &cover, rows, count, width*o.ElemSize); err != nil {
		return err
	}
	return p.Copy(dst, device.HostSpan(cover.Totals()))
}

func (w *worker) foldRows(j *job) {
	total := w.rowTotal.sized(w.into.Rule().Size)
	fold, limit := rowFolder(j, len(total)/j.PartialSize*j.ElemSize)
	for i := w.lo; i < w.hi; {
		n := nextLen(w.into, tree.BlockLen(0, min(w.hi-i, limit)))
		if rows := j.x[i*j.stride:]; n == 1 && j.lift == nil {
			w.into.Push(1, rows[:len(total)]) // it is its own total
		} else {
			fold(w, j, total, rows, n)
			w.into.Push(n, total)
		}
		i += n
	}
	clear(w.rows[:cap(w.rows)])
}

// rowFolder picks a way to total a block of rows, and the most rows that it should get.
func rowFolder(j *job, rowSize int) (fold func(w *worker, j *job, total, rows []byte, count int), limit int) {
	switch {
	case j.Order == op.Sequential:
		return (*worker).foldStrips, 1
	case j.Order == op.Short:
		return (*worker).foldShort, max(lenFor(tuning.FlatBytes, j.stride), tuning.BlockRows)
	case j.vector.pairs != nil && j.ElemSize < rowSize && rowSize <= tuning.PairedBytes:
		return (*worker).foldPairs, lenFor(tuning.PieceBytes, rowSize)
	case rowSize < tuning.NarrowBytes, j.PartialSize > j.ElemSize<<j.widening: // large partials are cheap only in a fold
		return (*worker).foldColumns, min(max(lenFor(tuning.PieceBytes, j.stride), 4*tuning.BlockRows), j.foldLen)
	default:
		return (*worker).foldStrips, tuning.BlockRows
	}
}

func (w *worker) foldShort(j *job, total, rows []byte, count int) {
	j.short.foldRows(w, j, total, rows, count)
}

// foldPairs climbs the tree a level at a time, with a whole level in each call.
func (w *worker) foldPairs(j *job, total, rows []byte, count int) {
	row := len(total)
	if size := row >> j.widening; j.stride == size {
		rows = rows[:count*size]
	} else {
		packed := w.packed.sized(count * size)
		layout.CopyStrided(packed, size, rows, j.stride, count, size)
		rows = packed
	}
	level := j.lifted(&w.partials, rows, rows)
	for turn := 0; count > 1; turn ^= 1 {
		count /= 2
		next := w.level(turn).sized(count*row + pairsOverrun)
		// The last pairs have no room to run over.
		safe := max(len(level)-pairsOverrun, 0) / (2 * row)
		if safe > 0 {
			j.vector.pairs(next, level[:2*safe*row], row)
		}
		for i := safe; i < count; i++ {
			j.Merge(next[i*row:][:row], level[2*i*row:][:row], level[(2*i+1)*row:][:row])
		}
		level = next[:count*row]
	}
	copy(total, level)
}

func (w *worker) foldColumns(j *job, total, rows []byte, count int) {
	column := w.packed.sized(count * j.ElemSize)
	for c := range len(total) / j.PartialSize {
		layout.CopyStrided(column, j.ElemSize, rows[c*j.ElemSize:], j.stride, count, j.ElemSize)
		j.fold(w, total[c*j.PartialSize:][:j.PartialSize], column, column, 0)
	}
}

func (w *worker) foldStrips(j *job, total, rows []byte, count int) {
	strip := lenFor(tuning.RowStripBytes, j.PartialSize)
	for lo, width := 0, len(total)/j.PartialSize; lo < width; lo += strip {
		hi := min(lo+strip, width)
		w.listStrips(j, rows[lo*j.ElemSize:], (hi-lo)*j.ElemSize, count)
		if dst := total[lo*j.PartialSize : hi*j.PartialSize]; len(w.rows) == 1 {
			j.Lift(dst, w.rows[0])
		} else {
			w.foldStrip(j.kernels, dst, w.rows, 0)
		}
	}
}

// listStrips sets w.rows to the first size bytes of a block of rows. Where it can, it folds them
// four at a time on the way, which keeps more loads from memory in flight.
func (w *worker) listStrips(j *job, rows []byte, size, count int) {
	w.rows = w.rows[:0]
	if j.vector.quads == nil || j.lift != nil || count < 4 || size%lineBytes != 0 {
		for r := range count {
			w.rows = append(w.rows, rows[r*j.stride:][:size])
		}
		return
	}
	totals := w.packed.sized(count / 4 * size)
	for q := range count / 4 {
		w.rows = append(w.rows, totals[q*size:][:size])
		j.vector.quads(w.rows[q], rows[4*q*j.stride:][:size], j.stride)
	}
}
