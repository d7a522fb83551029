package collective

import (
	"context"

	"github.com/rankfold/rankfold/internal/engine"
)

// Segments cut an array into consecutive runs, which may be empty and may span ranks.
type Segments engine.Segments

// EqualSegments cuts an array into segments of length elements each, such as the rows of a matrix. That
// length must be at least 1, and divide the array's.
func EqualSegments(length int) Segments { return Segments(engine.EqualSegments(length)) }

// SegmentsAt cuts an array as in a CSR matrix: segment j is the elements from offsets[j] to below
// offsets[j+1]. The offsets start at 0, never decrease, and end with the array's length. They are read
// by each call, and may have any layout and device. One that is wrong is [ErrInvalid] on the rank that
// holds it, and leaves dst unchanged.
func SegmentsAt[I Word](offsets *Array[I]) Segments {
	return Segments(engine.SegmentsAt(offsets.engine()))
}

// ReduceSegments sets dst[j] to what [AllReduce] gives for segment j of src alone, bit for bit. dst has
// one element for each segment, and must not overlap src. The arrays have one team, and any layouts.
func ReduceSegments[T Number](ctx context.Context, dst, src *Array[T], segments Segments, op Op, opts ...Option) error {
	return engine.ReduceSegments(ctx, builtin[T](op), dst.engine(), src.engine(), engine.Segments(segments), engine.Merge(opts))
}

// PrefixReduceSegments is [PrefixReduce] for each segment alone, and takes [Exclusive] too. dst may be src.
func PrefixReduceSegments[T Number](ctx context.Context, dst, src *Array[T], segments Segments, op Op, opts ...Option) error {
	return engine.PrefixSegments(ctx, builtin[T](op), dst.engine(), src.engine(), engine.Segments(segments), engine.Merge(opts))
}
