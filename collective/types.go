package collective

import (
	"github.com/rankfold/rankfold/internal/arith/half"
	"github.com/rankfold/rankfold/internal/arith/number"
	"github.com/rankfold/rankfold/internal/arith/op"
	"github.com/rankfold/rankfold/internal/memory/view"
)

// Real is any integer or real floating-point type.
type Real interface {
	~int | ~int8 | ~int16 | ~int32 | ~int64 | ~uint | ~uint8 | ~uint16 | ~uint32 | ~uint64 |
		~float32 | ~float64 | Float16 | BFloat16
}

// Number is any type that built-in operators work on.
type Number interface {
	Real | ~complex64 | ~complex128
}

// A Float16 is an IEEE 754 half-precision number. Operators accumulate it in float32, and
// round once into each result. The zero value is +0.
type Float16 half.Float16

// NewFloat16 returns the Float16 nearest to f, ties to even.
func NewFloat16(f float32) Float16 { return Float16FromBits(half.Narrow16(f)) }

// Float16FromBits returns the Float16 with the given encoding.
func Float16FromBits(bits uint16) Float16 { return Float16(half.Float16From(bits)) }

// Bits returns the encoding of h.
func (h Float16) Bits() uint16 { return half.Float16(h).Bits() }

// Float32 returns the value of h, exactly.
func (h Float16) Float32() float32 { return half.Widen16(h.Bits()) }

// String returns the shortest decimal that rounds back to h.
func (h Float16) String() string { return number.Format(op.Float16, view.Of(&h)) }

// A BFloat16 is the upper half of a float32. Operators accumulate it in float32, and round
// once into each result. The zero value is +0.
type BFloat16 half.BFloat16

// NewBFloat16 returns the BFloat16 nearest to f, ties to even.
func NewBFloat16(f float32) BFloat16 { return BFloat16FromBits(half.NarrowB16(f)) }

// BFloat16FromBits returns the BFloat16 with the given encoding.
func BFloat16FromBits(bits uint16) BFloat16 { return BFloat16(half.BFloat16From(bits)) }

// Bits returns the encoding of h.
func (h BFloat16) Bits() uint16 { return half.BFloat16(h).Bits() }

// Float32 returns the value of h, exactly.
func (h BFloat16) Float32() float32 { return half.WidenB16(h.Bits()) }

// String returns the shortest decimal that rounds back to h.
func (h BFloat16) String() string { return number.Format(op.BFloat16, view.Of(&h)) }
