package engine

import (
	"context"

	"github.com/rankfold/rankfold/internal/arith/op"
	"github.com/rankfold/rankfold/internal/device"
	"github.com/rankfold/rankfold/internal/engine/signature"
	"github.com/rankfold/rankfold/internal/fault"
)

// The reductions across ranks. Each checks its arguments, and says how it differs from AllReduceEach.

// AllReduceValue replaces value, one element, with the fold of all ranks' values.
func (t *Team) AllReduceValue(ctx context.Context, o Operator, value []byte, options signature.Options) error {
	resolved, invalid := o.resolve(signature.AllReduceValue, op.Plain, op.Tree, options)
	return t.run(ctx, o.signature(signature.AllReduceValue, 1, options), invalid, func(c *call) error {
		// By way of scratch, so that value need not be on the heap.
		var b Buffer
		b.Span = device.HostSpan(workspaceOf[columnsSpace](c).value.Sized(len(value)))
		copy(b.Bytes(), value)
		err := c.allReduceRow(resolved, &b, &b)
		copy(value, b.Bytes())
		return err
	})
}

// AllReduceEach gives every rank the fold of each column.
func (t *Team) AllReduceEach(ctx context.Context, o Operator, dst, src *Buffer, options signature.Options) error {
	resolved, invalid := o.resolve(signature.AllReduceEach, op.Plain, op.Tree, options)
	if invalid == nil {
		invalid = checkAlike(dst, src, o.Size)
	}
	return t.run(ctx, o.signature(signature.AllReduceEach, o.count(src), options), invalid, func(c *call) error {
		return c.allReduceRow(resolved, dst, src)
	})
}

// PrefixReduceEach gives each rank the fold of each column up to its row.
func (t *Team) PrefixReduceEach(ctx context.Context, o Operator, dst, src *Buffer, options signature.Options) error {
	resolved, invalid := o.resolve(signature.PrefixReduceEach, op.Plain, op.Tree, options)
	invalid = firstError(invalid, checkAlike(dst, src, o.Size))
	return t.run(ctx, o.signature(signature.PrefixReduceEach, o.count(src), options), invalid, func(c *call) error {
		r := columns{prefix: true}
		if err := r.prepare(c, resolved, dst, src); err != nil {
			return err
		}
		return r.run()
	})
}

// ReduceEach gives root the fold of each column. The others' dst is ignored.
func (t *Team) ReduceEach(ctx context.Context, o Operator, dst, src *Buffer, root int, options signature.Options) error {
	sig := o.signature(signature.ReduceEach, o.count(src), options)
	sig.Root = root
	resolved, invalid := o.resolve(signature.ReduceEach, op.Plain, op.Tree, options)
	if rank, _ := t.rankAndSize(); rank == root {
		invalid = firstError(invalid, checkAlike(dst, src, o.Size))
	} else {
		dst = new(Buffer)
		invalid = firstError(invalid, src.Err, t.checkRank("the root", root))
	}
	return t.run(ctx, sig, invalid, func(c *call) error {
		var r columns
		if err := r.prepare(c, resolved, dst, src); err != nil {
			return err
		}
		r.receiver, r.wanted.size = root, o.count(dst)
		return r.run()
	})
}

// AllReduceRows gives every rank the fold of each column over all ranks' rows.
func (t *Team) AllReduceRows(ctx context.Context, o Operator, dst, rows *Buffer, options signature.Options) error {
	resolved, invalid := o.resolve(signature.AllReduceRows, op.Plain, op.Tree, options)
	width, count := o.count(dst), 0
	if width > 0 {
		count = rows.Size() / dst.Size()
	}
	switch {
	case count*dst.Size() != rows.Size():
		invalid = fault.Invalid("rows has %d elements, which is not a multiple of the %d of dst", o.count(rows), width)
	case dst.Overlaps(rows.Span) && (dst.Addr() < rows.Addr() || (dst.Addr()-rows.Addr())%uint64(dst.Size()) != 0):
		invalid = errOverlap
	}
	return t.run(ctx, o.signature(signature.AllReduceRows, width, options), firstError(dst.Err, rows.Err, invalid), func(c *call) error {
		counts, err := c.gatherCounts(count)
		if err != nil {
			return err
		}
		var r columns
		if err := r.prepare(c, resolved, dst, rows); err != nil {
			return err
		}
		r.rows, r.stride = r.offsets.lay(counts), width
		if r.leaves() == 0 && width > 0 && o.user != nil {
			return unanimous{errEmptyFunc}
		}
		return r.run()
	})
}
