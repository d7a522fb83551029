package kernels

// These mirror the structs of the same names in the kernels on segments.

// Indices are words of 32 bits, or if Wide is 1 of 64.
type Indices struct{ At, Wide uint64 }

// Segments have one Length, or else Offsets.
type Segments struct {
	Offsets                    Indices
	First, Length, Count, Rows uint64
}

// Results says what becomes of the segments' totals.
type Results struct {
	Dst, Seeds uint64
	Empty      [16]byte
	Partials   uint64
}

// CutBytes is the size of a cut.
const CutBytes = 24

// CutsArgs asks where the tiles of a fold or a scan start.
type CutsArgs struct {
	Segments
	Cuts, Count    uint64
	PieceLength, _ uint32
}

// SegmentArgs asks for the totals, or the prefixes, of segments.
type SegmentArgs struct {
	Mode
	Segments
	Results
	Src, Cuts, Tickets, Slots uint64
	Stride, Exclusive         uint32
}

// SegmentRowsArgs asks for one of the two launches that fold segments of rows.
type SegmentRowsArgs struct {
	Mode
	Segments
	Results
	Src                                       uint64
	Order                                     Indices
	Totals, Width, PieceLength, IsFirstLaunch uint64
}

// The file and the name of the kernel that takes CutsArgs.
const (
	CutFinderFile = "segments_sum"
	CutFinder     = "find_cuts"
)
