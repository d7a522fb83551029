package cpu

import (
	"cmp"

	"github.com/rankfold/rankfold/internal/device"
	"github.com/rankfold/rankfold/internal/memory/layout"
	"github.com/rankfold/rankfold/internal/memory/view"
	"github.com/rankfold/rankfold/internal/tuning"
)

// Rows that lie a power of two apart evict each other from the caches. So a patch of the matrix is
// turned in a buffer whose rows do not, and each row of the result then leaves it in one piece.

func (p *processor) Transpose(dst, src device.Span, t device.Transposition) error {
	if err := cmp.Or(checkOnHost(dst, src), t.Check(dst, src)); err != nil || t.Size() == 0 {
		return err
	}
	rows := min(max(tuning.PatchRunBytes/t.CellBytes, 1), t.Rows)
	columns := min(max(tuning.PatchBytes/(rows*t.CellBytes), 1), t.Columns)
	down, across, stream := (t.Rows+rows-1)/rows, (t.Columns+columns-1)/columns, bypassesCache(dst)
	p.runEach(p.share(down*across, t.Size(), 1), func(_ int, w *worker) {
		for i := w.lo; i < w.hi; i++ {
			r, c, patch := i/across*rows, i%across*columns, t
			patch.Rows, patch.Columns = min(rows, t.Rows-r), min(columns, t.Columns-c)
			w.transposePatch(dst.Bytes()[c*t.DstStride+r*t.CellBytes:], src.Bytes()[r*t.SrcStride+c*t.CellBytes:], patch, stream)
		}
		if stream {
			active.fence()
		}
	})
	return nil
}

func (w *worker) transposePatch(dst, src []byte, t device.Transposition, stream bool) {
	run := t.Rows * t.CellBytes
	turned, stride := src, run // a single row needs no turning
	if t.Rows > 1 {
		if run%(2*lineBytes) == 0 && t.DstStride != run {
			stride += (lineBytes + t.CellBytes - 1) / t.CellBytes * t.CellBytes
		}
		turned = w.packed.sized(t.Columns * stride)
		turn(turned, stride, src, t)
	}
	if !stream || run < 4*lineBytes || run > tuning.FlatBytes {
		layout.CopyStrided(dst, t.DstStride, turned, stride, t.Columns, run)
		return
	}
	for c := range t.Columns {
		copyTo(dst[c*t.DstStride:][:run], turned[c*stride:][:run], true)
	}
}

// turn transposes into rows that start stride bytes apart, which is a whole number of cells.
func turn(dst []byte, stride int, src []byte, t device.Transposition) {
	if typed := turners[t.CellBytes]; typed != nil && t.SrcStride%t.CellBytes == 0 {
		typed(dst, src, stride/t.CellBytes, t.SrcStride/t.CellBytes, t.Rows, t.Columns)
		return
	}
	for r := range t.Rows {
		layout.CopyStrided(dst[r*t.CellBytes:], stride, src[r*t.SrcStride:], t.CellBytes, t.Columns, t.CellBytes)
	}
}

// turners has loops for the usual sizes of cell, for which calling copy would cost more than the copy.
var turners = map[int]func(dst, src []byte, dstStride, srcStride, rows, columns int){
	1: turnCells[[1]byte], 2: turnCells[[2]byte], 4: turnCells[[4]byte], 8: turnCells[[8]byte],
	12: turnCells[[12]byte], 16: turnCells[[16]byte], 24: turnCells[[24]byte], 32: turnCells[[32]byte],
}

// turnCells counts its strides in cells. It reads eight rows side by side, for as many loads to be in flight.
func turnCells[Cell any](dstBytes, srcBytes []byte, dstStride, srcStride, rows, columns int) {
	dst, src := view.As[Cell](dstBytes), view.As[Cell](srcBytes)
	r := 0
	for ; r+8 <= rows; r += 8 {
		turnBand(dst[r:], dstStride, src[r*srcStride:], srcStride, columns)
	}
	for ; r < rows; r++ {
		for c, cell := range src[r*srcStride:][:columns] {
			dst[c*dstStride+r] = cell
		}
	}
}

func turnBand[Cell any](dst []Cell, dstStride int, src []Cell, srcStride, columns int) {
	row := func(r int) []Cell { return src[r*srcStride:][:columns] }
	r0, r1, r2, r3, r4, r5, r6, r7 := row(0), row(1), row(2), row(3), row(4), row(5), row(6), row(7)
	for c := range columns {
		to := (*[8]Cell)(dst[c*dstStride:])
		to[0] = r0[c]
		to[1] = r1[c]
		to[2] = r2[c]
		to[3] = r3[c]
		to[4] = r4[c]
		to[5] = r5[c]
		to[6] = r6[c]
		to[7] = r7[c]
	}
}
