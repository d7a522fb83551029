package cpu

import (
	"github.com/rankfold/rankfold/internal/device"
	"github.com/rankfold/rankfold/internal/op"
	"github.com/rankfold/rankfold/internal/tree"
)

// FoldRows merges wide rows strip by strip, as Combine does. Rows too narrow to fill
// vectors are turned on their side, and each column is folded as an array.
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
		return errSizes
	}
	p.job = job{kernels: k, x: rows.Bytes(), stride: stride}
	defer p.forget()
	p.collect(p.share(count, count*rowSize, 1), (*worker).foldRows, into)
	return nil
}

func (w *worker) foldRows(j *job) {
	total := w.rowTotal.sized(w.into.Rule().Size)
	rowSize := len(total) / j.PartialSize * j.ElemSize
	// Partials that are larger than accumulators are cheap only in a fold.
	byColumns := rowSize < narrowBytes || j.PartialSize > j.ElemSize<<j.widening
	limit := blockRows
	switch {
	case j.Order == op.Sequential:
		byColumns, limit = false, 1
	case byColumns:
		limit = min(max(lenFor(treeBytes, j.stride), 4*blockRows), j.foldLen)
	}
	for i := w.lo; i < w.hi; {
		n := nextLen(w.into, min(w.hi-i, limit))
		if byColumns {
			w.foldColumns(j, total, j.x[i*j.stride:], n)
		} else {
			w.foldStrips(j, total, j.x[i*j.stride:], n)
		}
		w.into.Push(n, total)
		i += n
	}
	clear(w.rows[:cap(w.rows)])
}

func (w *worker) foldColumns(j *job, total, rows []byte, count int) {
	column := w.column.sized(count * j.ElemSize)
	for c := range len(total) / j.PartialSize {
		moveBlocks(column, j.ElemSize, rows[c*j.ElemSize:], j.stride, count, j.ElemSize)
		j.kernels.fold(w, total[c*j.PartialSize:][:j.PartialSize], column, column, 0)
	}
}

func (w *worker) foldStrips(j *job, total, rows []byte, count int) {
	for lo, width := 0, len(total)/j.PartialSize; lo < width; lo += j.stripLen {
		hi := min(lo+j.stripLen, width)
		w.rows = w.rows[:0]
		for r := range count {
			w.rows = append(w.rows, rows[r*j.stride:][lo*j.ElemSize:hi*j.ElemSize])
		}
		if dst := total[lo*j.PartialSize : hi*j.PartialSize]; count == 1 {
			j.Lift(dst, w.rows[0])
		} else {
			w.foldStrip(j.kernels, dst, w.rows, 0)
		}
	}
}
