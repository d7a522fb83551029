package cuda

import (
	"cmp"
	"math/bits"

	"github.com/rankfold/rankfold/internal/device"
	"github.com/rankfold/rankfold/internal/device/cuda/kernels"
	"github.com/rankfold/rankfold/internal/memory/view"
)

// Transpose launches a kernel for the widest word that every cell is made of.
func (q *queue) Transpose(dst, src device.Span, t device.Transposition) error {
	if err := cmp.Or(t.Check(dst, src), checkOnGPU(dst, src)); err != nil || t.Size() == 0 {
		return err
	}
	wordBits := min(bits.TrailingZeros64(dst.Addr()|src.Addr()|uint64(t.DstStride|t.SrcStride|t.CellBytes)), kernels.MaxWordBits)
	args := kernels.TransposeArgs{
		Dst: dst.Addr(), DstStride: uint64(t.DstStride >> wordBits),
		Src: src.Addr(), SrcStride: uint64(t.SrcStride >> wordBits),
		Rows: uint64(t.Rows), Columns: uint64(t.Columns), Width: uint64(t.CellBytes >> wordBits),
	}
	const leastTiled = 8 // in a thinner matrix, most of a tile's threads would idle
	k, err := q.named(kernels.TransposeFile, kernels.Transposer(wordBits, args.Width == 1 && min(t.Rows, t.Columns) >= leastTiled))
	if err == nil {
		err = q.launch(k, min(ceilDiv(t.Size()>>wordBits, k.tile), q.shapes.indexGrid), 1, view.Of(&args))
	}
	return q.gpu.explain(err)
}
