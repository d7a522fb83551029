package devicetest

import (
	"bytes"
	"errors"
	"math"

	"github.com/rankfold/rankfold/internal/arith/op"
	"github.com/rankfold/rankfold/internal/device"
)

// testWrongSizes expects each call to be refused before it changes a span or a cover.
func testWrongSizes(r *rig) {
	sum, dot := r.builtin(op.Sum, op.Float32, op.Plain, op.Tree), r.builtin(op.Sum, op.Float32, op.Dot, op.Tree)
	list := func(spans ...device.Span) []device.Span { return spans }
	for route := range r.routes() {
		r.begin("wrong sizes on route %d", route)
		r.place = placement{fixed: true, onHost: route&1 != 0}
		x := r.upload(noise(64), 4).Span
		r.place = placement{fixed: true, onHost: route&2 != 0}
		out := r.blank(64, 4)
		dst, short, empty, cover := out.Span, x.Slice(0, 32), x.Slice(0, 0), newCover(sum, 1, 0)
		for name, err := range map[string]error{
			"Copy from a short span":        r.dev.Copy(dst, short),
			"Copy from an empty span":       r.dev.Copy(dst, empty),
			"Copy to a short span":          r.dev.Copy(dst.Slice(0, 32), x),
			"Fold of part of an element":    r.dev.Fold(sum.Op, cover, x.Slice(0, 6), device.Span{}),
			"Dot with a short y":            r.dev.Fold(dot.Op, cover, dst, short),
			"Dot with an empty x":           r.dev.Fold(dot.Op, cover, empty, dst),
			"FoldRows past the end":         r.dev.FoldRows(sum.Op, cover, x, 9, 8),
			"Scan to a short span":          r.dev.Scan(sum.Op, cover, dst.Slice(0, 32), x, false),
			"Scan of an empty span":         r.dev.Scan(sum.Op, cover, dst, empty, false),
			"Combine of nothing":            r.dev.Combine(sum.Op, list(dst), nil),
			"Combine of a short span":       r.dev.Combine(sum.Op, list(dst), list(x, short)),
			"Combine to an empty span":      r.dev.Combine(sum.Op, list(empty, dst), list(x, x)),
			"CombinePrefixes of unequals":   r.dev.CombinePrefixes(sum.Op, list(dst, short), list(x, x), false),
			"CombinePrefixes to too few":    r.dev.CombinePrefixes(sum.Op, list(dst), list(x, x), false),
			"CopyBlocks past the end":       r.dev.CopyBlocks(dst, 61, x, 4, 4, 2),
			"CopyBlocks from past the end":  r.dev.CopyBlocks(dst, 4, x, 61, 4, 2),
			"CopyBlocks of one long block":  r.dev.CopyBlocks(dst, 65, x, 65, 65, 1),
			"CopyBlocks that overlap":       r.dev.CopyBlocks(dst, 3, x, 4, 4, 2),
			"CopyBlocks backwards":          r.dev.CopyBlocks(dst, 4, x, -4, 4, 2),
			"CopyBlocks of a negative size": r.dev.CopyBlocks(dst, 4, x, 4, -4, 2),
			"CopyBlocks whose end wraps":    r.dev.CopyBlocks(dst, 8, x, 8, 4, math.MaxInt/4+2),
		} {
			if !errors.Is(err, device.ErrSizes) {
				r.fail("%s returns %v", name, err)
			}
		}
		r.checkShape(cover, 0)
		r.expect("the destination", out, bytes.Repeat([]byte{filler}, 64), 1)
	}
}
