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

// Tallies on the GPU. Times are in ms on an H100, of BenchmarkTally in internal/device/cuda: an ExactSum of
// 2^28 float32. Having several atomics of a thread in flight gained nothing.
const (
	// The blocks wanted for each multiprocessor, as many as it holds, and the most values for one block.
	GPUTallyBlocks = 2
	GPUTallyMost   = 256 << 10

	// The slots of a block's cache. One block gets all shared memory instead if that has a slot for every
	// GPUTallyReach cells. With 4,093 slots and with all: 1.63 and 2.09 for 256 bins, 4.77 and 2.09 for
	// 2^14, 4.88 and 3.96 for 2^16, 5.15 and 5.09 for 2^20, and 16.8 and 24.6 for 2^24.
	GPUTallySlots = 4093
	GPUTallyReach = 8

	// The bytes of a table that one pass over the pairs adds to. With 16, 24, 32 and 44 MiB, and with no
	// windows: 7.1, 6.5, 7.8, 7.8 and 13.1 for a table of 64 MiB; 22.0, 18.7, 17.2, 16.8 and 20.9 for 256 MiB.
	GPUTallyWindow = 32 << 20
	// The most passes. That larger table took longer in 16 than in one, and less in 11.
	GPUTallyWindows = 12
)
