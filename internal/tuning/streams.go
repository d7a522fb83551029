package tuning

// Accumulators, conversions and local folds. Those without figures were chosen by reasoning.
const (
	// The partials of the columns that an accumulator folds at a time, so that a row meets all the
	// totals that it completes in the cache.
	AccumulatorStrip = 16 << 10
	// The same for rows on a GPU whose totals are on the host. Each strip costs a launch and a wait.
	GPUAccumulatorStrip = 1 << 20
	// The least row whose totals stay on the GPU. Narrower ones come in batches, which one launch folds.
	LeastResidentRow = 16 << 10

	// The elements that a conversion or a local exact sum stages at a time, in the first cache.
	StagedLen = 1024
	// The longest slice that package fold takes in plain Go, without fetching a device.
	ShortFoldLen = 64
)
