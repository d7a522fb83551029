// Package datagen makes test data that is the same wherever it is made.
//
// Each constructor returns a function from an index to an element, which is what
// Array.Fill takes. Element i depends only on the seed, i and the parameters, so any
// number of ranks make the same array without communicating. The functions are safe for
// concurrent use. Their bits are defined in spec/test-data.md and never change.
package datagen

import (
	"fmt"
	"math"
	"reflect"
)

// Float is a floating-point element type.
type Float interface{ ~float32 | ~float64 }

// Real is an integer or floating-point element type.
type Real interface {
	~int | ~int8 | ~int16 | ~int32 | ~int64 | ~uint | ~uint8 | ~uint16 | ~uint32 | ~uint64 | Float
}

// ForFloat16 is the element type that asks for values which a float16 holds exactly, so
// that narrowing them loses nothing.
type ForFloat16 float32

// ForBFloat16 is the element type that asks for values which a bfloat16 holds exactly, so
// that narrowing them loses nothing.
type ForBFloat16 float32

// Uniform returns floats spread evenly over [0, 1), or integers over their whole range.
func Uniform[T Real](seed uint64) func(i int) T {
	f := formatOf[T]()
	if !f.float {
		return func(i int) T {
			bits, _ := draw(seed, uniformStream, i)
			return T(bits)
		}
	}
	unused, step := 64-f.bits, math.Ldexp(1, -f.bits)
	return func(i int) T {
		bits, _ := draw(seed, uniformStream, i)
		return T(float64(int64(bits>>unused)) * step)
	}
}

// Wide returns values of many magnitudes and both signs, on which a sum in the wrong
// order shows. Floats span the 30 binary orders from 2^-14 to 2^16; for float16 they end
// at 4, to keep sums finite. Integers have every width that their type holds.
func Wide[T Real](seed uint64) func(i int) T {
	f := formatOf[T]()
	if !f.float {
		return func(i int) T {
			bits, choice := draw(seed, wideStream, i)
			shift := 64 - f.bits + below(f.bits, choice)
			if f.signed {
				return T(int64(bits) >> shift)
			}
			return T(bits >> shift)
		}
	}
	const lowestExponent = 1023 - 14
	dropped := 53 - f.bits
	signAndFraction := 1<<63 | uint64(1<<52-1)>>dropped<<dropped
	return func(i int) T {
		bits, choice := draw(seed, wideStream, i)
		exponent := uint64(lowestExponent + below(f.orders, choice))
		return T(math.Float64frombits(bits&signAndFraction | exponent<<52))
	}
}

// WithNaNs returns values with each element replaced by the canonical NaN with
// probability share, from 0 to 1. The seed may be the one that values was made with.
func WithNaNs[T Float](seed uint64, share float64, values func(i int) T) (func(i int) T, error) {
	if !(0 <= share && share <= 1) {
		return nil, fmt.Errorf("datagen: the share of NaNs is %v; it must be from 0 to 1", share)
	}
	nan, threshold := T(math.Float64frombits(0x7ff8<<48)), uint64(share*(1<<53))
	return func(i int) T {
		if bits, _ := draw(seed, nanStream, i); bits>>11 < threshold {
			return nan
		}
		return values(i)
	}, nil
}

// Keys returns n keys in shuffled order, each appearing exactly multiplicity times; the
// last appears n mod multiplicity times if that is not 0. A multiplicity of 1 gives
// unique keys.
//
// The keys are the whole numbers from 0 up. A signed type goes on to its negative values
// when it runs out, and a float holds as many keys as its significand counts: 2^24 for
// float32. More keys than T holds is an error. The function panics unless 0 <= i < n.
func Keys[T Real](seed uint64, n, multiplicity int) (func(i int) T, error) {
	if n < 0 {
		return nil, fmt.Errorf("datagen: the count is %d; it must not be negative", n)
	}
	if multiplicity < 1 {
		return nil, fmt.Errorf("datagen: the multiplicity is %d; it must be at least 1", multiplicity)
	}
	if f, last := formatOf[T](), (n-1)/multiplicity; n > 0 && last>>f.bits != 0 {
		return nil, fmt.Errorf("datagen: %d values of multiplicity %d need %d keys, but the type holds %d",
			n, multiplicity, last+1, 1<<f.bits)
	}
	order := newShuffle(seed, uint64(n))
	return func(i int) T {
		if i < 0 || i >= n {
			panic(fmt.Sprintf("datagen: index %d is out of range for %d keys", i, n))
		}
		return T(order.at(uint64(i)) / uint64(multiplicity))
	}, nil
}

// A format is what the generators need to know of an element type.
type format struct {
	float, signed bool
	bits          int // an integer's width, or a float's precision
	orders        int // the binary orders that a float's wide values span
}

func formatOf[T Real]() format {
	switch t := reflect.TypeFor[T](); {
	case t == reflect.TypeFor[ForFloat16]():
		return format{float: true, bits: 11, orders: 16}
	case t == reflect.TypeFor[ForBFloat16]():
		return format{float: true, bits: 8, orders: 30}
	case t.Kind() == reflect.Float32:
		return format{float: true, bits: 24, orders: 30}
	case t.Kind() == reflect.Float64:
		return format{float: true, bits: 53, orders: 30}
	default:
		return format{signed: T(0)-1 < 0, bits: t.Bits()}
	}
}

// below maps random bits to [0, n).
func below(n int, bits uint64) int { return int(bits >> 32 * uint64(n) >> 32) }
