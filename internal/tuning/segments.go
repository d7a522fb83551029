package tuning

// Segments.
const (
	// ShortFold and ShortScan are the longest segments that the CPU takes in batches.
	ShortFold = 255
	ShortScan = 63
	// ShortSum is ShortFold for the sums that have a loop of their own. It also bounds the rows of their batches.
	ShortSum = 8 << 10
	// SegmentBatch is the most segments in a batch.
	SegmentBatch = 256
	// SegmentPrefetchBytes of short segments are taken between prefetches.
	SegmentPrefetchBytes = 2 << 10
	// ShortExactFold is the longest whose ExactSum the CPU takes one value at a time.
	ShortExactFold = 64

	// A rank takes so many segments at a time, however little it holds, and however much.
	LeastSegmentWindow = 1 << 18
	MostSegmentWindow  = 1 << 31
	// LeastSegmentsInPlace get windows of their own, which costs two more rounds and spares copying their offsets and results.
	LeastSegmentsInPlace = 1 << 16

	// StraddlerBytes is about the most that ranks gather at a time, of the covers of wide rows.
	StraddlerBytes = 1 << 20

	// DenseRows: a call that accumulates into rows which the layout splits goes through a copy of dst
	// in whole rows, if it has a pair for every so many of them.
	DenseRows = 4

	// Ranks send covers of bins in place of pairs if each has on average PairsPerCover for each bin,
	// and the covers cannot outgrow any rank's values by more than FixedCoverBytes.
	PairsPerCover   = 16
	FixedCoverBytes = 16 << 20
)
