package devicetest

import (
	"bytes"
	"errors"
	"fmt"
	"slices"

	"github.com/rankfold/rankfold/internal/arith/op"
	"github.com/rankfold/rankfold/internal/arith/tree"
	"github.com/rankfold/rankfold/internal/device"
)

// columns returns the reduction of each column of rows.
func (o operator) columns(rows [][]byte) []byte {
	return remember(o, fmt.Sprint("columns of ", len(rows)), input{x: slices.Concat(rows...)}, func() []byte {
		var results []byte
		for at := 0; at < len(rows[0]); at += o.ElemSize {
			column := make([]byte, 0, len(rows)*o.ElemSize)
			for _, row := range rows {
				column = append(column, row[at:at+o.ElemSize]...)
			}
			results = append(results, o.reduce(input{x: column}, 0)...)
		}
		return results
	})
}

// A shape is that of a table of elements.
type shape struct{ count, width int }

func (o operator) table(f flavour, s shape) [][]byte {
	x, size := o.values(f, s.count*s.width).x, s.width*o.ElemSize
	rows := make([][]byte, s.count)
	for i := range rows {
		rows[i] = x[i*size:][:size]
	}
	return rows
}

// eachTable calls f with tables of the small shapes for every plain operator, and of
// the large ones for a few.
func (r *rig) eachTable(small, large []shape, f func(o operator, rows [][]byte)) {
	for i, o := range r.operators() {
		if o.Form != op.Plain {
			continue
		}
		shapes := small
		if o.Kind == op.Func || o.Kind == op.Sum && slices.Contains([]op.Type{op.Uint8, op.BFloat16, op.Float32}, o.Type) {
			shapes = slices.Concat(small, large)
		}
		for j, s := range shapes {
			flavour := ordinary
			if all := o.flavours(); s.count < 8 {
				flavour = all[(i+j)%len(all)]
			}
			r.begin("%s, %d rows of %d %s values", o, s.count, s.width, flavour)
			f(o, o.table(flavour, s))
		}
	}
}

func testRows(r *rig) {
	small := []shape{{1, 5}, {2, 67}, {7, 33}, {13, 1}, {70, 3}, {19, 16}}
	large := pick([]shape{{20_001, 1}, {9001, 7}, {300, 257}, {5, 40_003}}, []shape{{3001, 3}, {5, 2051}})
	r.eachTable(small, large, func(o operator, rows [][]byte) {
		width, cut := len(rows[0])/o.ElemSize, r.random.IntN(len(rows)+1)
		all := newCover(o, width, 0)
		r.foldRows(o, all, rows[:cut])
		if o.Order == op.Sequential || r.coin() {
			r.foldRows(o, all, rows[cut:])
		} else {
			all.Append(r.foldRows(o, newCover(o, width, cut), rows[cut:]))
		}
		r.equal(fmt.Sprint("the columns, cut at row ", cut), o.result(all), o.columns(rows), o.ResultSize)

		if len(rows)*width < 1000 {
			far := r.foldRows(o, newCover(o, width, 1<<32-5), rows)
			eachBlock(far, func(total []byte, lo, hi int) {
				r.equal("the columns of a block near leaf 2^32", o.finish(total, hi-lo), o.columns(rows[lo:hi]), o.ResultSize)
			})
		}
	})
}

// foldRows lays rows out with or without gaps, and with nothing after the last one.
func (r *rig) foldRows(o operator, into *tree.Cover, rows [][]byte) *tree.Cover {
	gap := bytes.Repeat([]byte{filler}, r.random.IntN(2)*r.random.IntN(6)*o.ElemSize)
	stride := into.Rule().Size/o.PartialSize*o.ElemSize + len(gap)
	src, end := r.upload(bytes.Join(rows, gap), o.align()), into.End()+len(rows)
	r.must(r.dev.FoldRows(o.Op, into, src.Span, len(rows), stride))
	r.checkShape(into, end)
	reuse(src)
	return into
}

