package devicetest

import (
	"bytes"
	"slices"
	"testing"

	"github.com/rankfold/rankfold/internal/arith/op"
	"github.com/rankfold/rankfold/internal/device"
	"github.com/rankfold/rankfold/spec/reference"
)

// A cutting is segments, as the offsets of their rows from 0.
type cutting struct {
	offsets []int
	length  int // if they are to be given as equal
}

func (c cutting) rows() int { return c.offsets[len(c.offsets)-1] }

func equalCutting(length, count int) cutting {
	c := cutting{length: length}
	for i := range count + 1 {
		c.offsets = append(c.offsets, i*length)
	}
	return c
}

// raggedCutting has lengths from least to 2^bits, often at or beside a power of two, and about that many rows.
func (r *rig) raggedCutting(rows, least, bits int) cutting {
	c := cutting{offsets: []int{0}}
	for c.rows() < rows {
		power := 1 << r.random.IntN(bits+1)
		length := max([]int{0, power - 1, power, power + 1, r.random.IntN(power), r.random.IntN(4)}[r.random.IntN(6)], least)
		for range 1 + r.random.IntN(2)*r.random.IntN(40)/(1+length) {
			c.offsets = append(c.offsets, c.rows()+length)
		}
	}
	return c
}

// uploadWords returns words of any type, each larger by first.
func (r *rig) uploadWords(values []int, first int) device.Words {
	t := []op.Type{op.Int32, op.Uint32, op.Int64, op.Uint64}[r.random.IntN(4)]
	var data []byte
	for _, v := range values {
		data = appendBits(data, t.Size(), uint64(first+v))
	}
	return device.Words{Type: t, Span: r.upload(data, t.Size()).Span}
}

func (r *rig) segmentsOf(c cutting) device.Segments {
	if c.length > 0 {
		return device.Segments{Length: c.length}
	}
	first := r.random.IntN(2) * r.random.IntN(1<<30)
	return device.Segments{Offsets: r.uploadWords(c.offsets, first), First: first}
}

func (r *rig) segmentOperators() []operator {
	return slices.DeleteFunc(r.operators(), func(o operator) bool { return o.Kind == op.Func || o.Form != op.Plain })
}

// checkSegments folds, and if it can scans, the segments of x.
func (r *rig) checkSegments(o operator, x []byte, c cutting) {
	r.begin("%v, %d segments of %d rows in all, equal at %d", o, len(c.offsets)-1, c.rows(), c.length)
	var totals, inclusive, exclusive []byte
	empty := o.reduce(input{}, 0)
	for i, start := range c.offsets[:len(c.offsets)-1] {
		segment := x[start*o.ElemSize : c.offsets[i+1]*o.ElemSize]
		totals = append(totals, sure(reference.Reduce(o.Kind.String(), o.Type.String(), segment))...)
		if o.scans() {
			prefixes := sure(reference.Prefix(o.Kind.String(), o.Type.String(), segment))
			inclusive, exclusive = append(inclusive, prefixes...), append(exclusive, slices.Concat(empty, prefixes)[:len(prefixes)]...)
		}
	}
	x = x[:c.rows()*o.ElemSize]
	src, dst, segments := r.upload(x, o.align()), r.blank(len(totals), o.align()), r.segmentsOf(c)
	r.must(r.dev.FoldSegments(o.Op, dst.Span, src.Span, &device.SegmentFold{Segments: segments, Width: 1}))
	r.expect("totals", dst, totals, o.ElemSize)
	if !o.scans() {
		return
	}
	dst = r.blank(len(x), o.align())
	r.must(r.dev.ScanSegments(o.Op, dst.Span, src.Span, &segments, false))
	r.expect("prefixes", dst, inclusive, o.ElemSize)
	r.must(r.dev.ScanSegments(o.Op, src.Span, src.Span, &segments, true))
	r.expect("exclusive prefixes, in place", src, exclusive, o.ElemSize)
}

func testSegments(r *rig) {
	r.mixing = false
	for _, o := range r.segmentOperators() {
		rows, bits := pick(600, 150), pick(8, 6)
		if r.GPU != nil && o.Kind != op.ExactSum { // whose tiles are longer
			rows, bits = 10_000, 13
		}
		for _, f := range o.flavours() {
			c := r.raggedCutting(rows, 0, bits)
			r.checkSegments(o, o.values(f, c.rows()).x, c)
			if o.Type.IsFloat() && (o.Kind == op.Sum || o.Kind == op.SumIgnoreNaN || o.Kind == op.Mean) {
				c = equalCutting(2+2*r.random.IntN(16), 8+r.random.IntN(20)) // which vectors can take
				r.checkSegments(o, o.values(f, c.rows()).x, c)
			}
		}
		length := 1 + r.random.IntN(1<<r.random.IntN(bits+1))
		c := equalCutting(length, 1+rows/length)
		r.checkSegments(o, o.values(ordinary, c.rows()).x, c)
		r.checkSegments(o, nil, cutting{offsets: []int{0, 0, 0}})
	}
}

