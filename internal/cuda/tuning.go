package cuda

import (
	"math/bits"
	"time"
)

type tuning struct {
	minPart, maxPart, partBits int
	foldBlocks                 int
	foldLaunch                 int
	exactBlocks                int
	scanAhead                  int
	scanStride                 int
	scanLaunch                 int
	rowsBlocks                 int
	rowsPerThread              int
	chunk                      int
	spin                       time.Duration
}

var tuned = tuning{
	minPart: 32 << 10, maxPart: 64 << 10, partBits: 5, foldBlocks: 1024, foldLaunch: 2048,
	exactBlocks: 6, scanAhead: 8 << 20, scanStride: 128, scanLaunch: 3 << 14,
	rowsBlocks: 1024, rowsPerThread: 256, chunk: 1 << 20, spin: time.Millisecond,
}

func ceilDiv(a, b int) int { return (a + b - 1) / b }

// ceilPow2 returns the least power of two that is at least n, for positive n.
func ceilPow2(n int) int { return 1 << bits.Len(uint(n-1)) }
