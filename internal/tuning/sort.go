package tuning

// Sorting on the CPU.
const (
	SortCacheBytes = 1024 << 10
	SortMemoryBits = 9
	SortCacheBits  = 14
	SortInsertion  = 24
	SortBatch      = 64
	MergeStride    = 32
	MergeRuns      = 16
)

// SortCandidates is about how many counts the ranks add up in each round of the search for the keys that
// part them: as many as an eager call in shared memory carries. All ranks must have the same.
const SortCandidates = SharedEager / 8

// Sorting and indices on the GPU.
const (
	GPUSortLaunch  = 1 << 16
	GPUCountBlocks = 4
	GPUIndexGrid   = 1 << 14
)
