package tuning

// Selection, for quantiles.
const (
	// The most keys in the sample, besides one for each rank. Every rank sorts them.
	SelectSample = 4096

	// How far the first round looks on each side of a quantile of the sample, in standard deviations of
	// its place. For a median that is 5% of the keys. One in 370 then lies outside, and costs another pass.
	SelectMargin = 3

	// Keys are gathered and sorted once there are no more than a sample, and so many for each bucket. That
	// is about what another round would send.
	SelectFew = 16

	// A round cuts each range into at least 2^SelectLeastBits bins, however many ranges there are.
	SelectLeastBits = 4

	// A rank copies the keys that are left once they are at most one in so many. That bounds its scratch.
	SelectSifted = 16

	// The keys that the CPU classifies at a time, before it reads those in range again.
	SelectBatch = 2048

	// The CPU's table from a key to the ranges near it has up to 2^SelectGuideBits cells: four for each
	// bin of the first round.
	SelectGuideBits = 15

	// Blocks of threads for each multiprocessor. Their counts fill its shared memory.
	GPUSelectBlocks = 6
)
