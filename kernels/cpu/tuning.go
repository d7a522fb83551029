package cpu

// Sizes that the assembly is generated for.
const (
	lineBytes     = 64  // a cache line: what elementwise assembly takes at a time
	laneBytes     = 256 // the row of accumulators in a fold that is free to reorder
	pairsOverrun  = 32  // what merging pairs of rows may touch past their end
	scanOverrun   = 128 // what a scan may write past its carry: a total for each level of a tile
	prefixVectors = 8   // the block that a scan holds in registers
)

// The thresholds, none of which changes a bit at the default guarantee. Speeds are GB/s
// of float input on one core: of a Zen 3 with AVX2 unless they name the Xeon, which has
// AVX-512. "In cache" is 512 KiB, and "from memory" is 256 MiB.
const (
	// The least that a goroutine is started for. Sums on the Xeon with one and with two:
	// 53 and 47 at 2 MiB in all, 27 and 29 at 4 MiB, 22 and 29 at 8 MiB.
	threadBytes = 2 << 20

	// Destinations this large bypass the cache. Copies through it and past it:
	// 27 and 22 at 4 MiB, 18 and 22 at 8 MiB, 9 and 17 at 16 MiB.
	streamBytes = 8 << 20

	// The block of a tree's fold. In cache: 52 at 32 KiB, 57 at 128 KiB.
	treeBytes = 128 << 10

	// The most for any other call of assembly. A free-order sum in cache is bound by
	// the second cache at this size: 75, and 86 on the Xeon.
	flatBytes = 256 << 10

	// What is read twice while it is still in the cache: a chunk that may hold an
	// extremum, a block of narrow rows. From memory, locating in such chunks keeps up
	// with the plain extremum: 16.4 and 16.2.
	pieceBytes = 32 << 10

	// A scan's tile. float64 in cache: 11.6 at 4 KiB, 12.3 at 8 KiB, 12.8 at 16 KiB and 13.0 at
	// 32 KiB. An exclusive float32 scan, which copies its tiles: 6.3 at 16 KiB, 5.7 at 32 KiB.
	tileBytes = 16 << 10

	// The strip of a Combine. Streaming from and to memory: 7.6 at 4 KiB, 8.6 at 8 KiB.
	stripBytes = 8 << 10

	// The strip of wide rows, and the most rows in a block of them. 16 rows from
	// memory: 10.4 at 4 KiB, 11.2 at 16 KiB and no more at 32 KiB.
	rowStripBytes = 16 << 10
	blockRows     = 64

	// Rows up to this size are merged many pairs at once. Rows of 12 bytes: 7.4 against 4.3
	// by columns. Rows of 1,200 bytes: 9.9 against 6.1 by strips.
	pairedBytes = 4 << 10

	// Without assembly, rows shorter than this go by columns. Not tuned.
	narrowBytes = 128

	// How far ahead of its loads the assembly prefetches. From memory, Zen 3 sums at
	// 16.4 with 768 bytes and 14.1 with 2 KiB; the Xeon finds a minimum at 8.8 with
	// 768 bytes and 11.1 with 3,840.
	nearPrefetchBytes = 768 // AMD before AVX-512
	farPrefetchBytes  = 4 << 10
)
