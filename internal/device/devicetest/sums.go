package devicetest

import (
	"math"
	"slices"

	"github.com/rankfold/rankfold/internal/arith/op"
	"github.com/rankfold/rankfold/internal/arith/tree"
	"github.com/rankfold/rankfold/internal/memory/view"
)

// testExactSum tries the inputs that defeat a short or carelessly carried accumulator.
func testExactSum(r *rig) {
	for t := op.Float16; t <= op.Float64; t++ {
		o := r.builtin(op.ExactSum, t, op.Plain, op.Tree)
		for _, c := range r.hardSums(t, pick(20_000, 1500)) {
			r.begin("%s, %s", o, c.name)
			in, n := input{x: pack(t, c.values...)}, len(c.values)
			cut := r.random.IntN(n)
			all := r.fold(o, newCover(o, 1, 0), in)
			pieces := r.fold(o, newCover(o, 1, 0), in.slice(o, 0, cut))
			pieces.Append(r.fold(o, newCover(o, 1, cut), in.slice(o, cut, n)))
			for _, cover := range []*tree.Cover{all, pieces} {
				r.equal("the sum", o.result(cover), o.reduce(in, 0), o.ResultSize)
				for _, limb := range view.As[int64](cover.Totals())[1:] {
					if limb >= 1<<61 || limb <= -1<<61 {
						r.fail("a limb has grown to %#x", limb)
					}
				}
			}
		}
	}
}

type hardSum struct {
	name   string
	values []float64
}

func (r *rig) hardSums(t op.Type, n int) []hardSum {
	fraction := fractionBits[t]
	highest := 1<<(8*t.Size()-fraction-2) - 1 // the exponents of the largest and smallest values
	lowest := 1 - highest - fraction
	full := 2 - math.Ldexp(1, -fraction)
	largest, smallest, tie := math.Ldexp(full, highest), math.Ldexp(1, lowest), math.Ldexp(2, fraction)

	spread := func(lo, hi int) []float64 {
		values := make([]float64, n/2)
		for i := range values {
			values[i] = sign(r.random) * math.Ldexp(min(1+r.random.Float64(), full), lo+r.random.IntN(hi-lo+1))
		}
		return values
	}
	// buried hides a few values among others that cancel.
	buried := func(values []float64, few ...float64) []float64 {
		for _, v := range values {
			few = append(few, v, -v)
		}
		r.random.Shuffle(len(few), func(i, j int) { few[i], few[j] = few[j], few[i] })
		return few
	}
	repeat := func(v float64) []float64 { return slices.Repeat([]float64{v}, n/2) }
	ascending := spread(lowest, highest-12)
	slices.SortFunc(ascending, func(a, b float64) int { return math.Ilogb(a) - math.Ilogb(b) })

	return []hardSum{
		{"thirty binary orders", spread(-22, 8)},
		{"every exponent, ascending", ascending},
		{"subnormals", spread(lowest, lowest+fraction)},
		{"all but the smallest value cancels", buried(spread(lowest, highest), -smallest)},
		{"everything cancels", buried(spread(-14, 14))},
		{"a tie to even", buried(spread(lowest, highest), tie, 1)},
		{"a tie broken upwards", buried(spread(-10, 10), tie, 1, smallest)},
		{"a tie broken downwards", buried(spread(-10, 10), tie+2, 1, -smallest)},
		{"a carry from every addition", repeat(full)},
		{"far past overflow and back", slices.Concat(repeat(largest), repeat(-largest), []float64{largest})},
		{"overflow", repeat(-largest)},
		{"one infinity beside overflow", append(repeat(largest), math.Inf(-1))},
		{"both infinities", buried(spread(-3, 3), math.Inf(1), math.Inf(-1))},
	}
}

// What can be said of an order that the device chooses is that it takes every value
// once, that it is accurate, and that it depends on the length alone.

