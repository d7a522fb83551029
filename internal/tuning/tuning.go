// Package tuning is the table of thresholds, each with the measurement that chose it. None
// changes a bit at the default guarantee. Those that two ranks must share are listed in package
// mesh, whose tests ask that of each new one.
//
// Unless they say otherwise, the figures are times of a float32 AllReduceEach between two
// processes on two Zen 3 cores, relative to the value chosen, from alternating runs of
// "rankfold bench".
package tuning

import "time"

// The largest frames. A job of many ranks makes them smaller.
const (
	// 1 MiB in frames of 16, 32 and 64 KiB: 1.8, 1.2, 1.1.
	SharedFrame = 128 << 10
	// 16 MiB in frames of 128 and 256 KiB: 1.23, 1.12. The next size is past NATSLanes.
	NATSFrame = 512 << 10
)

// How frames cross a NATS connection. Times of 1 and 16 MiB.
const (
	// The largest message. At 8 KiB: 1.02, 1.05. At 32 KiB: 1.23, 1.13. Whole frames: 1.18, 1.16.
	NATSMessage = 16 << 10
	// What is gathered for one write. At nats.go's 32 KiB: 1.16, 1.19.
	NATSWrite = 256 << 10
)

// Direct links.
const (
	// CipherChunk is what is encrypted for one write, and what one read of records takes.
	CipherChunk = 128 << 10
	// LeastLent is the smallest frame that moves between a socket and the caller's memory without a copy.
	LeastLent = 16 << 10
	// PollLease is the longest that a socket goes unwatched after a call has polled it.
	PollLease = 4 * time.Millisecond
)

// What a team's lanes hold in each direction, at most.
const (
	SharedLanes = 16 << 20
	// Garbage doubles what NATS holds. With 8 MiB, three ranks' memory peaked 48 MiB above their data.
	NATSLanes = 6 << 20
)

// NATSEarly is what a rank keeps, of all its peers together, for lanes that it has not opened.
// It is a bound on memory, and was not chosen for speed.
const NATSEarly = 32 << 20

// The most bytes of an eager call, which its opening exchange carries. Larger calls stream after it.
const (
	// Eager over streaming at 4, 8 and 16 KiB: 0.74, 0.93, 1.15.
	SharedEager = 8 << 10
	// The same at 64, 128 and 500 KiB: 0.56, 0.53, 0.98. More ranks send an eager payload more often.
	NetworkEager = 128 << 10
	// Streaming sends every peer a message. On 16 ranks, at 12 and 32 KiB: 0.54, 0.99.
	EagerPerRank = 2 << 10
	// On 128 ranks of one process, at 64, 128 and 256 KiB: 0.50, 0.72, 1.39.
	EagerMost = 128 << 10
)

// Block-cyclic arrays. Neither may depend on the transport, since weaker levels can show them.
const (
	// Blocks this large stay where they are, and each row has an exchange. AllReduce at this size,
	// over moving the blocks: 0.61 in shared memory, 1.44 over NATS.
	LargeBlock = 64 << 10
	// The least of an array that a rank is given to fold. It spares small arrays a message between
	// every two ranks. AllReduce of 128 KiB with 1 MiB: 1.76. With 4 KiB, of 16 KiB on two ranks and
	// of 32 KiB on eight: 0.79, 1.08.
	LeastRegion = 64 << 10
)

// How often a rank polls a ring back to back, and then between offers of its core, before it sleeps.
const (
	// With 2,000, a small call on a core that the peer also needed took 30 µs or more; so, 5 to 10.
	Spins = 300
	// Some milliseconds. Waking takes 100 µs or more in a virtual machine: with 2,000, a GPU prefix
	// that four processes waited for took 1.77 times one rank's time.
	Yields = 10_000
	// When ranks outnumber cores they never spin. 8 B on 8 ranks with 0, 8 and 200: 14, 1.27, 1.03.
	CrowdedYields = 2000
	// Yielding to a thousand goroutines is slower than sleeping. 8 B on 1,000 with 0 and 200: 1.4, 1.1.
	CrowdedGoroutineYields = 8
)

// GPU ranks of one host, on an H100.
const (
	// The most rows of an AllReduceRows that one launch takes a pointer to. Shared over not,
	// with 256, 1,024 and 4,096 rows of 1 KiB: 0.16, 0.47, 1.66.
	GPUSharedRows = 1024
	// The scratch through which cyclic arrays and swaps in place pass. AllReduce of 1 GiB in blocks
	// of 1 on four ranks, with 4, 16 and 64 MiB: 24, 7.5 and 3.6 ms. Programs need the memory too.
	GPUSharedStage = 64 << 20
)

// The work between two looks at whether the call has failed: about 15 ms of a sum, and 4 ms of a
// function that takes a microsecond.
const (
	FoldPiece = 256 << 20 // bytes
	FuncPiece = 4096      // elements
)

const (
	// LeastBorrowing is the least that a rank folds with the cores of idle ranks too. With them over
	// without, when one of two ranks holds 8, 32 and 128 MiB of float64: 1.23, 0.61, 0.68.
	LeastBorrowing = 64 << 20
	// LeastBalanced is the least folding that a prefix must spare each rank, to spend a round on balancing it. With over
	// without, on two ranks, at 2, 8 and 128 MiB of float64: 0.90, 0.89, 0.82. But an array that was
	// just written lies in its owner's cache: then, at 1, 2 and 4 MiB, 1.21, 1.10 and 1.05.
	LeastBalanced = 2 << 20
	// Ballast is what package ballast adds to the heap. 16 MiB over NATS with none, and with twice as much: 1.07, 1.02.
	Ballast = 8 << 20
	// PutDelay is how long a put waits for others to share its frame. A fence does not wait for it.
	PutDelay = time.Millisecond
	// LastWords is how long a rank that leaves waits for the server to take its last messages.
	LastWords = 500 * time.Millisecond
)

