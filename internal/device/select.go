package device

import (
	"math/bits"

	"github.com/rankfold/rankfold/internal/arith/op"
)

// A Selector looks for keys of any real type by their codes, which are those of Order.Code. Its
// spans must be in the device's own memory, and its results are ready when it returns.
type Selector interface {
	// Histogram adds to counts[i] the number of keys in bin i. To the two counts after the bins' it
	// adds the number of keys below the first range, and that of NaNs.
	Histogram(key op.Type, keys Span, bins Bins, counts []int) error

	// Sift copies to dst the keys that lie in the ranges, in any order, and returns how many there are.
	// Those that do not fit are left out.
	Sift(key op.Type, dst, keys Span, ranges []Range) (found int, err error)
}

// A Range is the codes from Lo to Hi, both included. Lists of them are not empty, ascend without
// overlapping, and hold no NaN.
type Range struct{ Lo, Hi uint64 }

// Bins cut each of some ranges into 2^Bits bins of one width, a power of two. The last ones may be empty.
type Bins struct {
	Ranges []Range
	Bits   int // at most MaxBinBits
}

// MaxBinBits keeps the counts of one range within a GPU's shared memory, and a CPU's first cache.
const MaxBinBits = 13

// Len returns the number of bins.
func (b Bins) Len() int { return len(b.Ranges) << b.Bits }

// Shift returns the base-2 logarithm of the width of r's bins.
func (b Bins) Shift(r Range) int { return max(bits.Len64(r.Hi-r.Lo)-b.Bits, 0) }

// Bin returns the codes of bin i, if it has any.
func (b Bins) Bin(i int) Range {
	r := b.Ranges[i>>b.Bits]
	shift := b.Shift(r)
	lo := r.Lo + uint64(i&(1<<b.Bits-1))<<shift
	return Range{lo, lo + min(1<<shift-1, r.Hi-lo)}
}

// CheckHistogram returns ErrSizes unless the arguments of a Histogram fit each other.
func CheckHistogram(key op.Type, keys Span, bins Bins, counts []int) error {
	if bins.Bits < 1 || bins.Bits > MaxBinBits || len(counts) != bins.Len()+2 {
		return ErrSizes
	}
	return CheckSift(key, Span{}, keys, bins.Ranges)
}

// CheckSift returns ErrSizes unless the arguments of a Sift fit each other.
func CheckSift(key op.Type, dst, keys Span, ranges []Range) error {
	if !key.IsInteger() && !key.IsFloat() || dst.Size()%key.Size() != 0 || keys.Size()%key.Size() != 0 || len(ranges) == 0 {
		return ErrSizes
	}
	for i, r := range ranges {
		if r.Lo > r.Hi || r.Hi > LastCode(key) || i > 0 && r.Lo <= ranges[i-1].Hi {
			return ErrSizes
		}
	}
	return nil
}
