// Package half converts between float32 and the two 16-bit floating-point formats,
// which it holds as bits. Narrowing rounds to nearest even, once, and turns every NaN
// into the canonical one.
package half

import (
	"math"

	"github.com/x448/float16"
)

// The canonical NaNs.
const (
	NaN16  = 0x7e00
	NaNB16 = 0x7fc0
)

// Widen16 returns the value of an IEEE binary16.
func Widen16(bits uint16) float32 { return float16.Frombits(bits).Float32() }

// Narrow16 returns the IEEE binary16 nearest to f.
func Narrow16(f float32) uint16 {
	if f != f {
		return NaN16
	}
	return float16.Fromfloat32(f).Bits()
}

// WidenB16 returns the value of a bfloat16.
func WidenB16(bits uint16) float32 { return math.Float32frombits(uint32(bits) << 16) }

// NarrowB16 returns the bfloat16 nearest to f.
func NarrowB16(f float32) uint16 {
	if f != f {
		return NaNB16
	}
	bits := math.Float32bits(f)
	return uint16((bits + 0x7fff + bits>>16&1) >> 16)
}

// RoundToOdd narrows f to a float32 whose last bit is set if any bit was lost.
// Narrowing that to a half gives the half nearest to f, where two roundings to
// nearest could miss it.
func RoundToOdd(f float64) float32 {
	near := float32(f)
	if float64(near) == f || f != f {
		return near
	}
	bits := math.Float32bits(near)
	if math.Abs(float64(near)) > math.Abs(f) {
		bits--
	}
	return math.Float32frombits(bits | 1)
}

// A Float16 is an IEEE binary16. The two formats differ in their field's name, so that
// neither converts to the other.
type Float16 struct{ ieee uint16 }

// A BFloat16 is the upper half of a float32.
type BFloat16 struct{ brain uint16 }

// Float16From returns the Float16 with the given bits.
func Float16From(bits uint16) Float16 { return Float16{bits} }

// BFloat16From returns the BFloat16 with the given bits.
func BFloat16From(bits uint16) BFloat16 { return BFloat16{bits} }

// Bits returns the bits of h.
func (h Float16) Bits() uint16 { return h.ieee }

// Bits returns the bits of h.
func (h BFloat16) Bits() uint16 { return h.brain }
