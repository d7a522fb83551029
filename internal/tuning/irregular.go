package tuning

import "time"

// Messages, plans, indexed access and signals. Times are of two ranks on two Zen 4 cores.
const (
	// MostInline is the longest message that shares a frame with its header. A longer one costs a
	// frame more, but a direct link need not copy it.
	MostInline = 64 << 10

	// SignalPoll is how long a rank looks at a cell that peers can map, before it sleeps.
	SignalPoll = time.Millisecond
)
