package tuning

// Sorting on the CPU. Times are ns for each of 2^24 pairs, on one core of a Xeon whose second cache has 2 MiB:
// of 32-bit keys below 2^16 with 8-byte values, and of float64 keys alone. With these values, 12.4 and 32.6.
const (
	// The bits of a split that goes through memory. With 8: 11.9, 37.1. With 10: 13.2, 30.8.
	SortMemoryBits = 9
	// The pairs that such a split gathers for a bucket before it writes them. With 16: 13.6, 36.4. With 32: 12.7, 33.5.
	SortBatch = 64

	// The most that is split pair by pair, into scratch that stays warm. With 256 KiB, which the first split's
	// buckets exceed: 30.2, 37.5. The other times are with 1 MiB; more serves larger inputs alike.
	SortCacheBytes = 4 << 20
	// The most bits of such a split. With 11: 12.4, 33.5.
	SortCacheBits = 14
	// The most pairs that are sorted by insertion. With 12: 12.4, 32.5.
	SortInsertion = 24

	// The pairs that a merge takes between two looks at whether one run could simply be copied. No other was tried.
	MergeStride = 32
	// More runs than this are sorted instead. A round of merging float64 takes 9.2, so four take about as long as a sort.
	MergeRuns = 16
)

// SortCandidates is about how many counts the ranks add up in each round of the search for the keys that
// part them: as many as an eager call in shared memory carries.
const SortCandidates = SharedEager / 8

// Sorting and indices on the GPU. Times are ms for 2^28 words of 32 bits, on an H100.
const (
	// A pass's tile is compiled in, by kernels/cuda/src/sort.cu. float32 keys alone and with 32-bit values, as
	// warps, rows, and blocks on a multiprocessor: 12, 20, 3: 5.3, 10.2. 12, 24, 2: 5.5, 9.4. 16, 16, 2: 5.7, 9.6.
	// 8, 16, 5: 6.2, 13.1. CUB: 5.7, 8.3. Loads that ask to be evicted first cost pairs 4%. Taking slots with
	// atomics costs 25%. Reading 1, 4 and 8 statuses at a time: 5.42, 5.35, 5.38.

	// The most tiles in one launch of a pass. It bounds their statuses at 64 MiB, and their pairs below 2^30.
	GPUSortLaunch = 1 << 16
	// The blocks that count digits, for each multiprocessor: as many as it runs at once. They take 0.52.
	GPUCountBlocks = 4

	// The most blocks in a kernel of the Indexer. With 2^10, 2^14, 2^16 and 2^20, FirstDescent: 0.41, 0.37, 0.36, 0.36.
	// Gathering words in order: 1.32, 1.12, 1.12, 1.12.
	GPUIndexGrid = 1 << 16
)
