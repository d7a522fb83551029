package layout

import "github.com/rankfold/rankfold/internal/view"

// A Share is where one rank's elements lie in a window, a buffer that holds a range
// of the array in global order. All fields count bytes.
type Share struct {
	start  int // of the first run
	first  int // its length, which may be short of a block
	block  int
	stride int // from one block to the next
	size   int // of all runs together
}

// Share returns rank's share of the window [lo, hi), whose elements have elemSize bytes.
func (l *Layout) Share(rank, lo, hi, elemSize int) Share {
	count := l.Count(rank, lo, hi)
	if count == 0 {
		return Share{}
	}
	first := l.GlobalIndex(rank, l.Count(rank, 0, lo))
	_, _, run := l.Locate(first)
	return Share{
		start: (first - lo) * elemSize, first: min(run, count) * elemSize, size: count * elemSize,
		block: l.block * elemSize, stride: l.block * l.ranks * elemSize,
	}
}

// Size returns the bytes in the share.
func (s Share) Size() int { return s.size }

// Spread copies the rank's elements from packed to their places in window.
func (s Share) Spread(window, packed []byte) {
	copy(window[s.start:], packed[:s.first])
	if s.size > s.first {
		copyBlocks(window[s.second():], s.stride, packed[s.first:], s.block, s.block, s.size-s.first)
	}
}

// Collect copies the rank's elements from their places in window to packed.
func (s Share) Collect(packed, window []byte) {
	copy(packed[:s.first], window[s.start:])
	if s.size > s.first {
		copyBlocks(packed[s.first:], s.block, window[s.second():], s.stride, s.block, s.size-s.first)
	}
}

// Blocks are runs of one size at even distances in a window.
type Blocks struct{ Start, Stride, Size, Count int }

// Blocks returns the share as its first run, its whole blocks and its last run. Any may be missing.
func (s Share) Blocks() (blocks [3]Blocks) {
	if s.size > 0 {
		blocks[0] = Blocks{s.start, s.first, s.first, 1}
	}
	if rest := s.size - s.first; rest > 0 {
		whole, last := rest/s.block, rest%s.block
		blocks[1] = Blocks{s.second(), s.stride, s.block, whole}
		blocks[2] = Blocks{s.second() + whole*s.stride, last, last, min(last, 1)}
	}
	return blocks
}

// second returns where the second run starts.
func (s Share) second() int { return s.start + s.first - s.block + s.stride }

// copyBlocks copies size bytes in blocks, of which the last may be short.
func copyBlocks(dst []byte, dstStride int, src []byte, srcStride, block, size int) {
	count := size / block
	switch block {
	case 1:
		copyEvery[[1]byte](dst, dstStride, src, srcStride, count)
	case 2:
		copyEvery[[2]byte](dst, dstStride, src, srcStride, count)
	case 4:
		copyEvery[[4]byte](dst, dstStride, src, srcStride, count)
	case 8:
		copyEvery[[8]byte](dst, dstStride, src, srcStride, count)
	case 16:
		copyEvery[[16]byte](dst, dstStride, src, srcStride, count)
	default:
		for i := range count {
			copy(dst[i*dstStride:][:block], src[i*srcStride:])
		}
	}
	if rest := size % block; rest > 0 {
		copy(dst[count*dstStride:][:rest], src[count*srcStride:])
	}
}

// copyEvery copies blocks that fit a register, for which calling copy costs more than the copy.
func copyEvery[Block any](dst []byte, dstStride int, src []byte, srcStride, count int) {
	to, toStep := view.As[Block](dst), dstStride/view.SizeOf[Block]()
	from, fromStep := view.As[Block](src), srcStride/view.SizeOf[Block]()
	for i := range count {
		to[i*toStep] = from[i*fromStep]
	}
}
