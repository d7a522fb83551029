package engine

import (
	"github.com/rankfold/rankfold/internal/device"
	"github.com/rankfold/rankfold/internal/engine/exchange"
	"github.com/rankfold/rankfold/internal/engine/gpushare"
)

// gpuShared has each leader fold its share of the columns, straight between the ranks' buffers.
// It reports whether the ranks could share.
func (r *columns) gpuShared() (bool, error) {
	defer r.forget()
	g, err := r.sharer.Share(r.gpu, r.dst, r.src, 0, nil)
	if g == nil {
		return false, err
	}
	if g.Leads() {
		if err := r.lead(g); err != nil {
			return true, err
		}
	}
	return true, r.sharer.Finish(r.dev)
}

func (r *columns) lead(g *gpushare.Group) error {
	if r.receiver != owners {
		const grain = 64 // keeps wide loads aligned
		share := extent{0, r.width}.chunk(g.Leader, chunksIn(chunksIn(r.width, g.Leaders), grain)*grain)
		if r.folded != nil {
			return r.mergeShared(g, share)
		}
		return r.combineShared(g, share, g.Firsts, 0)
	}
	for rank, leader := range g.LeaderOf {
		if leader != g.Leader {
			continue
		}
		stripe := r.stripe(rank)
		if err := r.combineShared(g, stripe, g.Firsts[rank:rank+1], stripe.at); err != nil {
			return err
		}
	}
	return nil
}

// combineShared folds some columns into those dsts that are not empty, which start at column origin.
func (r *columns) combineShared(g *gpushare.Group, part extent, dsts []device.Span, origin int) error {
	if part.size == 0 {
		return nil
	}
	size := r.op.ElemSize
	r.srcs, r.dsts = r.srcs[:0], r.dsts[:0]
	for rank, rows := range g.Seconds {
		count := r.rowsOf(extent{rank, 1}).size
		if rows.Size() != count*r.width*size {
			return exchange.ErrProtocol
		}
		for row := range count {
			r.srcs = append(r.srcs, extent{row*r.width + part.at, part.size}.of(rows, size))
		}
	}
	for _, dst := range dsts {
		if dst.Size() >= (part.end()-origin)*size {
			r.dsts = append(r.dsts, extent{part.at - origin, part.size}.of(dst, size))
		}
	}
	if r.prefix && len(r.dsts) != len(r.srcs) {
		return exchange.ErrProtocol
	}
	return r.combine()
}
