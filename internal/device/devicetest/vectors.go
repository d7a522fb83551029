package devicetest

import (
	"bytes"
	"slices"
	"testing"

	"github.com/rankfold/rankfold/internal/arith/op"
	"github.com/rankfold/rankfold/internal/device"
	"github.com/rankfold/rankfold/internal/testing/shareddata"
	"github.com/rankfold/rankfold/internal/testing/vectors"
)

func testVectors(r *rig) {
	cases, err := vectors.All()
	r.must(err)
	r.mixing = false // every vector is to reach the GPU's own kernels
	for _, c := range cases {
		if c.Count <= 5000 || !testing.Short() {
			r.checkVector(&c)
		}
	}
	r.checkSideBySide(cases)
}

func (r *rig) checkVector(c *vectors.Case) {
	r.begin("vector")
	in := input{x: c.Input()}
	reduce := func(form op.Form) []byte {
		o := r.builtin(c.Kind, c.Type, form, op.Tree)
		return o.result(r.fold(o, newCover(o, 1, 0), in))
	}
	r.must(c.CheckReduce(reduce(op.Plain)))
	if c.HasLocation() {
		result := reduce(op.Located)
		r.must(c.CheckLocation(result[:c.Type.Size()], location(result)))
	}
	if c.HasDot() {
		in.y = c.Factors()
		r.must(c.CheckDot(reduce(op.Dot)))
	}
	if !c.HasPrefix() {
		return
	}
	o, forms := r.builtin(c.Kind, c.Type, op.Plain, op.Tree), []bool{false, true}
	if c.Count > 100_000 {
		forms = []bool{r.coin()}
	}
	for _, exclusive := range forms {
		r.begin("vector")
		r.must(c.CheckPrefix(r.scan(o, newCover(o, 1, 0), in.x, exclusive), exclusive))
	}
}

func testPublicVectors(r *rig) {
	cases := shareddata.Vectors(r.T)
	r.mixing = false
	for _, c := range cases {
		r.checkVector(&c)
	}
	r.checkSideBySide(cases)
}

// checkSideBySide combines the pairs of one operator in one call, since each is too short for a
// vector loop. It repeats them until they are long enough.
func (r *rig) checkSideBySide(cases []vectors.Case) {
	const least = 200
	var pairs [op.KindCount][op.TypeCount][]vectors.Case
	for _, c := range cases {
		if c.Count == 2 {
			pairs[c.Kind][c.Type] = append(pairs[c.Kind][c.Type], c)
		}
	}
	combinations(func(kind op.Kind, t op.Type, form op.Form) {
		if form != op.Plain || pairs[kind][t] == nil {
			return
		}
		r.begin("vectors side by side")
		size := t.Size()
		row := slices.Repeat(pairs[kind][t], least/len(pairs[kind][t])+1)
		var left, right []byte
		for _, c := range row {
			left, right = append(left, c.Input()[:size]...), append(right, c.Input()[size:]...)
		}
		o, dst := r.builtin(kind, t, form, op.Tree), r.blank(len(left), size)
		r.must(r.dev.Combine(o.Op, []device.Span{dst.Span}, spans(r.upload(left, size), r.upload(right, size))))
		got := r.download(dst)
		for i, c := range row {
			r.must(c.CheckReduce(got[i*size:][:size]))
		}
	})
}

// testArithmetic checks the operators' descriptions and their work on host memory.
func testArithmetic(r *rig) {
	combinations(func(kind op.Kind, t op.Type, form op.Form) {
		for _, order := range []op.Order{op.Tree, op.Fixed} {
			r.begin("%s of %s in form %d, order %d", kind, t, form, order)
			o := r.Builtin(kind, t, form, order)
			if (o != nil) != defined(kind, t, form) {
				r.fail("Builtin gives %v", o)
			}
			if o == nil {
				continue
			}
			want := describe(kind, t, form, order)
			got := *o
			if want.Order == op.Fixed && got.Order == op.Tree {
				want.Order = op.Tree // the tree is one fixed order
			}
			want.Arithmetic, want.Merger = got.Arithmetic, got.Arithmetic
			if got != want {
				r.fail("got %+v, want %+v", got, want)
			}
		}
	})
	for _, o := range r.operators() {
		r.begin("%s", o)
		r.equal("Empty", o.result(newCover(o, 3, 0)), bytes.Repeat(o.reduce(input{}, 0), 3), o.ResultSize)
		if o.Form == op.Plain {
			r.checkArithmetic(o)
		}
	}
}

// describe returns an operator's fields as package op lays them down.
func describe(kind op.Kind, t op.Type, form op.Form, order op.Order) op.Op {
	o := op.Op{
		Kind: kind, Type: t, Form: form, Order: order,
		ElemSize: t.Size(), PartialSize: t.Accumulator().Size(), ResultSize: t.Size(),
	}
	if kind.IsExact(t) {
		o.Order = op.Any
	}
	switch {
	case form == op.Located:
		o.PartialSize, o.ResultSize = 16, 16
	case kind == op.MeanIgnoreNaN:
		o.PartialSize = 16
	case kind == op.ExactSum:
		o.PartialSize = 8 + 8*op.ExactLimbs(t)
	}
	return o
}

func (r *rig) checkArithmetic(o operator) {
	const width = 75
	x := o.values(wild, 2*width).x
	want := o.columns(slices.Collect(slices.Chunk(x, len(x)/2)))
	left, right := make([]byte, width*o.PartialSize), make([]byte, width*o.PartialSize)
	got := make([]byte, width*o.ResultSize)
	for _, dst := range [][]byte{left, right, make([]byte, len(left))} {
		allocations := testing.AllocsPerRun(5, func() {
			o.Lift(left, x[:len(x)/2])
			o.Lift(right, x[len(x)/2:])
			o.Merge(dst, left, right)
			o.Empty(got)
			o.Finish(got, dst, 2)
		})
		r.equal("Lift, Merge and Finish", got, want, o.ResultSize)
		if allocations > 0 {
			r.fail("the arithmetic allocates %v times", allocations)
		}
	}
}
