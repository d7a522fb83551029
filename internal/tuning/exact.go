package tuning

// ExactSum down columns. These were chosen by reasoning, and no others were timed.
const (
	// ExactWindow is how many columns of a large AllReduceRows are summed before any is done again. It
	// bounds the scratch for their results.
	ExactWindow = 256 << 10
	// ExactBlock is how many columns are done again together.
	ExactBlock = 64

	// Narrow rows are read several as one, for up to ShortGroupBytes of partials, if ShortGroupRows remain.
	ShortGroupBytes = 4 << 10
	ShortGroupRows  = 16
)
