package cuda

import (
	"math/bits"
	"time"

	"github.com/rankfold/rankfold/internal/device/cuda/kernels"
	"github.com/rankfold/rankfold/internal/tuning"
)

// shapes are how a queue cuts up its launches. Tests vary them, since none may change a bit.
type shapes struct {
	foldBlocks       int // blocks of threads wanted for a fold
	minPart, maxPart int // bytes that one block of a fold takes; powers of two
	partBits         int // a piece has 2^partBits parts, at most 32
	foldLaunch       int // pieces in one launch
	exactBlocks      int // blocks of an exact sum for each multiprocessor
	scanLaunch       int // tiles in one launch
	rowsBlocks       int // blocks of threads wanted for a fold of rows
	rowsPerThread    int // the fewest rows that a thread takes; a power of two
	rowsLaunch       int // columns in one launch of a TotalRows, which counts them in 32 bits
	leastRowsRun     int // the fewest bytes of a row that a block of a TotalRows takes; a power of two
	copyGrid         int // blocks of threads in a CopyBlocks, at most
	sortLaunch       int // tiles in one launch of a sort's pass
	indexGrid        int // blocks of threads in a kernel of the Indexer, at most
	tallyBlocks      int // blocks of a tally wanted for each multiprocessor
	tallyMost        int // values that one block of a tally takes, at most
	tallySlots       int // of a block's usual cache; a prime, and at most 48 KiB
	tallyReach       int // cells for each slot of the largest cache, at most
	tallyLaunch      int // values in one launch, unless a row has more
	tallyWindow      int // bytes of a table that one pass over the pairs adds to
	tallyWindows     int // passes, at most
	selectBlocks     int // blocks of a Histogram or a Sift for each multiprocessor
	chunk            int // bytes of one span that are staged at a time
	spin             time.Duration
}

var tuned = shapes{
	foldBlocks: tuning.GPUFoldBlocks, minPart: tuning.GPUMinPart, maxPart: tuning.GPUMaxPart, partBits: tuning.GPUPartBits,
	foldLaunch: kernels.FoldPieces, exactBlocks: tuning.GPUExactBlocks, scanLaunch: kernels.ScanRing * 3 / 4,
	rowsBlocks: tuning.GPURowsBlocks, rowsPerThread: tuning.GPURowsPerThread,
	rowsLaunch: 1 << 30, leastRowsRun: tuning.GPULeastRowsRun,
	sortLaunch: tuning.GPUSortLaunch, indexGrid: tuning.GPUIndexGrid,
	tallyBlocks: tuning.GPUTallyBlocks, tallyMost: tuning.GPUTallyMost, tallyLaunch: kernels.TallyValues,
	tallySlots: tuning.GPUTallySlots, tallyReach: tuning.GPUTallyReach,
	tallyWindow: tuning.GPUTallyWindow, tallyWindows: tuning.GPUTallyWindows,
	selectBlocks: tuning.GPUSelectBlocks,
	copyGrid:     tuning.GPUCopyGrid, chunk: tuning.GPUChunk, spin: tuning.GPUSpin,
}

func ceilDiv(a, b int) int { return (a + b - 1) / b }

// ceilPow2 returns the least power of two that is at least n, for positive n.
func ceilPow2(n int) int { return 1 << bits.Len(uint(n-1)) }
