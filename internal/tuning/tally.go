package tuning

// When ReduceByIndex tallies its pairs in tables, and does not group them.
const (
	// TallyScratch is the table that any rank has room for. A larger one may take TallyScratchFactor
	// times a rank's own pairs and results. Merging needs as much again. Both bound memory, and were
	// not chosen for speed.
	TallyScratch       = 32 << 20
	TallyScratchFactor = 2

	// TallyBytesPerValue is the most table for each value of the busiest rank, beyond TallyLeast. So
	// elements that no index names never cost much. Tallied over grouped, with 8, 32 and 128 bytes for each
	// of 2^18 values on two Zen 4 cores: 0.16, 0.22 and 0.28 for ExactSum, 0.15, 0.24 and 0.55 for int64.
	TallyBytesPerValue = 64
	TallyLeast         = 64 << 10
)

// Tallies on the CPU.
const (
	// TallyChunk is how many values get their cells at a time. Both then fit the first cache.
	TallyChunk = 2048
	// ThreadTable is the largest table of which each goroutine gets its own. It bounds memory.
	ThreadTable = 1 << 20
)

// Tallies on the GPU.
const (
	// The blocks wanted for each multiprocessor, and the most values for one block.
	GPUTallyBlocks = 4
	GPUTallyMost   = 64 << 10

	// The bytes of a table that one pass over the pairs adds to, and the most passes.
	GPUTallyWindow  = 32 << 20
	GPUTallyWindows = 16
)
