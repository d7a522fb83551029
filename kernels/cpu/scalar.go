package cpu

import "math"

type (
	integer interface {
		int8 | int16 | int32 | int64 | uint8 | uint16 | uint32 | uint64
	}
	float  interface{ float32 | float64 }
	number interface{ integer | float }
)

// quietNaN is the canonical NaN, and narrows to the canonical float32 NaN.
var quietNaN = math.Float64frombits(0x7ff8 << 48)

func canonical[T number](v T) T {
	if v != v {
		return T(quietNaN)
	}
	return v
}

// identical reports whether a and b are the same result: all NaNs are, the zeros are not.
func identical[T number](a, b T) bool {
	if a == b {
		return a != 0 || math.Signbit(float64(a)) == math.Signbit(float64(b))
	}
	return a != a && b != b
}

func add[T number](a, b T) T { return canonical(a + b) }

func multiply[T number](a, b T) T { return canonical(a * b) }

func minimum[T number](a, b T) T { return canonical(min(a, b)) }
func maximum[T number](a, b T) T { return canonical(max(a, b)) }

func minimumNumber[T number](a, b T) T { return minimum(orElse(a, b), orElse(b, a)) }
func maximumNumber[T number](a, b T) T { return maximum(orElse(a, b), orElse(b, a)) }

// orElse returns v unless it is NaN.
func orElse[T number](v, otherwise T) T {
	if v != v {
		return otherwise
	}
	return v
}

func truth[T number](v T) T {
	if v != 0 {
		return 1
	}
	return 0
}

// A complexOf is a complex number whose arithmetic rounds every step to T.
type complexOf[T float] struct{ re, im T }

func addComplex[T float](a, b complexOf[T]) complexOf[T] {
	return complexOf[T]{a.re + b.re, a.im + b.im}
}

// multiplyComplex converts each product, which forbids the compiler to fuse it into a sum.
//
//nolint:unconvert // the conversions round
func multiplyComplex[T float](a, b complexOf[T]) complexOf[T] {
	return complexOf[T]{T(a.re*b.re) - T(a.im*b.im), T(a.re*b.im) + T(a.im*b.re)}
}
