package device

import (
	"math/bits"

	"github.com/rankfold/rankfold/internal/arith/op"
)

// A RowTotaller folds rows and keeps their total, where FoldRows would hand it to a cover on the host.
// It takes the built-in operators but ExactSum, and its spans must be in the device's own memory.
type RowTotaller interface {
	// TotalRows writes to dst the partial of each column. The rows are one block of the tree: a power of
	// two of them, up to MostTotalRows, end to end.
	TotalRows(o *op.Op, dst, rows Span) error
}

// MostTotalRows is the most rows of one TotalRows.
const MostTotalRows = 1 << 17

// CountRows returns the rows and columns of a TotalRows, or ErrSizes.
func CountRows(o *op.Op, dst, rows Span) (count, width int, err error) {
	width = dst.size / o.PartialSize
	count = rows.size / max(width*o.ElemSize, 1)
	isWhole := dst.size == width*o.PartialSize && rows.size == count*width*o.ElemSize
	if !isWhole || bits.OnesCount(uint(count)) != 1 || count > MostTotalRows {
		return 0, 0, ErrSizes
	}
	return count, width, nil
}
