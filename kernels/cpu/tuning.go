package cpu

// Sizes that the assembly is generated for.
const (
	lineBytes     = 64  // a cache line: what elementwise assembly takes at a time
	laneBytes     = 256 // the row of accumulators in a fold that is free to reorder
	pairsOverrun  = 32  // what merging pairs of rows may touch past their end
	prefixVectors = 8   // the block that a scan holds in registers
)

// The thresholds. None of them changes a bit at the default guarantee.
const (
	threadBytes       = 2 << 20
	streamBytes       = 8 << 20
	treeBytes         = 128 << 10
	flatBytes         = 256 << 10
	tileBytes         = 8 << 10
	stripBytes        = 8 << 10
	pieceBytes        = 32 << 10
	narrowBytes       = 128
	pairedBytes       = 4 << 10
	rowStripBytes     = 16 << 10
	nearPrefetchBytes = 768
	farPrefetchBytes  = 4 << 10
	blockRows         = 64
)
