package cpu

import (
	"math"
	"math/bits"

	"github.com/rankfold/rankfold/internal/arith/op"
	"github.com/rankfold/rankfold/internal/device"
)

const (
	limbBits = 32
	limbMask = 1<<limbBits - 1
	maxLimbs = 67
)

// A longAccumulator is a view of an ExactSum partial.
type longAccumulator struct {
	words []int64 // the flags, then the limbs
	unit  int     // the first limb counts units of 2^unit
}

// add adds v, which is a multiple of the unit.
func (a longAccumulator) add(v float64) {
	raw := math.Float64bits(v)
	if raw != 1<<63 {
		a.words[0] |= op.SawOtherThanMinusZero
	}
	exponent, mantissa := int(raw>>52&0x7ff), int64(raw&(1<<52-1))
	switch {
	case v != v:
		a.words[0] |= op.SawNaN
	case v > math.MaxFloat64:
		a.words[0] |= op.SawPlusInf
	case v < -math.MaxFloat64:
		a.words[0] |= op.SawMinusInf
	case v != 0:
		if exponent > 0 {
			mantissa |= 1 << 52
		}
		sign := int64(raw) >> 63
		a.addScaled(mantissa^sign-sign, max(exponent, 1)-1075)
	}
}

// addScaled adds n·2^exponent, which is a multiple of the unit. No limb changes by more
// than 2^32.
func (a longAccumulator) addScaled(n int64, exponent int) {
	position := exponent - a.unit
	if position < 0 {
		n, position = n>>-position, 0
	}
	limbs, shift := a.words[1+position/limbBits:][:3], uint(position)%limbBits
	rest := n >> (limbBits - shift)
	limbs[0] += n << shift & limbMask
	limbs[1] += rest & limbMask
	limbs[2] += rest >> limbBits
}

// addLimbs writes x + y with every limb but the last in [0, 2^32).
func addLimbs(dst, x, y []int64) {
	var carry int64
	for i := range x {
		sum := x[i] + y[i] + carry
		dst[i], carry = sum&limbMask, sum>>limbBits
	}
	dst[len(x)-1] += carry << limbBits
}

// value returns the sum. It keeps the leading precision bits, sets the last of them if
// any other was set, and rounds that to a float64.
func (a longAccumulator) value(precision int) float64 {
	if v, ok := flaggedValue(a.words[0]); ok {
		return v
	}
	var memory [maxLimbs + 1]int64
	return roundLimbs(memory[:copy(memory[:], a.words[1:])+1], a.unit, precision)
}

// flaggedValue returns the sum, if its flags decide it.
func flaggedValue(flags int64) (v float64, ok bool) {
	const bothInfinities = op.SawPlusInf | op.SawMinusInf
	switch {
	case flags&(op.SawNaN|bothInfinities|op.SawOtherThanMinusZero) == op.SawOtherThanMinusZero:
		return 0, false
	case flags&op.SawNaN != 0, flags&bothInfinities == bothInfinities:
		return quietNaN, true
	case flags&op.SawPlusInf != 0:
		return math.Inf(1), true
	case flags&op.SawMinusInf != 0:
		return math.Inf(-1), true
	}
	return math.Copysign(0, -1), true
}

// roundLimbs is value for the limbs alone, of which the last is 0, to take the carry of the one
// before. It leaves them all 0. It does not branch on the sign, which no processor could predict.
func roundLimbs(limbs []int64, unit, precision int) float64 {
	var sign int64
	for _, limb := range limbs {
		sign = (sign + limb) >> limbBits
	}

	// From the bottom up, keep the highest digit of the magnitude so far, and the two below it.
	var carry int64
	var recent, lower, high, low, sticky uint64
	top := -1
	for i, limb := range limbs {
		limbs[i] = 0
		carry += limb ^ sign - sign
		digit := uint64(carry & limbMask)
		carry >>= limbBits
		if digit != 0 {
			top, high, low, sticky = i, digit, recent, lower
		}
		recent, lower = digit<<limbBits|recent>>limbBits, lower|recent&limbMask
	}
	if top < 0 {
		return 0
	}

	length := uint(bits.Len64(high))
	leading := high<<(-length&63) | low>>(length&63)
	dropped := uint(64-precision) & 63
	sticky |= low<<(-length&63) | leading&(1<<dropped-1)
	kept := int64(leading>>dropped | (sticky|-sticky)>>63)
	return scaled(float64(kept^sign-sign), unit+top*limbBits+int(length)-precision)
}

// scaled is math.Ldexp, and much faster where 2^exponent is a normal number.
func scaled(v float64, exponent int) float64 {
	if exponent < -1022 || exponent > 1023 {
		return math.Ldexp(v, exponent)
	}
	return v * math.Float64frombits(uint64(exponent+1023)<<52)
}

// A sparseSum is a long accumulator for one short sum after another. It knows which limbs it has
// used, and spends no time on the others.
type sparseSum struct {
	words  [1 + device.MaxPlaces + 2]int64
	unit   int
	lo, hi int // the limbs in use; lo is past hi if there are none
}

func newSparseSum(unit int) sparseSum { return sparseSum{unit: unit, lo: device.MaxPlaces} }

// add adds v, which is a multiple of the unit.
func (s *sparseSum) add(v float64) {
	longAccumulator{s.words[:], s.unit}.add(v)
	if exponent := int(math.Float64bits(v) >> 52 & 0x7ff); v != 0 && exponent != 0x7ff {
		first := max(max(exponent, 1)-1075-s.unit, 0) / limbBits
		s.lo, s.hi = min(s.lo, first), max(s.hi, first+3)
	}
}

// addAt adds n units of a limb.
func (s *sparseSum) addAt(limb int, n int64) {
	s.words[1+limb] += n & limbMask
	s.words[2+limb] += n >> limbBits
	s.lo, s.hi = min(s.lo, limb), max(s.hi, limb+2)
}

// take returns what longAccumulator's value would, and empties s.
func (s *sparseSum) take(precision int) float64 {
	v, flagged := flaggedValue(s.words[0])
	rounded := roundLimbs(s.words[1+min(s.lo, s.hi):2+s.hi], s.unit+s.lo*limbBits, precision)
	s.words[0], s.lo, s.hi = 0, device.MaxPlaces, 0
	if flagged {
		return v
	}
	return rounded
}
