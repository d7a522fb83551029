package engine

import (
	"cmp"
	"context"

	"github.com/rankfold/rankfold/internal/arith/op"
	"github.com/rankfold/rankfold/internal/device"
	"github.com/rankfold/rankfold/internal/fault"
	"github.com/rankfold/rankfold/internal/memory/view"
)

// The reductions across ranks. Each checks its arguments, and leaves the rest to columns.go.

// AllReduceValue replaces value, one element, with the fold of all ranks' values.
func (t *Team) AllReduceValue(ctx context.Context, o Operator, value []byte, options Options) error {
	resolved, invalid := o.resolve(op.Plain, op.Tree, options, false)
	return t.run(ctx, o.signature(callAllReduceValue, 1, options), invalid, func(c *call) error {
		// By way of scratch, so that value need not be on the heap.
		var b Buffer
		b.Span = device.HostSpan(c.scratch(scratchValue, len(value)))
		copy(b.Bytes(), value)
		err := c.allReduceRow(resolved, &b, &b)
		copy(value, b.Bytes())
		return err
	})
}

// AllReduceEach gives every rank the fold of each column.
func (t *Team) AllReduceEach(ctx context.Context, o Operator, dst, src *Buffer, options Options) error {
	return t.each(ctx, o, o.signature(callAllReduceEach, src.Size()/o.Size, options), dst, src, true)
}

// PrefixReduceEach gives each rank the fold of each column up to its row.
func (t *Team) PrefixReduceEach(ctx context.Context, o Operator, dst, src *Buffer, options Options) error {
	return t.each(ctx, o, o.signature(callPrefixReduceEach, src.Size()/o.Size, options), dst, src, true)
}

// ReduceEach gives root the fold of each column. The others' dst is ignored.
func (t *Team) ReduceEach(ctx context.Context, o Operator, dst, src *Buffer, root int, options Options) error {
	sig, isRoot := o.signature(callReduceEach, src.Size()/o.Size, options), t != nil && t.rank == root
	sig.root = root
	if !isRoot {
		dst = new(Buffer)
	}
	src.Err = cmp.Or(src.Err, t.checkRank("the root", root))
	return t.each(ctx, o, sig, dst, src, isRoot)
}

func (t *Team) each(ctx context.Context, o Operator, sig *signature, dst, src *Buffer, receives bool) error {
	resolved, invalid := o.resolve(op.Plain, op.Tree, sig.options, sig.kind == callPrefixReduceEach)
	var wanted extent
	switch {
	case invalid != nil, dst.Err != nil, src.Err != nil:
		invalid = cmp.Or(invalid, dst.Err, src.Err)
	case receives && dst.Size() != src.Size():
		invalid = checkLen("dst", dst, src.Size(), o.Size)
	case receives:
		wanted.size, invalid = sig.count, checkApart(dst.Span, src.Span, 0)
	}
	return t.run(ctx, sig, invalid, func(c *call) error {
		if sig.kind == callAllReduceEach {
			return c.allReduceRow(resolved, dst, src)
		}
		return c.foldColumns(resolved, dst, src, wanted, nil)
	})
}

// AllReduceRows gives every rank the fold of each column over all ranks' rows.
func (t *Team) AllReduceRows(ctx context.Context, o Operator, dst, rows *Buffer, options Options) error {
	resolved, invalid := o.resolve(op.Plain, op.Tree, options, false)
	width, count := dst.Size()/o.Size, 0
	if width > 0 {
		count = rows.Size() / dst.Size()
	}
	switch {
	case count*dst.Size() != rows.Size():
		invalid = fault.Invalid("rows has %d elements, which is not a multiple of the %d of dst", rows.Size()/o.Size, width)
	case dst.Overlaps(rows.Span) && (dst.Addr() < rows.Addr() || (dst.Addr()-rows.Addr())%uint64(dst.Size()) != 0):
		invalid = errOverlap
	}
	return t.run(ctx, o.signature(callAllReduceRows, width, options), cmp.Or(dst.Err, rows.Err, invalid), func(c *call) error {
		counts, err := c.gatherCounts(count)
		if err != nil {
			return err
		}
		starts := c.starts(counts)
		if starts[c.size] == 0 && width > 0 && o.user != nil {
			return unanimous{errEmptyFunc}
		}
		return c.foldColumns(resolved, dst, rows, extent{0, width}, starts)
	})
}

// starts returns where each count starts, and then their sum.
func (c *call) starts(counts []int) []int {
	starts := view.As[int](c.scratch(scratchStarts, 8*(len(counts)+1)))
	starts[0] = 0
	for i, count := range counts {
		starts[i+1] = starts[i] + count
	}
	return starts
}
