package cpu

import (
	"math"
	"math/bits"

	"github.com/rankfold/rankfold/internal/arith/op"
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
	const bothInfinities = op.SawPlusInf | op.SawMinusInf
	switch flags := a.words[0]; {
	case flags&op.SawNaN != 0, flags&bothInfinities == bothInfinities:
		return quietNaN
	case flags&op.SawPlusInf != 0:
		return math.Inf(1)
	case flags&op.SawMinusInf != 0:
		return math.Inf(-1)
	case flags&op.SawOtherThanMinusZero == 0:
		return math.Copysign(0, -1)
	}

	var memory, zeros [maxLimbs + 1]int64
	limbs := memory[:copy(memory[:], a.words[1:])+1] // one more, to take the last one's carry
	addLimbs(limbs, limbs, zeros[:])
	sign := 1.0
	if limbs[len(limbs)-1] < 0 {
		sign = -1
		for i := range limbs {
			limbs[i] = -limbs[i]
		}
		addLimbs(limbs, limbs, zeros[:])
	}

	var leading uint64
	dropped := 0
	for i := len(limbs) - 1; i >= 0; i-- {
		keep := min(precision-bits.Len64(leading), limbBits)
		leading = leading<<keep | uint64(limbs[i])>>(limbBits-keep)
		if limbs[i]<<keep&limbMask != 0 {
			leading |= 1
		}
		dropped += limbBits - keep
	}
	return sign * math.Ldexp(float64(leading), dropped+a.unit)
}
