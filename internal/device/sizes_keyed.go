package device

import (
	"slices"

	"github.com/rankfold/rankfold/internal/arith/op"
)

// CountPairs returns the number of pairs in first, and the bytes in each value. It returns ErrSizes
// unless they are as Pairs describes, and the others have their sizes.
func CountPairs(key op.Type, first Pairs, others ...Pairs) (n, valueBytes int, err error) {
	if !key.IsInteger() && !key.IsFloat() {
		return 0, 0, ErrSizes
	}
	n = first.Keys.size / key.Size()
	valueBytes = first.Values.size / max(n, 1)
	misfits := func(p Pairs) bool { return p.Keys.size != n*key.Size() || p.Values.size != n*valueBytes }
	if valueBytes != 0 && valueBytes != 4 && valueBytes != 8 || misfits(first) || slices.ContainsFunc(others, misfits) {
		return 0, 0, ErrSizes
	}
	return n, valueBytes, nil
}

// CheckRuns returns ErrSizes unless the runs of a Merge add up to n pairs.
func CheckRuns(runs []int, n int) error {
	for _, length := range runs {
		if length < 0 || length > n {
			return ErrSizes
		}
		n -= length
	}
	if n != 0 {
		return ErrSizes
	}
	return nil
}

// CheckRows returns ErrSizes unless packed, the dst of a Gather or the src of a Scatter, has a row for each index.
func CheckRows(packed Span, index Words, rowBytes int) error {
	if rowBytes < 0 || packed.size != index.Len()*rowBytes {
		return ErrSizes
	}
	return nil
}

// CheckPattern returns ErrSizes unless a Fill can repeat pattern all over dst.
func CheckPattern(dst Span, pattern []byte) error {
	if len(pattern) == 0 || 16%len(pattern) != 0 || dst.size%len(pattern) != 0 {
		return ErrSizes
	}
	return nil
}