func testTotalRows(r *rig) {
	r.mixing = false
	small := []shape{{1, 5}, {2, 67}, {4, 300}, {64, 19}}
	large := pick([]shape{{device.MostTotalRows, 1}, {1024, 70}, {8, 70_001}}, []shape{{1024, 3}})
	r.eachTable(small, large, func(o operator, rows [][]byte) {
		if o.Kind == op.Func || o.Kind == op.ExactSum {
			return
		}
		dst := r.blank(len(rows[0])/o.ElemSize*o.PartialSize, min(o.PartialSize, 16))
		r.must(r.dev.TotalRows(o.Op, dst.Span, r.upload(slices.Concat(rows...), o.align()).Span))
		r.equal("the finished partials", o.finish(r.download(dst), len(rows)), o.columns(rows), o.ResultSize)
	})

	sum := r.builtin(op.Sum, op.Uint32, op.Plain, op.Tree)
	for _, sizes := range [][2]int{{0, 0}, {0, 8}, {8, 0}, {6, 12}, {8, 12}, {8, 24}, {4, 8 * device.MostTotalRows}} {
		r.begin("a total of %d bytes, of rows of %d in all", sizes[0], sizes[1])
		if err := r.dev.TotalRows(sum.Op, r.blank(sizes[0], 4).Span, r.blank(sizes[1], 4).Span); !errors.Is(err, device.ErrSizes) {
			r.fail("TotalRows returns %v", err)
		}
	}
}

func testCombine(r *rig) {
	small := []shape{{1, 35}, {2, 0}, {2, 131}, {3, 1}, {4, 64}, {7, 19}, {9, 17}, {37, 3}}
	large := pick([]shape{{2, 70_001}, {5, 16_385}, {8, 1025}, {16, 300}, {130, 9}}, []shape{{3, 2051}, {70, 9}})
	r.eachTable(small, large, func(o operator, rows [][]byte) {
		r.checkCombine(o, rows)
		if o.scans() {
			r.checkCombinePrefixes(o, rows, r.coin())
		}
	})
}

// uploadAll puts rows all where the device likes them best, or each where chance does.
func (r *rig) uploadAll(o operator, rows [][]byte) []buffer {
	r.mixing = r.random.IntN(4) == 0
	r.place.fixed = r.random.IntN(4) == 0
	buffers := make([]buffer, len(rows))
	for i, row := range rows {
		buffers[i] = r.upload(row, o.align())
	}
	return buffers
}

func spans(buffers ...buffer) []device.Span {
	all := make([]device.Span, len(buffers))
	for i, b := range buffers {
		all[i] = b.Span
	}
	return all
}

func (r *rig) checkCombine(o operator, rows [][]byte) {
	srcs := r.uploadAll(o, rows)
	var dsts, onlyRead []buffer
	odds := r.random.IntN(3) // that a source is a destination too: never, sometimes, always
	for _, src := range srcs {
		if r.random.IntN(2) < odds {
			dsts = append(dsts, src)
		} else {
			onlyRead = append(onlyRead, src)
		}
	}
	for len(dsts) == 0 || r.random.IntN(3) == 0 {
		dsts = append(dsts, r.blank(len(rows[0]), o.align()))
	}
	r.must(r.dev.Combine(o.Op, spans(dsts...), spans(srcs...)))
	reuse(onlyRead...)
	want := o.columns(rows)
	for _, dst := range dsts {
		r.expect("Combine", dst, want, o.ElemSize)
	}
}

func (r *rig) checkCombinePrefixes(o operator, rows [][]byte, exclusive bool) {
	srcs := r.uploadAll(o, rows)
	dsts := slices.Clone(srcs)
	var onlyRead []buffer
	odds := r.random.IntN(3)
	for i, src := range srcs {
		if r.random.IntN(2) < odds {
			dsts[i], onlyRead = r.blank(src.Size(), o.align()), append(onlyRead, src)
		}
	}
	r.must(r.dev.CombinePrefixes(o.Op, spans(dsts...), spans(srcs...), exclusive))
	reuse(onlyRead...)
	for i, dst := range dsts {
		want := bytes.Repeat(o.reduce(input{}, 0), dst.Size()/o.ElemSize)
		if !exclusive {
			want = o.columns(rows[:i+1])
		} else if i > 0 {
			want = o.columns(rows[:i])
		}
		r.expect(fmt.Sprintf("CombinePrefixes %d, exclusive %v", i, exclusive), dst, want, o.ElemSize)
	}
}
