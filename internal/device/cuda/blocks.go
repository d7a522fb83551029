package cuda

import (
	"cmp"
	"math/bits"

	"github.com/rankfold/rankfold/internal/device"
	"github.com/rankfold/rankfold/internal/device/cuda/kernels"
	"github.com/rankfold/rankfold/internal/memory/view"
)

func (q *queue) CopyBlocks(dst device.Span, dstStride int, src device.Span, srcStride, size, count int) error {
	if err := device.CheckBlocks(dst, dstStride, src, srcStride, size, count); err != nil || size == 0 || count == 0 {
		return err
	}
	switch {
	case dst.OnHost() && src.OnHost():
		return q.host.CopyBlocks(dst, dstStride, src, srcStride, size, count)
	case q.closed:
		return errClosed
	case onGPU(dst) && onGPU(src):
		return q.gpu.explain(q.copyBlocks(dst, dstStride, src, srcStride, size, count))
	case size <= q.shapes.chunk:
		return q.gpu.explain(q.stageBlocks(dst, dstStride, src, srcStride, size, count))
	}
	for i := range count {
		if err := q.Copy(dst.Slice(i*dstStride, i*dstStride+size), src.Slice(i*srcStride, i*srcStride+size)); err != nil {
			return err
		}
	}
	return nil
}

// copyBlocks launches the kernel for the widest word that every block is made of, on
// spans that it can reach.
func (q *queue) copyBlocks(dst device.Span, dstStride int, src device.Span, srcStride, size, count int) error {
	wordBits := min(bits.TrailingZeros64(dst.Addr()|src.Addr()|uint64(dstStride|srcStride|size)), kernels.MaxWordBits)
	k, err := q.gpu.blockCopier(wordBits)
	if err != nil {
		return err
	}
	width := size >> wordBits
	q.blocksArgs = kernels.BlocksArgs{
		Dst: dst.Addr(), DstStride: uint64(dstStride >> wordBits),
		Src: src.Addr(), SrcStride: uint64(srcStride >> wordBits),
		Width: uint64(width), Count: uint64(count),
	}
	return q.launch(k, min(ceilDiv(width*count, k.tile), q.shapes.copyGrid), 1, view.Of(&q.blocksArgs))
}

// stageBlocks copies between the host and the GPU through chunks of packed blocks.
func (q *queue) stageBlocks(dst device.Span, dstStride int, src device.Span, srcStride, size, count int) error {
	each := min(q.shapes.chunk/size, count)
	chunk := func(i int, b *stageBuffer) (to, packed, from device.Span, n int) {
		first := i * each
		n = min(each, count-first)
		return dst.Slice(first*dstStride, dst.Size()), device.HostSpan(b.memory), src.Slice(first*srcStride, src.Size()), n
	}
	if src.OnHost() {
		return q.pipeline(ceilDiv(count, each), each*size, func(i int, b *stageBuffer) error {
			if err := b.reclaim(); err != nil {
				return err
			}
			to, packed, from, n := chunk(i, b)
			if err := cmp.Or(q.host.CopyBlocks(packed, size, from, srcStride, size, n), q.host.Wait()); err != nil {
				return err
			}
			return q.copyBlocks(to, dstStride, packed, size, size, n)
		}, nil)
	}
	return q.pipeline(ceilDiv(count, each), each*size, func(i int, b *stageBuffer) error {
		_, packed, from, n := chunk(i, b)
		return q.copyBlocks(packed, size, from, srcStride, size, n)
	}, func(i int, b *stageBuffer) error {
		to, packed, _, n := chunk(i, b)
		return cmp.Or(q.host.CopyBlocks(to, dstStride, packed, size, size, n), q.host.Wait())
	})
}
