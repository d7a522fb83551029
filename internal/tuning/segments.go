package tuning

// Segments.
const (
	// ShortFold and ShortScan are the longest segments that the CPU takes in batches, without assembly.
	ShortFold = 255
	ShortScan = 63

	// LeastSegmentWindow is how many segments a rank takes at a time, however little it holds.
	LeastSegmentWindow = 1 << 18

	// Ranks send covers of bins in place of pairs if each has on average PairsPerCover for each bin,
	// and the covers cannot outgrow any rank's values by more than FixedCoverBytes.
	PairsPerCover   = 16
	FixedCoverBytes = 16 << 20
)
