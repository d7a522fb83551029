package devicetest

import (
	"bytes"
	"fmt"

	"github.com/rankfold/rankfold/internal/arith/op"
	"github.com/rankfold/rankfold/internal/arith/tree"
)

func newCover(o operator, width, at int) *tree.Cover {
	var c tree.Cover
	c.Reset(o.Rule(width), at)
	return &c
}

// fold adds an input to a cover, and returns the cover.
func (r *rig) fold(o operator, into *tree.Cover, in input) *tree.Cover {
	x, y := r.upload(in.x, o.align()), buffer{}
	if o.Form == op.Dot {
		y = r.upload(in.y, o.align())
	}
	end := into.End() + len(in.x)/o.ElemSize
	r.must(r.dev.Fold(o.Op, into, x.Span, y.Span))
	r.checkShape(into, end)
	if r.random.IntN(8) == 0 {
		r.expect("the source of a fold", x, in.x, o.ElemSize)
	}
	reuse(x, y)
	return into
}

func (r *rig) checkShape(c *tree.Cover, end int) {
	rule := c.Rule()
	if want := rule.Count(c.Start(), end) * rule.Size; c.End() != end || len(c.Totals()) != want {
		r.fail("the cover ends at %d with %d bytes, want %d with %d", c.End(), len(c.Totals()), end, want)
	}
}

// scan returns the prefixes of x, computed in place or not as chance has it.
func (r *rig) scan(o operator, before *tree.Cover, x []byte, exclusive bool) []byte {
	src := r.upload(x, o.align())
	dst, inPlace := src, r.coin()
	if !inPlace {
		dst = r.blank(len(x), o.align())
	}
	end, totals := before.End(), bytes.Clone(before.Totals())
	r.must(r.dev.Scan(o.Op, before, dst.Span, src.Span, exclusive))
	if before.End() != end || !bytes.Equal(before.Totals(), totals) {
		r.fail("Scan changed its cover")
	}
	if !inPlace {
		if r.random.IntN(8) == 0 {
			r.expect("the source of a scan", src, x, o.ElemSize)
		}
		reuse(src)
	}
	return r.download(dst)
}

// checkScan scans the leaves of x that follow before, up to hi.
func (r *rig) checkScan(o operator, before *tree.Cover, x, inclusive []byte, hi int) {
	lo, exclusive := before.End(), r.coin()
	got := r.scan(o, before, x[lo*o.ElemSize:hi*o.ElemSize], exclusive)
	what := fmt.Sprintf("the scan of [%d, %d), exclusive %v", lo, hi, exclusive)
	r.equal(what, got, o.prefixes(inclusive, lo, hi, exclusive), o.ElemSize)
}

func (o operator) finish(partials []byte, count int) []byte {
	results := make([]byte, len(partials)/o.PartialSize*o.ResultSize)
	o.Finish(results, partials, count)
	return results
}

// result finishes a cover that starts at 0.
func (o operator) result(c *tree.Cover) []byte {
	if c.Empty() {
		results := bytes.Repeat([]byte{filler}, c.Rule().Size/o.PartialSize*o.ResultSize)
		o.Empty(results)
		return results
	}
	return o.finish(c.Total(make([]byte, c.Rule().Size)), c.End())
}

// eachBlock calls f with the total of each block [lo, hi) of c, counted from c's start.
func eachBlock(c *tree.Cover, f func(total []byte, lo, hi int)) {
	totals, rule := c.Totals(), c.Rule()
	for at := c.Start(); at < c.End(); totals = totals[rule.Size:] {
		n := c.End() - at
		if !rule.Flat {
			n = tree.BlockLen(at, c.End())
		}
		f(totals[:rule.Size], at-c.Start(), at-c.Start()+n)
		at += n
	}
}

// checkCover compares every total of c with the reduction of its block of the input.
func (r *rig) checkCover(o operator, c *tree.Cover, in input) {
	if wide := o.Type.Accumulator(); wide != o.Type && o.Order == op.Tree {
		// Narrowing hides most wrong orders, so read a half's partials as float32's.
		in = input{pack(wide, floats(o.Type, in.x)...), pack(wide, floats(o.Type, in.y)...)}
		o = r.builtin(o.Kind, wide, o.Form, o.Order)
		if o.Form != op.Dot {
			in.y = nil
		}
	}
	eachBlock(c, func(total []byte, lo, hi int) {
		got, want := o.finish(total, hi-lo), o.reduce(in.slice(o, lo, hi), c.Start()+lo)
		if !bytes.Equal(got, want) {
			r.equal(fmt.Sprintf("the total of [%d, %d)", c.Start()+lo, c.Start()+hi), got, want, o.ResultSize)
		}
	})
}

// checkWhole folds and scans an input from leaf 0.
func (r *rig) checkWhole(o operator, in input) {
	r.checkLength(o, in, o.allPrefixes(in), len(in.x)/o.ElemSize)
}

// allPrefixes returns the inclusive prefixes of an input, or nil if o has none.
func (o operator) allPrefixes(in input) []byte {
	if !o.scans() {
		return nil
	}
	return o.prefix(in.x)
}

// checkLength folds and scans the first n leaves of an input. The prefixes of the whole
// input hold the answers for every length.
func (r *rig) checkLength(o operator, in input, inclusive []byte, n int) {
	head := in.slice(o, 0, n)
	got := o.result(r.fold(o, newCover(o, 1, 0), head))
	if o.scans() && n > 0 {
		r.equal("the fold", got, o.prefixes(inclusive, n-1, n, false), o.ResultSize)
	} else {
		r.equal("the fold", got, o.reduce(head, 0), o.ResultSize)
	}
	if o.scans() {
		r.checkScan(o, newCover(o, 1, 0), in.x, inclusive, n)
	}
}
