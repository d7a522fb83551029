package tuning

import "time"

// Messages, plans, indexed access and signals. Times are of two ranks on two Zen 4 cores.
const (
	// MostInline is the longest message that shares a frame with its header. A longer one costs a
	// frame more, but a direct link need not copy it.
	MostInline = 64 << 10

	// MessageChunk is the frame of a message in shared memory.
	MessageChunk = 32 << 10

	// An indexed access takes this many bytes of indices or elements at a time, and a get has so many
	// such batches under way.
	IndexedBatchBytes = 256 << 10
	IndexedBatches    = 4

	// SignalPoll is how long a rank looks at a cell that peers can map, before it sleeps.
	SignalPoll = time.Millisecond
)
