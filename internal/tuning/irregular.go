package tuning

import "time"

// Messages, plans, indexed access and signals. Times are of two ranks on two Zen 4 cores.
const (
	// MostInline is the longest message that shares a frame with its header. A longer one costs a
	// frame more, but a direct link need not copy it.
	MostInline = 64 << 10
	// MostInHead is what a longer one has in its header's frame. It is more than a direct link reads between
	// two packets, so the next frame does not begin to arrive before the receiver has said where.
	MostInHead = 32 << 10

	// LeastRead is the least of a halo that a rank reads from its owner's part, at the cost of a receipt.
	LeastRead = 8 << 10
	// LeastReceipted is the least for which a rank waits for a receipt, where a direct link would otherwise keep a copy.
	LeastReceipted = 256 << 10

	// WatchDelay is how long a Send or Recv sleeps before it asks to be told of its peer's Close. Asking
	// starts a server at both ends, which slows a direct link for a second.
	WatchDelay = 100 * time.Millisecond

	// StrayDelay is how often a relaxed Fetch that sleeps has its neighbour check that both are in the same call.
	StrayDelay = 400 * time.Millisecond

	// An indexed access takes this many bytes of indices or elements at a time, and a get has so many
	// such batches under way.
	IndexedBatchBytes = 256 << 10
	IndexedBatches    = 4

	// A gather or scatter prefetches so many rows ahead, among rows that do not fit the second cache.
	RowsAhead           = 128
	LeastPrefetchedRows = 2 << 20

	// BusyPlaces is how many scattered elements a rank serves at once before it sleeps rather than polls for more.
	BusyPlaces = 2048

	// CoalesceDelay is how long concurrent requests wait for more, doubled for each frame that is unanswered.
	CoalesceDelay = 4 * time.Microsecond

	// SignalPoll is how long a rank looks at a cell that peers can map, before it sleeps.
	SignalPoll = time.Millisecond
)
