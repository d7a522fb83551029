// Package fold folds slices in one process, with no team and no server. It runs the kernels of
// package collective, so a result has the bits that AllReduce, Dot or PrefixReduce give for the same
// values on any number of ranks, on any processor.
//
// Floats are combined pairwise, along a fixed tree, and a sum's error grows with the logarithm of
// the length. Every NaN that is returned is the positive quiet NaN with no payload.
//
// The functions are safe for concurrent use, and work on the caller's goroutine. They allocate nothing
// once warm, though an array that is sliced for one of them is placed on the heap.
package fold

import (
	"fmt"
	"slices"

	"github.com/rankfold/rankfold/internal/arith/op"
	"github.com/rankfold/rankfold/internal/tuning"
)

// Real is any built-in integer or real floating-point type.
type Real interface {
	~int | ~int8 | ~int16 | ~int32 | ~int64 | ~uint | ~uint8 | ~uint16 | ~uint32 | ~uint64 | ~float32 | ~float64
}

// Number is any built-in numeric type.
type Number interface {
	Real | ~complex64 | ~complex128
}

// Sum returns the sum of x, or +0 if it is empty. Integers wrap.
func Sum[T Number](x []T) T {
	if isShort(x) {
		if sum := shortSum(x); sum == sum {
			return sum
		}
	}
	return reduce(op.Sum, op.Plain, x, x)
}

// Prod returns the product of x, or 1 if it is empty. Integers wrap.
func Prod[T Number](x []T) T { return reduce(op.Prod, op.Plain, x, x) }

// Min returns the least value, or NaN if any is NaN. -0 is below +0. If x is empty it returns +Inf,
// or the type's largest integer.
func Min[T Real](x []T) T { return extremum(op.Min, x) }

// Max returns the greatest value, or NaN if any is NaN. +0 is above -0. If x is empty it returns
// -Inf, or the type's smallest integer.
func Max[T Real](x []T) T { return extremum(op.Max, x) }

// MinIgnoreNaN returns the least value that is not NaN. With none it returns NaN, or the type's
// largest integer.
func MinIgnoreNaN[T Real](x []T) T { return extremum(op.MinIgnoreNaN, x) }

// MaxIgnoreNaN returns the greatest value that is not NaN. With none it returns NaN, or the type's
// smallest integer.
func MaxIgnoreNaN[T Real](x []T) T { return extremum(op.MaxIgnoreNaN, x) }

func extremum[T Real](kind op.Kind, x []T) T {
	if isShort(x) {
		var v T
		if kind == op.Min || kind == op.MinIgnoreNaN {
			v = slices.Min(x)
		} else {
			v = slices.Max(x)
		}
		if v == v {
			return v
		}
	}
	return reduce(kind, op.Plain, x, x)
}

// Dot returns the [Sum] of the products x[i]·y[i], each of which is rounded first. It panics if the
// lengths differ.
func Dot[T Real](x, y []T) T {
	checkLengths("Dot", len(x), len(y))
	if isShort(x) {
		var products [tuning.ShortFoldLen]T
		for i := range x {
			products[i] = T(x[i] * y[i]) //nolint:unconvert // it forbids fusing
		}
		if sum := shortSum(products[:len(x)]); sum == sum {
			return sum
		}
	}
	return reduce(op.Sum, op.Dot, x, y)
}

// PrefixSum sets dst[i] to the [Sum] of src[:i+1]. dst may be src. It panics if the lengths differ,
// or if the slices overlap in any other way.
func PrefixSum[T Number](dst, src []T) {
	checkLengths("PrefixSum", len(dst), len(src))
	to, from := spanOf(dst), spanOf(src)
	if to.Overlaps(from) && !to.Same(from) {
		panic("fold: the slices of PrefixSum overlap, but are not the same")
	}
	scan(builtin[T](op.Sum, op.Plain), to, from)
}

func checkLengths(name string, a, b int) {
	if a != b {
		panic(fmt.Sprintf("fold: the slices of %s have %d and %d elements", name, a, b))
	}
}
