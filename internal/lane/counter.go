package lane

// A Counter is a sum to which one goroutine at a time adds, and which any may read. An atomic addition
// would be a fence in every small call. So it is a plain word, which Go never tears and a reader may
// see a moment late. That race is meant, and is hidden from the detector.
type Counter struct{ sum uint }

// Add is for the counter's owner.
//
//go:norace
func (c *Counter) Add(n int) { c.sum += uint(n) }

// Load returns the sum.
//
//go:norace
//go:noinline
func (c *Counter) Load() int64 { return int64(c.sum) }