// testLongSegments has segments of many tiles, and enough rows for threads, under the sums.
func testLongSegments(r *rig) {
	r.mixing = false
	rows := pick(1<<19, 1<<15)
	if r.GPU != nil {
		rows = 9 << 19 // over 32 times 32 tiles
	}
	for _, t := range []op.Type{op.Float32, op.Float64}[:pick(2, 1)] {
		o := r.builtin(op.Sum, t, op.Plain, op.Tree)
		x := o.values(ordinary, rows+1<<18).x
		cuttings := []cutting{r.raggedCutting(rows/8, 0, 16), {offsets: []int{0, 0, 3, rows - 1, rows, rows}}, equalCutting(8, rows/8), equalCutting(1000, rows/1000)}
		for _, length := range []int{100, 4096, 3 << 13} {
			cuttings = append(cuttings, equalCutting(length, rows/8/length))
		}
		for i, c := range cuttings {
			r.place = placement{fixed: true, shift: i % 2 * r.random.IntN(2)} // aligned pieces take wide loads
			r.checkSegments(o, x, c)
		}
	}
}

// testSegmentsOfRows folds rows in any order, onto seeds, and to partials.
func testSegmentsOfRows(r *rig) {
	r.mixing = false
	for _, o := range r.segmentOperators() {
		for _, width := range []int{1, 2 + r.random.IntN(4), 2100} {
			if width > 10 && (o.Kind != op.Sum || testing.Short()) {
				continue
			}
			c := r.raggedCutting(pick(700, 200)/(1+width/10), r.random.IntN(2), 9-width/300)
			r.checkSegmentsOfRows(o, c, width)
		}
	}
}

func (r *rig) checkSegmentsOfRows(o operator, c cutting, width int) {
	count, size := len(c.offsets)-1, o.ElemSize
	r.begin("%v, %d segments of %d rows of %d", o, count, c.rows(), width)
	f := device.SegmentFold{Segments: r.segmentsOf(c), Width: width}
	x, order := o.values(ordinary, c.rows()*width).x, equalCutting(1, c.rows()-1).offsets
	if r.coin() {
		order = r.random.Perm(c.rows())
		f.Order = r.uploadWords(order, 0)
	}
	hasEmpties := len(slices.Compact(slices.Clone(c.offsets))) <= count
	seeded := !hasEmpties && o.Kind != op.Mean && o.Kind != op.MeanIgnoreNaN
	seeds := o.values(wild, count*width).x

	var want, wantSeeded []byte
	for i := range count * width {
		var leaves []byte
		for _, row := range order[c.offsets[i/width]:c.offsets[i/width+1]] {
			leaves = append(leaves, x[(row*width+i%width)*size:][:size]...)
		}
		want = append(want, sure(reference.Reduce(o.Kind.String(), o.Type.String(), leaves))...)
		if seeded {
			wantSeeded = append(wantSeeded, sure(reference.ReduceOnto(o.Kind.String(), o.Type.String(), seeds[i*size:][:size], leaves))...)
		}
	}
	src, dst := r.upload(x, o.align()), r.blank(len(want), o.align())
	r.must(r.dev.FoldSegments(o.Op, dst.Span, src.Span, &f))
	r.expect("totals", dst, want, size)

	if seeded {
		dst = r.upload(seeds, o.align())
		onto := f
		onto.Seeds = dst.Span
		r.must(r.dev.FoldSegments(o.Op, dst.Span, src.Span, &onto))
		r.expect("totals on seeds", dst, wantSeeded, size)
	}
	if !hasEmpties && o.Order == op.Tree {
		dst, f.Partials = r.blank(count*width*o.PartialSize, min(o.PartialSize, 8)), true
		r.must(r.dev.FoldSegments(o.Op, dst.Span, src.Span, &f))
		partials, got := bytes.Clone(r.download(dst)), []byte(nil)
		for i := range count {
			got = append(got, o.finish(partials[i*width*o.PartialSize:][:width*o.PartialSize], c.offsets[i+1]-c.offsets[i])...)
		}
		r.equal("finished partials", got, want, size)
	}
}
