// Package tuning is the runtime's table of thresholds. The two devices keep their own, beside
// their kernels. None changes a bit at the default guarantee.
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
	// What one read asks for. At nats.go's 32 KiB: 1.16, 1.09.
	NATSRead = 256 << 10
)

// What a team's lanes hold in each direction, at most.
const (
	SharedLanes = 16 << 20
	// Garbage doubles what NATS holds. With 8 MiB, three ranks' memory peaked 48 MiB above their data.
	NATSLanes = 6 << 20
)

// The most bytes that ride on the opening exchange, rather than stream after it.
const (
	// Riding over streaming at 4, 8 and 16 KiB: 0.74, 0.93, 1.15.
	SharedBurst = 8 << 10
	// The same at 64, 128 and 500 KiB: 0.56, 0.53, 0.98. More ranks send what rides more often.
	NATSBurst = 128 << 10
	// Streaming sends every peer a message. On 16 ranks, at 12 and 32 KiB: 0.54, 0.99.
	RidePerRank = 2 << 10
	// Not measured: it keeps the covers of a thousand ranks within a few MiB.
	RideMost = 128 << 10
)

// Block-cyclic arrays. Neither may depend on the transport, since weaker levels can show them.
const (
	// Blocks this large stay where they are, and each row has an exchange. AllReduce at this size,
	// over moving the blocks: 0.61 in shared memory, 1.44 over NATS.
	LargeBlock = 64 << 10
	// The least of an array that a rank is given to fold. Not measured: it spares small arrays a
	// message between every two ranks.
	LeastRegion = 64 << 10
)

// How often a rank polls a ring back to back, and then between offers of its core, before it sleeps.
const (
	// With 2,000, a small call on a core that the peer also needed took 30 µs or more; so, 5 to 10.
	Spins = 300
	// Some milliseconds. Waking takes 100 µs or more in a virtual machine: with 2,000, a GPU prefix
	// that four processes waited for took 1.77 times one rank's time.
	Yields = 10_000
	// When ranks outnumber cores they never spin. Not measured.
	CrowdedYields = 200
	// Yielding to a thousand goroutines is slower than sleeping. Not measured.
	CrowdedGoroutineYields = 8
)

// GPU ranks of one host. Neither is measured.
const (
	// The most rows of an AllReduceRows that one launch takes a pointer to.
	PooledRows = 1024
	// The scratch through which cyclic arrays and swaps in place pass. It fits an H100's L2 cache.
	PoolStage = 16 << 20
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
	// LeastHelp is the least folding that a prefix spends a round on sparing each rank. With over
	// without, on two ranks, at 256 KiB, 2, 8 and 128 MiB of float64: 0.95, 0.90, 0.89, 0.82.
	LeastHelp = 2 << 20
	// Ballast is the weight of package ballast. 16 MiB over NATS with none, and with twice as much: 1.07, 1.02.
	Ballast = 8 << 20
	// PutDelay is how long a put waits for others to share its frame. A fence does not wait for it.
	PutDelay = time.Millisecond
	// LastWords is how long a rank that leaves waits for the server to take its last messages.
	LastWords = 500 * time.Millisecond
)
