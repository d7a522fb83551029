package tuning

// Transpose. Times are ms for 256 MiB of float64 on two ranks, on two Zen 4 cores; the least of several runs.
const (
	// What a rank sends in one round. Over TCP with 256 KiB, and 1, 4 and 16 MiB: 71, 49, 60, 61.
	TransposeWindow = 1 << 20
	// The same if all arrays are on GPUs, and the least tile in a team of many ranks. Both were chosen by reasoning.
	GPUTransposeWindow = 64 << 20
	LeastTransposeTile = 128 << 10

	// What a rank turns between two looks at whether the call has failed. It has work for several threads.
	TransposePiece = 32 << 20

	// The least that a rank has for each on average, for them to map its part. Once it is mapped, any size
	// takes 0.5 to 0.8 of the time through windows; this spares a small matrix a mapping between every two ranks.
	LeastMappedPiece = 4 << 10

	// The CPU turns a patch at a time, and writes its result in runs. In shared memory, with patches of
	// 16, 64, 256 and 512 KiB: 44, 28, 19, 23. With runs of 2 KiB: 25.
	PatchBytes    = 256 << 10
	PatchRunBytes = 1 << 10
)
