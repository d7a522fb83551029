// Package tuning is the runtime's table of thresholds. The kernels keep their own.
package tuning

import "time"

const (
	SharedFrame = 64 << 10
	NATSFrame   = 256 << 10

	SharedBurst = 4 << 10
	NATSBurst   = 128 << 10

	LargeBlock  = 64 << 10
	LeastRegion = 64 << 10

	LastWords = 500 * time.Millisecond
	PutDelay  = time.Millisecond
)
