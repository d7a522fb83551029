package cuda

import (
	"math/bits"
	"time"
)

type tuning struct {
	minPiece, maxPiece int
	foldBlocks         int
	foldLaunch         int
	exactBlocks        int
	scanAhead          int
	scanStride         int
	scanLaunch         int
	rowsBlocks         int
	rowsPerThread      int
	chunk              int
	spin               time.Duration
}

var tuned = tuning{
	minPiece: 32 << 10, maxPiece: 256 << 10, foldBlocks: 1024, foldLaunch: 8192,
	exactBlocks: 6, scanAhead: 8 << 20, scanStride: 128, scanLaunch: 3 << 14,
	rowsBlocks: 1024, rowsPerThread: 256, chunk: 1 << 20, spin: time.Millisecond,
}

func ceilDiv(a, b int) int { return (a + b - 1) / b }

// ceilPow2 returns the least power of two that is at least n, for positive n.
func ceilPow2(n int) int { return 1 << bits.Len(uint(n-1)) }
