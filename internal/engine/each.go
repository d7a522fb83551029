package engine

import (
	"cmp"
	"context"

	"github.com/rankfold/rankfold/internal/device"
	"github.com/rankfold/rankfold/internal/fault"
	"github.com/rankfold/rankfold/internal/op"
	"github.com/rankfold/rankfold/internal/tuning"
	"github.com/rankfold/rankfold/internal/view"
)

// A columns is a reduction across ranks. Picture a table with a row from each rank, or
// for AllReduceRows any number of them: each column is folded by the tree over its rows.
// It takes one of three ways:
//
//	riding     small: whole rows are the leaves of covers, which the exchange merges
//	segmented  large: each rank folds a segment of the columns; see segments.go
//	pooled     GPU buffers of one host: the leaders fold all of it in place
type columns struct {
	*call
	op       *op.Op
	dev      device.Device
	dst, src device.Span
	gpu      device.GPU // that they are on, if the call may be pooled
	width    int        // columns
	wanted   extent     // the columns whose results dst holds
	bounds   []int      // ReduceScatter: where each rank's columns start, if not evenly
	rows     []int      // AllReduceRows: where each rank's rows start
}

// AllReduceValue replaces value, one element, with the fold of all ranks' values.
func (t *Team) AllReduceValue(ctx context.Context, o Operator, value []byte, options Options) error {
	resolved, invalid := o.resolve(op.Plain, op.Tree, options, false)
	return t.run(ctx, o.signature(callAllReduceValue, 1, options), invalid, func(c *call) error {
		// By way of scratch, so that value need not be on the heap.
		var b Buffer
		b.Span = device.HostSpan(c.scratch(scratchValue, len(value)))
		copy(b.Bytes(), value)
		err := c.foldColumns(resolved, &b, &b, extent{0, 1}, nil)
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

// rowsOf returns the leaves that a rank gives.
func (r *columns) rowsOf(rank int) extent {
	if r.rows == nil {
		return extent{rank, 1}
	}
	return extent{r.rows[rank], r.rows[rank+1] - r.rows[rank]}
}

func (r *columns) leaves() int { return r.rowsOf(r.size - 1).end() }

func (r *columns) isPrefix() bool { return r.sig.kind == callPrefixReduceEach }

func (c *call) foldColumns(o *op.Op, dst, src *Buffer, wanted extent, rows []int) (err error) {
	var r columns // filled in place: a literal would be built aside and copied
	r.call, r.op, r.width, r.wanted, r.rows = c, o, c.sig.count, wanted, rows
	r.dst, r.src, r.gpu = dst.Span, src.Span, c.poolOn(dst, src)
	if r.dev, err = r.deviceFor(dst.GPU, src.GPU); err != nil {
		return err
	}
	if r.tracer != nil {
		r.traceColumns()
	}
	small := r.width*r.op.PartialSize <= r.rideLimit
	var f flags
	switch {
	case r.gpu != nil && r.op.Kind != op.Func && 0 < r.leaves() && r.leaves() <= max(r.size, tuning.PooledRows):
		f = flagVoid
	case !small:
		f = flagVoid | flagHost
	default:
		f = flagHost
		if err := r.loadRows(extent{0, r.width}); err != nil {
			return err
		}
	}
	if r.sig.kind == callReduceScatter && (r.wanted != r.segment(r.rank) || r.checkScatterOverlap() != nil) {
		f |= flagUneven
	}
	if f, err = r.exchange(f, &r.covers); err != nil {
		return err
	}
	if r.sig.kind == callReduceScatter {
		return r.scatter(f, small)
	}
	return r.proceed(f, small)
}

// proceed goes on from an exchange that ended with the flags f.
func (r *columns) proceed(f flags, small bool) error {
	if f&flagVoid == 0 {
		return r.unloadRows(extent{0, r.width})
	}
	if f&flagHost == 0 {
		if pooled, err := r.pooled(); err != nil || pooled {
			return err
		}
	}
	if step := r.segmentStep(); !small && step > 0 {
		return r.segmented(step)
	}
	step := max(r.rideLimit/r.op.PartialSize, 1)
	for chunk := range chunksIn(r.width, step) {
		part := extent{0, r.width}.chunk(chunk, step)
		if err := r.interrupted(); err != nil {
			return err
		}
		if err := r.loadRows(part); err != nil {
			return err
		}
		if _, err := r.exchange(0, &r.covers); err != nil {
			return err
		}
		if err := r.unloadRows(part); err != nil {
			return err
		}
	}
	return nil
}

// loadRows makes this rank's load the cover of its rows, in some columns.
func (r *columns) loadRows(part extent) error {
	r.covers.reset(r.op.Rule(part.size), r.rowsOf(r.rank).at, r.isPrefix())
	if part.size == 0 {
		return nil
	}
	if r.rows != nil {
		return r.foldRows(&r.covers.all, part)
	}
	elems, err := r.onHost(r.dev, part.of(r.src, r.op.ElemSize), scratchStaged)
	if err != nil {
		return err
	}
	r.op.Lift(r.covers.all.Begin(), elems)
	if r.isPrefix() {
		r.local.Set(&r.covers.all)
	}
	return nil
}

// unloadRows writes the results that this rank wants of the columns just exchanged.
func (r *columns) unloadRows(part extent) error {
	lo, hi := max(part.at, r.wanted.at), min(part.end(), r.wanted.end())
	if lo >= hi {
		return nil
	}
	cover, count := &r.covers.all, r.leaves()
	if r.isPrefix() {
		cover, count = &r.covers.before, r.rank
		if r.sig.options&Exclusive == 0 {
			if cover.End() != r.rank {
				return errProtocol
			}
			cover.Append(&r.local)
			count++
		}
	}
	if cover.Empty() != (count == 0) {
		return errProtocol
	}
	dst := extent{lo - r.wanted.at, hi - lo}.of(r.dst, r.op.ElemSize)
	return r.writeVia(r.dev, dst, scratchResults, func(results []byte) {
		if count == 0 {
			r.op.Empty(results)
			return
		}
		total, size := cover.Total(r.scratch(scratchPartials, cover.Rule().Size)), r.op.PartialSize
		r.op.Finish(results, total[(lo-part.at)*size:(hi-part.at)*size], count)
	})
}
