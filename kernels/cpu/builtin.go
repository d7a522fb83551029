package cpu

import (
	"math"

	"github.com/rankfold/rankfold/internal/arith/op"
	"github.com/rankfold/rankfold/internal/memory/view"
)

// Builtin returns a built-in operator, or nil if kind is not defined on t in that form.
// order is op.Tree or op.Fixed. Exact operators come back with op.Any whichever is
// asked. op.Fixed, which is for Fold alone, is honoured for the sums, means and dot
// products of real floats, on every path alike; other operators come back with op.Tree.
// ExactSum also honours op.Short.
func Builtin(kind op.Kind, t op.Type, form op.Form, order op.Order) *op.Op {
	if kind >= op.KindCount || t >= op.TypeCount || form >= op.FormCount {
		return nil
	}
	entry := &active.operators[kind][t][form]
	if order == op.Fixed && entry.fixed != nil {
		return entry.fixed
	}
	if order == op.Short && entry.short != nil {
		return entry.short
	}
	return entry.tree
}

// Func returns the operator of a user's associative function on a type without
// pointers. order is op.Tree, or op.Sequential for one call of f per element. A device
// calls f only on its caller's goroutine, and never on padding.
func Func[T any](f func(left, right T) T, order op.Order) *op.Op {
	if order != op.Sequential {
		order = op.Tree
	}
	size := view.SizeOf[T]()
	k := &kernels{
		Op:      op.Op{Kind: op.Func, Type: op.Opaque, Order: order, ElemSize: size, PartialSize: size, ResultSize: size},
		algebra: algebraOf(f),
		finish:  finishAsIs,
		direct:  true,
	}
	return k.complete()
}

// operators holds every built-in operator of one path.
type operators [op.KindCount][op.TypeCount][op.FormCount]struct{ tree, fixed, short *op.Op }

func (p *path) defineOperators() {
	defineIntegers[int8](p, op.Int8, math.MinInt8, math.MaxInt8)
	defineIntegers[int16](p, op.Int16, math.MinInt16, math.MaxInt16)
	defineIntegers[int32](p, op.Int32, math.MinInt32, math.MaxInt32)
	defineIntegers[int64](p, op.Int64, math.MinInt64, math.MaxInt64)
	defineIntegers[uint8](p, op.Uint8, 0, math.MaxUint8)
	defineIntegers[uint16](p, op.Uint16, 0, math.MaxUint16)
	defineIntegers[uint32](p, op.Uint32, 0, math.MaxUint32)
	defineIntegers[uint64](p, op.Uint64, 0, math.MaxUint64)
	defineFloats(p, halfFormat(op.Float16))
	defineFloats(p, halfFormat(op.BFloat16))
	defineFloats(p, floatFormat[float32](op.Float32))
	defineFloats(p, floatFormat[float64](op.Float64))
	defineComplex[float32](p, op.Complex64)
	defineComplex[float64](p, op.Complex128)
}

// define enters k in the table, and with it the Fixed variant that it may have.
func (p *path) define(k kernels) {
	entry := &p.operators[k.Kind][k.Type][k.Form]
	if k.Kind.IsExact(k.Type) {
		k.Order = op.Any
	} else if k.Kind != op.Prod && k.Type.IsFloat() && k.fold == nil {
		fixed := k
		fixed.Order = op.Fixed
		entry.fixed = fixed.complete()
	}
	entry.tree = k.complete()
}

// accumulating returns an operator whose partial is the accumulator.
func accumulating[A number](p *path, f *format[A], kind op.Kind, a algebra, empty A) kernels {
	k := kernels{
		Op:      op.Op{Kind: kind, Type: f.Type, ElemSize: f.Size(), PartialSize: view.SizeOf[A](), ResultSize: f.Size()},
		algebra: a,
		finish:  f.finisher(),
		empty:   f.result(empty),
		direct:  f.widen == nil,
		vector:  p.vectorLoops(kind, f.Type, op.Plain),
	}
	if f.widen != nil {
		k.lift, k.widening = f.liftHalves, 1
	}
	return k
}

// defineReals defines what integers and floats have in common.
func defineReals[A number](p *path, f *format[A]) {
	sum, least, greatest := sumAlgebra[A](), algebraOf(minimum[A]), algebraOf(maximum[A])
	p.define(accumulating(p, f, op.Sum, sum, 0))
	p.define(accumulating(p, f, op.Prod, algebraOf(multiply[A]), 1))

	dot := accumulating(p, f, op.Sum, sum, 0)
	dot.Form, dot.lift, dot.vector = op.Dot, f.liftProducts, p.vectorLoops(op.Sum, f.Type, op.Dot)
	p.define(dot)

	ignoring := accumulating(p, f, op.SumIgnoreNaN, sum, 0)
	noMin, noMax := f.highest, f.lowest
	if f.IsFloat() {
		ignoring.lift = f.lifter(func(v A) A { return orElse(v, 0) })
		noMin, noMax = A(quietNaN), A(quietNaN)
	}
	p.define(ignoring)

	defineExtremum(p, f, op.Min, minimum[A], f.highest)
	defineExtremum(p, f, op.Max, maximum[A], f.lowest)
	defineExtremum(p, f, op.MinIgnoreNaN, minimumNumber[A], noMin)
	defineExtremum(p, f, op.MaxIgnoreNaN, maximumNumber[A], noMax)

	for _, k := range []kernels{accumulating(p, f, op.LogicalAnd, least, 1), accumulating(p, f, op.LogicalOr, greatest, 0)} {
		k.lift = f.lifter(truth[A])
		p.define(k)
	}
}

func defineIntegers[A integer](p *path, t op.Type, lowest, highest A) {
	f := &format[A]{Type: t, lowest: lowest, highest: highest}
	defineReals(p, f)
	p.define(accumulating(p, f, op.And, algebraOf(func(a, b A) A { return a & b }), ^A(0)))
	p.define(accumulating(p, f, op.Or, algebraOf(func(a, b A) A { return a | b }), 0))
	p.define(accumulating(p, f, op.Xor, algebraOf(func(a, b A) A { return a ^ b }), 0))
}

func defineFloats[A float](p *path, f format[A]) {
	defineReals(p, &f)
	defineMeans(p, &f)
	defineExactSum(p, &f)
}

func defineComplex[A float](p *path, t op.Type) {
	define := func(kind op.Kind, f binary[complexOf[A]], empty A) {
		p.define(kernels{
			Op:      op.Op{Kind: kind, Type: t, ElemSize: t.Size(), PartialSize: t.Size(), ResultSize: t.Size()},
			algebra: algebraOf(f),
			finish:  finishFloats[A],
			empty:   view.Bytes([]A{empty, 0}),
		})
	}
	define(op.Sum, addComplex[A], 0)
	define(op.Prod, multiplyComplex[A], 1)
}

// defined returns the kernels of a Plain operator that is in the table already.
func (p *path) defined(kind op.Kind, t op.Type) *kernels {
	return p.operators[kind][t][op.Plain].tree.Arithmetic.(*kernels)
}
