package engine

import (
	"cmp"

	"github.com/rankfold/rankfold/internal/arith/tree"
	"github.com/rankfold/rankfold/internal/device"
	"github.com/rankfold/rankfold/internal/memory/layout"
)

// In a large reduction across ranks, each rank owns a segment of the columns. Chunk by
// chunk, all send it their rows' part of that segment, it folds them straight out of the
// frames, and it writes the results straight into the frames that go back. A rank sends
// (ranks-1)/ranks of a row each way. With several rows, it sends their cover instead.

// segment returns the columns that a rank owns.
func (r *columns) segment(rank int) extent {
	if r.bounds != nil {
		return extent{r.bounds[rank], r.bounds[rank+1] - r.bounds[rank]}
	}
	at := layout.EvenStart(r.width, r.size, rank)
	return extent{at, layout.EvenStart(r.width, r.size, rank+1) - at}
}

// receives reports whether a rank gets the results of other ranks' segments.
func (r *columns) receives(rank int) bool {
	return r.sig.kind != callReduceScatter && (r.sig.kind != callReduceEach || rank == r.sig.root)
}

// columnSize returns the bytes that a rank sends for one column.
func (r *columns) columnSize(rank int) int {
	if r.rows == nil {
		return r.op.ElemSize
	}
	return r.op.Rule(1).Count(r.rows[rank], r.rows[rank+1]) * r.op.PartialSize
}

// segmentStep returns the columns in a chunk, or 0 if not even one fits a frame.
func (r *columns) segmentStep() int {
	widest := r.op.ElemSize
	for rank := 0; r.rows != nil && rank < r.size; rank++ {
		widest = max(widest, r.columnSize(rank))
	}
	// Partials can be far larger than elements, and a device may hold a chunk of them.
	return r.frame / max(widest, r.op.PartialSize/8)
}

func (r *columns) segmented(step int) error {
	chunks := 0
	for rank := range r.size {
		chunks = max(chunks, chunksIn(r.segment(rank).size, step))
	}
	return r.pipeline(r.dev, chunks, func(chunk int) error {
		return r.eachPeer(func(peer int) error { return r.contribute(peer, r.segment(peer).chunk(chunk, step)) })
	}, func(chunk int) error {
		return r.foldSegment(r.segment(r.rank).chunk(chunk, step))
	}, func(chunk int) error {
		if !r.receives(r.rank) {
			return nil
		}
		return r.eachPeer(func(peer int) error {
			return r.receive(r.dev, peer, r.segment(peer).chunk(chunk, step).of(r.dst, r.op.ElemSize))
		})
	})
}

func (r *columns) contribute(owner int, part extent) error {
	if part.size == 0 {
		return nil
	}
	if r.rows == nil {
		return r.send(r.dev, owner, part.of(r.src, r.op.ElemSize))
	}
	r.local.Reset(r.op.Rule(part.size), r.rows[r.rank])
	if err := r.foldRows(&r.local, part); err != nil {
		return err
	}
	return r.send(r.host, owner, device.HostSpan(r.local.Totals()))
}

// foldRows adds this rank's rows, in some columns, to a cover.
func (r *columns) foldRows(into *tree.Cover, part extent) error {
	count, stride := r.rowsOf(r.rank).size, r.width*r.op.ElemSize
	if count == 0 {
		return nil
	}
	rows := r.src.Slice(part.at*r.op.ElemSize, (count-1)*stride+part.end()*r.op.ElemSize)
	return r.dev.FoldRows(r.op, into, rows, count, stride)
}

