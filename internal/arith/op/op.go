// Package op describes an operator on a type in the terms that the engine and every
// device share.
//
// A reduction has three kinds of value. Elements are the input. Each is lifted to a
// partial, partials merge, and the last partial is finished into a result. Partials
// cross between devices and ranks, so their formats are fixed, all little-endian:
//
//	most operators  the accumulator: float32 for halves, otherwise the element's type.
//	                Logical operators hold its 1 or 0. A NaN may have any bits.
//	Mean            the accumulator; Finish is given the count.
//	MeanIgnoreNaN   the accumulator padded to 8 bytes, then the count as an int64.
//	Located         the accumulator padded to 8 bytes, then the leaf's index as an
//	                int64: -1 if every value was ignored.
//	Counted         the two sums, as float64s; likewise Centered. They are the result too.
//	ExactSum        a uint64 of the Saw flags, then ExactLimbs int64 limbs. Limb k
//	                counts units of 2^(32k) of the accumulator's smallest subnormal.
//	                Limbs may be negative or carry, but stay below 2^61 in magnitude.
//	ExactSum, Short two float64s that add up to the sum, of which the first is -0 only
//	                if all values are, and then so is the second. If either is NaN, the
//	                sum has failed.
//
// A result is an element, with NaN made canonical; a Located result is the element
// padded to 8 bytes, then the index.
package op

import (
	"github.com/rankfold/rankfold/internal/arith/tree"
	"github.com/rankfold/rankfold/internal/memory/view"
)

// A Form is a variation on what a fold reads or returns.
type Form uint8

// The forms.
const (
	Plain   Form = iota
	Located      // a minimum or maximum with its index
	Dot          // a Sum of the products of two arrays
	// Counted and Centered are two Sums, or SumIgnoreNaNs, of elements x rounded to float64. An
	// ignored NaN is a leaf of +0 in both. Only Fold has them, and only in the order Tree.
	Counted  // of x, and of 1
	Centered // of d = x - Center, and of d·d
	FormCount
)

// An Order says how a device may group the values that it folds or scans.
type Order uint8

// The orders. Covers are flat under all but Tree.
//
// Only ExactSum has Short, and only for FoldRows, Combine and its Arithmetic. A result is then either
// the exact sum or a NaN, which says that the sum has failed. Which of the two may depend on the
// grouping. Combine does again what has failed, and so gives ExactSum's results.
const (
	Tree       Order = iota // by the tree
	Any                     // in any grouping and order: the operator is exact
	Fixed                   // in any grouping, provided that the same length always gets the same grouping
	Sequential              // strictly left to right, continuing from the cover's total
	Short                   // as Any, in small partials that may fail; see below
)

// The flags of an ExactSum partial, which merge by OR.
const (
	SawNaN = 1 << iota
	SawPlusInf
	SawMinusInf
	SawOtherThanMinusZero
)

// ExactLimbs returns the number of limbs in an ExactSum partial of t.
func ExactLimbs(t Type) int {
	if t == Float64 {
		return 67
	}
	return 10
}

// IndexIn returns the index in a Located partial or result.
func IndexIn(located []byte) *int { return view.At[int](located[8:]) }

// An Op is an operator on one type. It is immutable and safe for concurrent use.
type Op struct {
	Kind   Kind
	Type   Type
	Form   Form
	Order  Order
	Center float64 // of the Centered form; otherwise +0

	ElemSize, PartialSize, ResultSize int

	Arithmetic
	// Merger is the same value. Converting between interfaces in each call would cost it 2 ns.
	Merger tree.Merger
}

// Arithmetic is an operator's work on host memory. Each method takes any number of
// values, end to end, works on them one by one, and does not allocate.
type Arithmetic interface {
	// Lift turns elements into partials. Only the Plain form has it.
	Lift(partials, elems []byte)
	// Merge joins left and right partials. dst may be either of them.
	Merge(dst, left, right []byte)
	// Finish turns partials of count leaves each into results.
	Finish(results, partials []byte, count int)
	// Empty writes the result of no leaves; for a user's function, zero bytes.
	Empty(results []byte)
}

// A Lengthener is the Arithmetic of ExactSum in the order Short.
type Lengthener interface {
	// Lengthen turns short partials, none of which has failed, into those of ExactSum itself.
	Lengthen(long, short []byte)
}

// Rule returns the rule of covers whose leaves are rows of width elements.
func (o *Op) Rule(width int) tree.Rule {
	return tree.Rule{Merger: o.Merger, Size: width * o.PartialSize, Flat: o.Order != Tree}
}