func testFixedFold(r *rig) {
	r.eachFixed(func(o, byTree operator, n int, other *rig) {
		in, cut := o.values(whole, n), r.random.IntN(n)
		c := r.fold(o, r.fold(o, newCover(o, 1, 0), in.slice(o, 0, cut)), in.slice(o, cut, n))
		r.sameValues(o, "the fold of whole numbers", o.result(c), byTree.reduce(in, 0))

		in = o.values(ordinary, n)
		result := r.repeatable(o, other, func(on *rig) []byte { return o.result(on.fold(o, newCover(o, 1, 0), in)) })
		r.checkErrorBound(o, byTree, in, result)
	})
}

func testFixedScan(r *rig) {
	r.eachFixed(func(o, byTree operator, n int, other *rig) {
		if !o.scans() {
			return
		}
		in, cut, exclusive := o.values(whole, n), r.random.IntN(n), r.coin()
		before := r.fold(o, newCover(o, 1, 0), in.slice(o, 0, cut))
		got := r.scan(o, before, in.slice(o, cut, n).x, exclusive)
		r.sameValues(o, "the scan of whole numbers", got, byTree.prefixes(byTree.prefix(in.x), cut, n, exclusive))

		x := o.values(ordinary, n).x
		r.repeatable(o, other, func(on *rig) []byte { return on.scan(o, newCover(o, 1, 0), x, exclusive) })
	})
}

// eachFixed calls f with each operator in fixed order, its twin by the tree, a length
// and a second device.
func (r *rig) eachFixed(f func(o, byTree operator, n int, other *rig)) {
	other := newRig(r.T, r.Subject)
	for _, byTree := range r.operators() {
		if byTree.Kind == op.Func {
			continue
		}
		o := r.builtin(byTree.Kind, byTree.Type, byTree.Form, op.Fixed)
		if o.Order != op.Fixed {
			continue
		}
		lengths := []int{1, 5, 64, 129, 1000, 4500}
		if o.Kind == op.Sum {
			lengths = append(lengths, pick(70_003, 9001))
		}
		for _, n := range lengths {
			r.begin("%s, %d values", o, n)
			r.place = placement{}
			f(o, byTree, n, other)
		}
	}
}

// repeatable returns what call gives, which must be the same on another device and at
// another alignment.
func (r *rig) repeatable(o operator, other *rig, call func(on *rig) []byte) []byte {
	other.begin("%s", r.doing)
	r.place, other.place = placement{fixed: true}, placement{fixed: true, shift: 1 + 2*r.random.IntN(16)}
	first := call(r)
	r.equal("the same call, unaligned on another device", call(other), first, o.ElemSize)
	return first
}

// sameValues is equal, but for the signs of a complex product's zeros: they depend on the
// order even where nothing is rounded.
func (r *rig) sameValues(o operator, what string, got, want []byte) {
	if o.Kind != op.Prod || !o.Type.IsComplex() || !slices.Equal(floats(o.Type, got), floats(o.Type, want)) {
		r.equal(what, got, want, o.ElemSize)
	}
}

// checkErrorBound compares a real sum with the tree's. In any order, n roundings of
// relative size u move a sum by about n·u·Σ|x| at most.
func (r *rig) checkErrorBound(o, byTree operator, in input, result []byte) {
	if o.Kind != op.Sum || o.Form != op.Plain || o.Type.IsComplex() {
		return
	}
	values, magnitudes := floats(o.Type, in.x), 0.0
	for _, v := range values {
		magnitudes += math.Abs(v)
	}
	got, want := floats(o.Type, result)[0], floats(o.Type, byTree.reduce(in, 0))[0]
	bound := math.Ldexp(float64(len(values))*magnitudes, -fractionBits[o.Type.Accumulator()]) +
		math.Ldexp(math.Abs(want), 1-fractionBits[o.Type])
	if !(math.Abs(got-want) <= bound) {
		r.fail("the sum is %v, further than %v from %v", got, bound, want)
	}
}
