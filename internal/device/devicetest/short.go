package devicetest

import (
	"bytes"
	"math"
	"slices"

	"github.com/rankfold/rankfold/internal/arith/op"
	"github.com/rankfold/rankfold/internal/arith/tree"
)

// Rules: EXACT-1, EXACT-2.
func testExactColumns(r *rig) {
	for t := op.Float16; t <= op.Float64; t++ {
		long, short := r.builtin(op.ExactSum, t, op.Plain, op.Tree), r.builtin(op.ExactSum, t, op.Plain, op.Short)
		for _, count := range []int{1, 2, 3, 4, 9} {
			r.begin("%s, %d hard rows", long, count)
			rows := r.hardRows(t, count, 603)
			r.checkCombine(long, rows)
			r.checkCombine(short, rows)
			r.checkShortRows(short, rows, true)
		}
		for _, s := range []shape{{1, 5}, {6, 1031}, {70, 9}, {700, 1}, {1100, 3}} {
			r.begin("%s, %d rows of %d in the short order", long, s.count, s.width)
			r.checkShortRows(short, long.table(ordinary, s), false)
		}
	}
}

// hardRows returns rows whose columns are near ties, cancel, overflow, or are too wide for two float64s.
func (r *rig) hardRows(t op.Type, count, width int) [][]byte {
	fraction := fractionBits[t]
	highest := 1<<(8*t.Size()-fraction-2) - 1
	lowest, rows := 1-highest-fraction, make([][]byte, count)
	for range width {
		top := [...]int{0, highest, lowest + 2*fraction}[r.random.IntN(3)]
		ulp := math.Ldexp(1, top-fraction)
		choices := []float64{
			0, ulp / 2, math.Ldexp(1, top), math.Ldexp(1, top) + ulp, math.Ldexp(2-math.Ldexp(1, -fraction), top),
			math.Ldexp(ulp, -r.random.IntN(60)), math.Ldexp(ulp, -r.random.IntN(120)), math.Ldexp(1, lowest), math.Inf(1), math.NaN(),
		}
		choices = choices[:1+r.random.IntN(len(choices))]
		for i := range rows {
			rows[i] = appendFloat(rows[i], t, sign(r.random)*choices[r.random.IntN(len(choices))])
		}
	}
	return rows
}

// checkShortRows folds rows in two covers, and requires of each column its exact sum or, if it may fail, NaN.
func (r *rig) checkShortRows(o operator, rows [][]byte, mayFail bool) {
	width, cut := len(rows[0])/o.ElemSize, r.random.IntN(len(rows)+1)
	fold := func(lo, hi int) *tree.Cover { return r.foldRows(o, newCover(o, width, lo), rows[lo:hi]) }
	all := fold(0, cut)
	all.Append(fold(cut, len(rows)))
	got, want := slices.Collect(slices.Chunk(o.result(all), o.ElemSize)), slices.Collect(slices.Chunk(o.columns(rows), o.ElemSize))
	failures, nan := 0, o.reduce(input{x: pack(o.Type, math.NaN())}, 0)
	for i := range got {
		if mayFail && bytes.Equal(got[i], nan) {
			got[i] = want[i]
			failures++
		}
	}
	r.equal("the short sums", slices.Concat(got...), slices.Concat(want...), o.ElemSize)
	if failures > width*3/4 {
		r.fail("%d of %d columns have failed", failures, width)
	}
}
