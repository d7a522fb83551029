package cpu

import (
	"math"

	"github.com/rankfold/rankfold/internal/arith/half"
	"github.com/rankfold/rankfold/internal/arith/op"
	"github.com/rankfold/rankfold/internal/memory/view"
)

// A format is a real element type whose accumulator is A.
type format[A number] struct {
	op.Type
	lowest, highest A
	// widen and narrow convert a half to its accumulator and back. They are nil for other types.
	widen  func(uint16) A
	narrow func(A) uint16
}

func floatFormat[A float](t op.Type) format[A] {
	return format[A]{Type: t, lowest: A(math.Inf(-1)), highest: A(math.Inf(1))}
}

func halfFormat(t op.Type) format[float32] {
	f := floatFormat[float32](t)
	f.widen, f.narrow = half.Widen16, half.Narrow16
	if t == op.BFloat16 {
		f.widen, f.narrow = half.WidenB16, half.NarrowB16
	}
	return f
}

// load returns element i of elems.
func (f *format[A]) load(elems []byte, i int) A {
	if f.widen != nil {
		return f.widen(view.As[uint16](elems)[i])
	}
	return view.As[A](elems)[i]
}

// store writes v as result i.
func (f *format[A]) store(results []byte, i int, v A) {
	if f.narrow != nil {
		view.As[uint16](results)[i] = f.narrow(v)
		return
	}
	view.As[A](results)[i] = canonical(v)
}

// result returns the bytes of v as a result.
func (f *format[A]) result(v A) []byte {
	b := make([]byte, f.Size())
	f.store(b, 0, v)
	return b
}

// lifter returns the loop that lifts each element v to g(v).
func (f *format[A]) lifter(g func(v A) A) loop {
	return func(dst, x, _ []byte) {
		if f.widen != nil {
			f.liftHalves(dst, x, nil)
			x = dst[:2*len(x)]
		}
		apply(g, dst, x)
	}
}

func apply[A number](g func(v A) A, dst, x []byte) {
	out := view.As[A](dst)
	for i, v := range view.As[A](x) {
		out[i] = g(v)
	}
}

func (f *format[A]) liftHalves(dst, x, _ []byte) {
	out := view.As[A](dst)
	for i, bits := range view.As[uint16](x) {
		out[i] = f.widen(bits)
	}
}

// count returns the number of elements in elems.
func (f *format[A]) count(elems []byte) int {
	if f.widen != nil {
		return len(elems) / 2
	}
	return len(elems) / view.SizeOf[A]()
}

func (f *format[A]) liftProducts(dst, x, y []byte) {
	out := view.As[A](dst)
	if f.widen != nil {
		for i := range f.count(x) {
			out[i] = f.load(x, i) * f.load(y, i)
		}
		return
	}
	right := view.As[A](y)
	for i, left := range view.As[A](x) {
		out[i] = left * right[i]
	}
}

// finisher returns the loop that turns accumulators into results.
func (f *format[A]) finisher() countedLoop {
	switch {
	case f.IsInteger():
		return finishAsIs
	case f.narrow == nil:
		return finishFloats[A]
	default:
		return f.finishHalves
	}
}

func (f *format[A]) finishHalves(results, partials []byte, _ int) {
	out := view.As[uint16](results)
	for i, v := range view.As[A](partials) {
		out[i] = f.narrow(v)
	}
}

func finishAsIs(results, partials []byte, _ int) { copy(results, partials) }

func finishFloats[A number](results, partials []byte, _ int) {
	out := view.As[A](results)
	for i, v := range view.As[A](partials) {
		out[i] = canonical(v)
	}
}
