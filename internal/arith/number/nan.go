package number

import (
	"math"
	"math/bits"

	"github.com/rankfold/rankfold/internal/arith/op"
	"github.com/rankfold/rankfold/internal/memory/view"
)

// CountNaN returns how many elements of b are NaN, or have a part that is.
func CountNaN(t op.Type, b []byte) int {
	switch {
	case t.IsInteger():
		return 0
	case t == op.Complex64:
		return countUnequal(view.As[complex64](b))
	case t == op.Complex128:
		return countUnequal(view.As[complex128](b))
	}
	return countAbove(t, b, floatBits(t, math.Inf(1)))
}

// Census returns [CountNaN], and how many elements or parts of them are infinite.
func Census(t op.Type, b []byte) (nans, infinities int) {
	if t.IsInteger() {
		return 0, 0
	}
	part := Part(t)
	notFinite := countAbove(part, b, floatBits(part, math.Inf(1))-1)
	if notFinite == 0 {
		return 0, 0
	}
	nans = CountNaN(part, b)
	if t.IsComplex() {
		return CountNaN(t, b), notFinite - nans
	}
	return nans, notFinite - nans
}

// countAbove returns how many floats have, without their sign, larger bits than the limit.
func countAbove(t op.Type, b []byte, limit uint64) int {
	// Without its sign, a NaN is larger than infinity: adding the gap between the limit
	// and the largest magnitude carries into the sign bit. That works on a word of
	// elements at once, and NaNs are rare enough to look for before counting them.
	width := 8 * t.Size()
	ones := uint64(math.MaxUint64) / (math.MaxUint64 >> (64 - width))
	signs := ones << (width - 1)
	gap := ^signs - ones*limit
	count := 0
	for ; len(b) >= 64; b = b[64:] {
		w := (*[8]uint64)(view.As[uint64](b))
		carries := (w[0]&^signs + gap) | (w[1]&^signs + gap) | (w[2]&^signs + gap) | (w[3]&^signs + gap) |
			(w[4]&^signs + gap) | (w[5]&^signs + gap) | (w[6]&^signs + gap) | (w[7]&^signs + gap)
		if carries&signs != 0 {
			for _, word := range w {
				count += bits.OnesCount64((word&^signs + gap) & signs)
			}
		}
	}
	return count + countAbovePlain(t, b, limit)
}

func countAbovePlain(t op.Type, b []byte, limit uint64) (count int) {
	for ; len(b) >= t.Size(); b = b[t.Size():] {
		if bitsAt(b, t)&^(1<<(8*t.Size()-1)) > limit {
			count++
		}
	}
	return count
}

func countUnequal[T complex64 | complex128](values []T) (count int) {
	for _, v := range values {
		if v != v { //nolint:staticcheck // true of NaNs
			count++
		}
	}
	return count
}
