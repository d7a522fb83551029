// Package tuning is the runtime's table of thresholds. The kernels keep their own.
package tuning

import "time"

const (
	SharedFrame = 64 << 10
	NATSFrame   = 512 << 10

	SharedBurst = 4 << 10
	NATSBurst   = 128 << 10

	RidePerRank = 512
	RideMost    = 128 << 10
	PooledRows  = 1024
	PoolStage   = 16 << 20

	LargeBlock  = 64 << 10
	LeastRegion = 64 << 10

	FuncPiece = 4096
	FoldPiece = 256 << 20

	Ballast   = 16 << 20
	LastWords = 500 * time.Millisecond
	PutDelay  = time.Millisecond
)