// foldSegment folds one chunk of this rank's segment, and sends the results.
func (r *columns) foldSegment(part extent) error {
	if part.size == 0 {
		return nil
	}
	size := r.op.ElemSize
	r.srcs, r.dsts = r.srcs[:0], r.dsts[:0]
	for rank := range r.size {
		var src device.Span
		switch n := part.size * r.columnSize(rank); {
		case rank == r.rank && r.rows == nil:
			src = part.of(r.src, size)
		case rank != r.rank && n > 0:
			frame, err := r.expect(rank, n)
			if err != nil {
				return err
			}
			src = device.HostSpan(frame)
		}
		r.srcs = append(r.srcs, src)
	}
	for rank := range r.size {
		if rank == r.rank && r.wanted.size > 0 {
			r.dsts = append(r.dsts, extent{part.at - r.wanted.at, part.size}.of(r.dst, size))
		} else if rank != r.rank && r.receives(rank) {
			frame, err := r.reserve(rank, part.size*size)
			if err != nil {
				return err
			}
			r.dsts = append(r.dsts, device.HostSpan(frame))
		}
	}
	var err error
	if r.rows == nil {
		err = r.combine()
	} else {
		err = r.mergeCovers(part)
	}
	if err = cmp.Or(err, r.dev.Wait()); err != nil {
		return err
	}
	return r.eachPeer(func(peer int) error {
		if r.receives(peer) {
			r.lanes[peer].Commit()
		}
		if r.srcs[peer].Size() > 0 {
			r.lanes[peer].Release()
		}
		return nil
	})
}

func (r *columns) combine() error {
	if r.isPrefix() {
		return r.dev.CombinePrefixes(r.op, r.dsts, r.srcs, r.sig.options&Exclusive != 0)
	}
	return r.dev.Combine(r.op, r.dsts, r.srcs)
}

// mergeCovers is combine where the peers have sent covers of their rows.
func (r *columns) mergeCovers(part extent) error {
	r.local.Reset(r.op.Rule(part.size), 0)
	for rank, src := range r.srcs {
		if rank != r.rank {
			r.local.Extend(r.rows[rank], r.rows[rank+1], src.Bytes())
		} else if err := r.foldRows(&r.local, part); err != nil {
			return err
		}
	}
	results := r.scratch(scratchResults, part.size*r.op.ElemSize)
	err := r.finishCover(r.op, &r.local, results, r.leaves())
	for i := 0; err == nil && i < len(r.dsts); i++ {
		err = r.dev.Copy(r.dsts[i], device.HostSpan(results))
	}
	return err
}

// pooled has each leader fold its share of the columns, straight between the buffers.
func (r *columns) pooled() (bool, error) {
	p, err := r.joinPool(r.gpu, r.dst, r.src, 0, nil)
	switch {
	case p == nil:
		return false, err
	case !p.leads():
	case r.sig.kind != callReduceScatter:
		err = r.combinePooled(p, p.share(r.width), p.firsts, 0)
	default:
		for rank := 0; err == nil && rank < r.size; rank++ {
			if part := r.segment(rank); p.leaderOf[rank] == p.leader {
				err = r.combinePooled(p, part, p.firsts[rank:rank+1], part.at)
			}
		}
	}
	if err != nil {
		return true, err
	}
	return true, r.leavePool(r.dev)
}

// combinePooled folds some columns into those dsts that are not empty, which start at column origin.
func (r *columns) combinePooled(p *pool, part extent, dsts []device.Span, origin int) error {
	if part.size == 0 {
		return nil
	}
	size := r.op.ElemSize
	r.srcs, r.dsts = r.srcs[:0], r.dsts[:0]
	for rank, rows := range p.seconds {
		if rows.Size() != r.rowsOf(rank).size*r.width*size {
			return errProtocol
		}
		for row := range r.rowsOf(rank).size {
			r.srcs = append(r.srcs, extent{row*r.width + part.at, part.size}.of(rows, size))
		}
	}
	for _, dst := range dsts {
		if dst.Size() >= (part.end()-origin)*size {
			r.dsts = append(r.dsts, extent{part.at - origin, part.size}.of(dst, size))
		}
	}
	if r.isPrefix() && len(r.dsts) != len(r.srcs) {
		return errProtocol
	}
	return r.combine()
}
