package collective

import (
	"context"

	"github.com/rankfold/rankfold/internal/engine"
)

// Transpose writes to dst the transpose of src, a matrix of rows by columns that is stored row after
// row: dst[c*rows+r] gets src[r*columns+c]. With [Width], each such cell is that many elements, which
// stay together. It is collective. The arrays have one length and team and any layout or device, and
// must not overlap.
func Transpose[T any](ctx context.Context, dst, src *Array[T], rows, columns int, opts ...Option) error {
	return engine.Transpose(ctx, dst.engine(), src.engine(), rows, columns, engine.MergeAll(opts))
}
