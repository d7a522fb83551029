package cpu

// Sizes that the assembly is generated for.
const (
	lineBytes     = 64  // a cache line: what elementwise assembly takes at a time
	laneBytes     = 256 // the row of accumulators in a fold that is free to reorder
	pairsOverrun  = 32  // what merging pairs of rows may touch past their end
	scanOverrun   = 128 // what a scan may write past its carry: a total for each level of a tile
	prefixVectors = 8   // the block that a scan holds in registers
)
