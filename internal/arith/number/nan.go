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
	// Without its sign, a NaN is larger than infinity: adding the gap between infinity
	// and the largest magnitude carries into the sign bit. That works on a word of
	// elements at once, and NaNs are rare enough to look for before counting them.
	width := 8 * t.Size()
	ones := uint64(math.MaxUint64) / (math.MaxUint64 >> (64 - width))
	signs := ones << (width - 1)
	gap := ^signs - ones*floatBits(t, math.Inf(1))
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
	return count + countNaNPlain(t, b)
}

func countNaNPlain(t op.Type, b []byte) (count int) {
	for ; len(b) >= t.Size(); b = b[t.Size():] {
		if math.IsNaN(floatValue(t, bitsAt(b, t))) {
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
