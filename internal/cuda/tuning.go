package cuda

import (
	"math/bits"
	"time"

	"github.com/rankfold/rankfold/internal/cuda/kernels"
)

// A tuning is the shapes of launches. None of it changes a bit of a result.
type tuning struct {
	foldBlocks       int // blocks of threads wanted
	minPart, maxPart int // bytes for one of them; powers of two
	partBits         int // a piece has 2^partBits parts, at most 32
	foldLaunch       int // pieces in one launch
	exactBlocks      int // for each multiprocessor
	scanLaunch       int // tiles in one launch
	rowsBlocks       int // blocks of threads wanted
	rowsPerThread    int // at least; a power of two
	copyGrid         int // blocks of threads in a CopyBlocks, at most
	chunk            int // bytes of one span that are staged at a time
	spin             time.Duration
}

// Times are the medians of whole calls in this package's benchmarks: float32 sums, in µs,
// on an H100 unless they say otherwise.
var tuned = tuning{
	// 4 MiB in parts of 16, 32 and 64 KiB: 10.1, 10.0, 10.5. CUB: 14.6.
	foldBlocks: 1024, minPart: 32 << 10,
	// 1 GiB in parts of 32, 64, 128 and 256 KiB: 342, 342, 342, 344. CUB: 348.
	maxPart: 128 << 10,
	// Each piece costs the host 20 to 50 ns. On an H200, 4 MiB in pieces of 1, 8 and 32
	// parts: 16.6, 13.0, 11.8.
	partBits:   5,
	foldLaunch: kernels.FoldPieces,

	// As many as shared memory holds for float64, of which 1 GiB takes 394.
	exactBlocks: 6,

	// A scan's tile is compiled in, by kernels/cuda/src/shapes.cuh. 1 GiB of float32 and of
	// float64 in tiles of 16 rows by 4 warps: 773, 802; of 8 by 8: 799, 838. CUB: 878, 835.
	// A copy: 719. On an H200, tiles of half the size took a tenth longer, and giving each
	// slot a cache sector saved 1%. Fetching tiles ahead into the L2 cache gained nothing,
	// and nor did sleeping between looks at a slot.
	scanLaunch: kernels.ScanRing * 3 / 4,

	// Not swept. 64 MiB in rows of 4, 4096 and 2^20 columns: 75, 80, 467.
	rowsBlocks: 1024, rowsPerThread: 256,

	// Not swept: a few times what an H100 runs at once.
	copyGrid: 4096,

	// Not swept: the host's copy into pinned memory sets the pace, at 7.5 GB/s.
	chunk: 1 << 20,

	// Longer than any gap between totals, unless the GPU is busy with other work.
	spin: time.Millisecond,
}

func ceilDiv(a, b int) int { return (a + b - 1) / b }

// ceilPow2 returns the least power of two that is at least n, for positive n.
func ceilPow2(n int) int { return 1 << bits.Len(uint(n-1)) }
