package tuning

// Accumulators, conversions and local folds. Those without figures were chosen by reasoning.
const (
	// The partials of the columns that an accumulator folds at a time, so that a row meets all the
	// totals that it completes in the cache. 16 rows of 4 MiB a rank, one at a time, on two Zen 4 cores
	// in ms: 22, 17, 15 and 14 with 4, 16, 64 and 256 KiB.
	AccumulatorStrip = 64 << 10
	// The same for rows on a GPU whose totals are on the host. Each strip costs a launch and a wait.
	GPUAccumulatorStrip = 1 << 20
	// The least row whose totals stay on the GPU. Narrower ones come in batches, which one launch folds.
	LeastResidentRow = 16 << 10
	// Combine is faster than TotalRows for so few rows, and for elements under so many bytes. TotalRows over
	// Combine for rows of 16 MiB on an H200: 1.25 for 2 rows and 0.92 for 8; 2.17 for 32 rows of int8.
	MostCombinedRows  = 2
	LeastTotalledElem = 4

	// The block of a tree's fold from memory. Times over a plain loop's on Zen 4: 1.08 at 128 KiB, 0.92 at 2 MiB.
	FarTreeBytes = 2 << 20

	// The elements that a conversion or a local exact sum stages at a time, in the first cache.
	StagedLen = 1024
	// The longest slice that package fold takes in plain Go, without fetching a device.
	ShortFoldLen = 128
)
