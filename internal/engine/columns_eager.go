package engine

import (
	"github.com/rankfold/rankfold/internal/arith/op"
	"github.com/rankfold/rankfold/internal/engine/exchange"
)

// In a small reduction across ranks, whole rows are the leaves of covers, which the exchange merges.

// allReduceRow gives all ranks the fold of one row from each. It has a short cut for the commonest
// call of all, a small row on the host, which saves a sixth of its time.
func (c *call) allReduceRow(o *op.Op, dst, src *Buffer) error {
	width := c.sig.Count
	isSmall := columnsShape{rowBytes: width * o.PartialSize}.isSmall(&c.team.topology)
	if !isSmall || width == 0 || dst.GPU != nil || src.GPU != nil || c.recorder != nil || o.Kind == op.ExactSum {
		return c.allReduceAnyRow(o, dst, src, 0)
	}
	s := workspaceOf[columnsSpace](c)
	s.covers.Reset(o, width, c.rank, false)
	o.Lift(s.covers.All.Begin(), src.Bytes())
	f, err := c.exchange(offer(true, false), &s.covers)
	if err != nil {
		return err
	}
	if f.Has(exchange.Deferred) { // another rank's row is on a GPU
		return c.allReduceAnyRow(o, dst, src, f)
	}
	return finishCover(o, &s.covers.All, dst.Bytes(), c.size, &s.partials)
}

// allReduceAnyRow is the long way. If the call has opened, f are the flags that it opened with.
func (c *call) allReduceAnyRow(o *op.Op, dst, src *Buffer, f exchange.Flags) error {
	var r columns
	if err := r.prepare(c, o, dst, src); err != nil {
		return err
	}
	if c.opened {
		return r.proceed(f)
	}
	return r.run()
}

// eagerInChunks has an exchange for as many columns at a time as one should carry.
func (r *columns) eagerInChunks() error {
	step := max(r.team.topology.eagerRow/r.op.PartialSize, 1)
	for chunk := range chunksIn(r.width, step) {
		part := extent{0, r.width}.chunk(chunk, step)
		if err := r.peers.Interrupted(); err != nil {
			return err
		}
		if err := r.loadCovers(part); err != nil {
			return err
		}
		if err := r.merge(&r.covers); err != nil {
			return err
		}
		if err := r.unloadCovers(part); err != nil {
			return err
		}
	}
	return nil
}

// loadCovers makes this rank's payload the cover of its rows, in some columns.
func (r *columns) loadCovers(part extent) error {
	r.covers.Reset(r.op, part.size, r.ownRows().at, r.prefix)
	if part.size == 0 {
		return nil
	}
	if r.rows != nil {
		return r.foldRows(&r.covers.All, part)
	}
	elems, err := r.staged.Read(r.dev, part.of(r.src, r.op.ElemSize))
	if err != nil {
		return err
	}
	r.op.Lift(r.covers.All.Begin(), elems)
	if r.prefix {
		r.cover.Set(&r.covers.All)
	}
	return nil
}

// unloadCovers writes the results that this rank wants of the columns just exchanged.
func (r *columns) unloadCovers(part extent) error {
	if r.hasFailed() { // part is all columns, since short partials of more would have been streamed
		return r.longWay()
	}
	lo, hi := max(part.at, r.wanted.at), min(part.end(), r.wanted.end())
	if lo >= hi {
		return nil
	}
	cover, count := &r.covers.All, r.leaves()
	if r.prefix {
		cover, count = &r.covers.Before, r.rank
	}
	if r.prefix && !r.isExclusive() {
		if cover.End() != r.rank {
			return exchange.ErrProtocol
		}
		cover.Append(&r.cover)
		count++
	}
	if cover.Empty() != (count == 0) {
		return exchange.ErrProtocol
	}
	dst := extent{lo - r.wanted.at, hi - lo}.of(r.dst, r.op.ElemSize)
	return r.results.Write(r.dev, dst, func(results []byte) {
		if count == 0 {
			r.op.Empty(results)
			return
		}
		total, size := cover.Total(r.partials.Sized(cover.Rule().Size)), r.op.PartialSize
		r.op.Finish(results, total[(lo-part.at)*size:(hi-part.at)*size], count)
	})
}
