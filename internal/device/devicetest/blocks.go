package devicetest

import (
	"bytes"
	"fmt"

	"github.com/rankfold/rankfold/internal/device"
)

// A blockCopy is the arguments of a CopyBlocks, and the alignment of its spans.
type blockCopy struct{ dstStride, srcStride, size, count, align int }

func testCopyBlocks(r *rig) {
	r.must(r.dev.CopyBlocks(device.Span{}, 8, device.Span{}, 4, 4, 0))
	r.must(r.dev.CopyBlocks(device.Span{}, 0, device.Span{}, 0, 0, 3))
	for _, size := range []int{1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11, 12, 13, 14, 15, 16, 17, 48, 64, 1000} {
		for _, count := range []int{0, 1, 2, 3 + r.random.IntN(30), 5000/size + r.random.IntN(300)} {
			stride := (2 + r.random.IntN(15)) * size
			for _, align := range []int{1, size & -size} {
				r.checkCopyBlocks(blockCopy{stride, size, size, count, align})
				r.checkCopyBlocks(blockCopy{size, stride, size, count, align})
				r.checkCopyBlocks(blockCopy{size, size, size, count, align})
				r.checkCopyBlocks(blockCopy{size + 1 + r.random.IntN(20), size + r.random.IntN(20), size, count, align})
			}
		}
	}
	// Enough for several threads and staged chunks, and blocks larger than a chunk.
	for _, size := range pick([]int{1, 8, 4097, 70_000, 1<<20 + 3, 2 << 20}, []int{70_000, 1<<20 + 3}) {
		count, align := pick(4<<20, 1<<20)/size+2, min(size&-size, 16)
		r.checkCopyBlocks(blockCopy{2 * size, size, size, count, align})
		r.checkCopyBlocks(blockCopy{size, 2 * size, size, count, align})
	}
}

// checkCopyBlocks tries every route between the host and the GPU. The gaps between the
// blocks must keep their filler.
func (r *rig) checkCopyBlocks(c blockCopy) {
	extent := func(stride int) int { return max((c.count-1)*stride+c.size, 0) }
	x, want := noise(extent(c.srcStride)), bytes.Repeat([]byte{filler}, extent(c.dstStride))
	for i := range c.count {
		copy(want[i*c.dstStride:], x[i*c.srcStride:][:c.size])
	}
	for route := range r.routes() {
		r.begin("copy of blocks %+v", c)
		r.place = placement{fixed: true, onHost: route&1 != 0, shift: r.random.IntN(16)}
		src := r.upload(x, c.align)
		r.place = placement{fixed: true, onHost: route&2 != 0, shift: r.random.IntN(16)}
		dst := r.blank(len(want), c.align)
		r.must(r.dev.CopyBlocks(dst.Span, c.dstStride, src.Span, c.srcStride, c.size, c.count))
		reuse(src)
		r.expect(fmt.Sprint("the blocks of ", src), dst, want, 1)
	}
}

// routes returns the number of ways to place a source and a destination. Bit 0 of a route
// puts the source on the host, and bit 1 the destination.
func (r *rig) routes() int {
	if r.GPU == nil {
		return 1
	}
	return 4
}
