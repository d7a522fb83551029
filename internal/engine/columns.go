package engine

import (
	"github.com/rankfold/rankfold/internal/arith/op"
	"github.com/rankfold/rankfold/internal/device"
	"github.com/rankfold/rankfold/internal/tuning"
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

// rowsOf returns the leaves that a rank gives.
func (r *columns) rowsOf(rank int) extent {
	if r.rows == nil {
		return extent{rank, 1}
	}
	return extent{r.rows[rank], r.rows[rank+1] - r.rows[rank]}
}

func (r *columns) leaves() int { return r.rowsOf(r.size - 1).end() }

func (r *columns) isPrefix() bool { return r.sig.kind == callPrefixReduceEach }

// allReduceRow is foldColumns of one row from each rank, with a short cut for the commonest call
// of all: a small row on the host. That saves a sixth of its time.
func (c *call) allReduceRow(o *op.Op, dst, src *Buffer) error {
	whole := extent{0, c.sig.count}
	if dst.GPU != nil || src.GPU != nil || c.tracer != nil || whole.size == 0 || whole.size*o.PartialSize > c.rideLimit {
		return c.foldColumns(o, dst, src, whole, nil)
	}
	c.covers.reset(o.Rule(whole.size), c.rank, false)
	o.Lift(c.covers.all.Begin(), src.Bytes())
	f, err := c.exchange(flagHost, &c.covers)
	switch {
	case err != nil:
		return err
	case f&flagVoid != 0: // another rank's row is on a GPU
		r := columns{call: c, op: o, dev: c.host, dst: dst.Span, src: src.Span, width: whole.size, wanted: whole}
		return r.proceed(f, true)
	}
	return c.finishCover(o, &c.covers.all, dst.Bytes(), c.size)
}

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
	case r.gpu != nil && r.op.Kind != op.Func && 0 < r.leaves() && r.leaves() <= max(r.size, tuning.GPUSharedRows):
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