// The CPU device. Speeds are GB/s of float input on one core: of a Zen 3 with AVX2 unless they
// name the Xeon, which has AVX-512. "In cache" is 512 KiB, and "from memory" is 256 MiB.
const (
	// The least that a goroutine is started for. Sums on the Xeon with one and with two:
	// 53 and 47 at 2 MiB in all, 27 and 29 at 4 MiB, 22 and 29 at 8 MiB.
	ThreadBytes = 2 << 20

	// Destinations this large bypass the cache. Copies through it and past it:
	// 27 and 22 at 4 MiB, 18 and 22 at 8 MiB, 9 and 17 at 16 MiB.
	StreamBytes = 8 << 20

	// The block of a tree's fold. In cache: 52 at 32 KiB, 57 at 128 KiB.
	TreeBytes = 128 << 10

	// The most for any other call of assembly, which cannot be preempted. A RunToRun sum of 1 MiB on
	// two ranks takes 1.03 times as long with 256 KiB. It shows in the bits of that level.
	FlatBytes = 1 << 20

	// What is read twice while it is still in the cache: a chunk that may hold an
	// extremum, a block of narrow rows. From memory, locating in such chunks keeps up
	// with the plain extremum: 16.4 and 16.2.
	PieceBytes = 32 << 10

	// A scan's tile. float64 in cache: 11.6 at 4 KiB, 12.3 at 8 KiB, 12.8 at 16 KiB and 13.0 at
	// 32 KiB. An exclusive float32 scan, which copies its tiles: 6.3 at 16 KiB, 5.7 at 32 KiB.
	TileBytes = 16 << 10

	// The strip of a Combine. Streaming from and to memory: 7.6 at 4 KiB, 8.6 at 8 KiB.
	StripBytes = 8 << 10

	// The strip of wide rows, and the most rows in a block of them. 16 rows from
	// memory: 10.4 at 4 KiB, 11.2 at 16 KiB and no more at 32 KiB.
	RowStripBytes = 16 << 10
	BlockRows     = 64

	// Rows up to this size are merged many pairs at once. Rows of 12 bytes: 7.4 against 4.3
	// by columns. Rows of 1,200 bytes: 9.9 against 6.1 by strips.
	PairedBytes = 4 << 10

	// Without assembly, rows shorter than this go by columns. Times by columns over by strips,
	// in rows of 64, 128, 256 and 1,024 bytes: 0.45, 0.67, 0.84, 0.93.
	NarrowBytes = 256

	// How far ahead of its loads the assembly prefetches. Relative times from memory, of a float64
	// sum and scan: on Zen 3, 1.02 and 1.04 with 256 bytes, 1.05 and 0.98 with 768; on the Xeon,
	// 1.03 and 1.12 with 1 KiB.
	NearPrefetchBytes = 512 // AMD before AVX-512
	FarPrefetchBytes  = 4 << 10
)

// The GPU device. Times are the medians of whole calls in internal/device/cuda's benchmarks: float32 sums,
// in µs, on an H100 unless they say otherwise. Blocks are blocks of threads.
const (
	// The blocks wanted for a fold, and the least and most bytes for each; powers of two.
	// 4 MiB in parts of 16, 32 and 64 KiB: 10.1, 10.0, 10.5. CUB: 14.6.
	// 1 GiB in parts of 32, 64, 128 and 256 KiB: 342, 342, 342, 344. CUB: 348.
	GPUFoldBlocks = 1024
	GPUMinPart    = 32 << 10
	GPUMaxPart    = 128 << 10

	// A piece has 2^GPUPartBits parts, at most 32, and costs the host 20 to 50 ns. On an H200,
	// 4 MiB in pieces of 1, 8 and 32 parts: 16.6, 13.0, 11.8.
	GPUPartBits = 5

	// For each multiprocessor, as many as shared memory holds for float64, of which 1 GiB takes 394.
	GPUExactBlocks = 6

	// A scan's tile is compiled in, by kernels/cuda/src/shapes.cuh. 1 GiB of float32 and of float64
	// in tiles of 16 rows by 4 warps: 773, 802; of 8 by 8: 799, 838. CUB: 878, 835. A copy: 719.

	// The blocks wanted for a fold of rows, and the least rows for a thread; a power of two.
	// 64 MiB in rows of 4,096 columns: 94, 93, 95 with 256, 1,024 and 4,096 blocks, and 156, 84, 155
	// with 64, 256 and 1,024 rows.
	GPURowsBlocks    = 1024
	GPURowsPerThread = 256
	// The least bytes of a row that a block of threads reads for a total that stays on the GPU. 1 GiB in
	// rows of 16 KiB on an H200, with 16, 32, 64 and 128: 877, 510, 730, 1,159.
	GPULeastRowsRun = 32

	// The most blocks in a CopyBlocks. 16 MiB byte by byte with 256, 1,024 and 4,096: 46, 43, 48.
	GPUCopyGrid = 1024

	// The bytes of one span that are staged at a time. Uploading 64 MiB in chunks of 256 KiB, 1 and
	// 4 MiB: 13.6, 13.0 and 18.4 ms.
	GPUChunk = 1 << 20

	// How long the host polls for a total: longer than any gap between two, unless the GPU has other work.
	GPUSpin = time.Millisecond
)
