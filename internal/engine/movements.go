package engine

import (
	"cmp"
	"context"
	"slices"

	"github.com/rankfold/rankfold/internal/arith/elem"
	"github.com/rankfold/rankfold/internal/fault"
	"github.com/rankfold/rankfold/internal/memory/view"
)

// The calls that move equal amounts. Each checks its arguments and fills in a plan.

const everyone = -1 // as a root: all ranks receive

func movement(kind callKind, e *elem.Info, bytes, root int) *signature {
	return &signature{kind: kind, typ: e.Type, elemSize: uint32(e.Size), fields: e.Fields, count: bytes / e.Size, root: root}
}

// place returns this rank's number and the team's size, which for no team are harmless.
func (t *Team) place() (rank, size int) {
	if t.isNone() {
		return 0, 1
	}
	return t.rank, t.Size()
}

// Broadcast copies root's buffer to the others'.
func (t *Team) Broadcast(ctx context.Context, e *elem.Info, buffer *Buffer, root int) error {
	n := buffer.Size()
	return t.run(ctx, movement(callBroadcast, e, n, root), cmp.Or(e.Err, buffer.Err, t.checkRank("the root", root)), func(c *call) error {
		p := c.newPlan()
		p.receives[root] = extent{0, n}
		for peer := 0; c.rank == root && peer < c.size; peer++ {
			p.sends[peer] = extent{0, n}
		}
		return c.transfer(buffer, buffer, &ride{c.rank == root, n, func(int) int { return 0 }})
	})
}

// Scatter gives each rank its piece of root's src. The others' src is ignored.
func (t *Team) Scatter(ctx context.Context, e *elem.Info, dst, src *Buffer, root int) error {
	rank, size := t.place()
	n, invalid := dst.Size(), t.checkRank("the root", root)
	if rank == root {
		invalid = cmp.Or(src.Err, checkLen("src", src, n*size, e.Size), checkApart(dst.Span, src.Span, rank*n))
	} else {
		src = new(Buffer)
	}
	return t.run(ctx, movement(callScatter, e, n, root), cmp.Or(e.Err, dst.Err, invalid), func(c *call) error {
		return c.scatter(dst, src, root, n*size, func(rank int) extent { return extent{rank * n, n} })
	})
}

func (c *call) scatter(dst, src *Buffer, root, total int, piece func(rank int) extent) error {
	p := c.newPlan()
	p.receives[root] = extent{0, dst.Size()}
	for peer := 0; c.rank == root && peer < c.size; peer++ {
		p.sends[peer] = piece(peer)
	}
	return c.transfer(dst, src, &ride{c.rank == root, total, func(int) int { return piece(c.rank).at }})
}

// Gather gives root the ranks' src, end to end. The others' dst is ignored.
func (t *Team) Gather(ctx context.Context, e *elem.Info, dst, src *Buffer, root int) error {
	src.Err = cmp.Or(src.Err, t.checkRank("the root", root))
	return t.gatherEqual(ctx, callGather, e, dst, src, root)
}

// AllGather gives every rank the ranks' src, end to end.
func (t *Team) AllGather(ctx context.Context, e *elem.Info, dst, src *Buffer) error {
	return t.gatherEqual(ctx, callAllGather, e, dst, src, everyone)
}

func (t *Team) gatherEqual(ctx context.Context, kind callKind, e *elem.Info, dst, src *Buffer, root int) error {
	rank, size := t.place()
	n, invalid := src.Size(), cmp.Or(e.Err, src.Err)
	if root == everyone || root == rank {
		invalid = cmp.Or(invalid, dst.Err, checkLen("dst", dst, n*size, e.Size), checkApart(src.Span, dst.Span, rank*n))
	} else {
		dst = new(Buffer)
	}
	return t.run(ctx, movement(kind, e, n, root), invalid, func(c *call) error {
		return c.gatherPieces(dst, src, root, func(rank int) extent { return extent{rank * n, n} })
	})
}

func (c *call) gatherPieces(dst, src *Buffer, root int, piece func(rank int) extent) error {
	p := c.newPlan()
	for peer := range c.size {
		if root == everyone || root == peer {
			p.sends[peer] = extent{0, src.Size()}
		}
		if root == everyone || root == c.rank {
			p.receives[peer] = piece(peer)
		}
	}
	return c.transfer(dst, src, &ride{true, piece(c.size - 1).end(), func(from int) int { return piece(from).at }})
}

// AllToAll sends piece r of src to rank r, and puts what rank r sends in piece r of dst.
func (t *Team) AllToAll(ctx context.Context, e *elem.Info, dst, src *Buffer) error {
	_, size := t.place()
	invalid := cmp.Or(e.Err, dst.Err, src.Err, checkLen("dst", dst, src.Size(), e.Size), checkApart(dst.Span, src.Span, 0))
	if count := src.Size() / e.Size; invalid == nil && count%size != 0 {
		invalid = fault.Invalid("src has %d elements, which is not a multiple of the %d ranks", count, size)
	}
	return t.run(ctx, movement(callAllToAll, e, src.Size(), 0), invalid, func(c *call) error { return c.allToAll(dst, src) })
}

func (c *call) allToAll(dst, src *Buffer) error {
	p, n := c.newPlan(), src.Size()/c.size
	for peer := range c.size {
		p.sends[peer], p.receives[peer] = extent{peer * n, n}, extent{peer * n, n}
	}
	return c.transfer(dst, src, &ride{true, c.size * src.Size(), func(from int) int { return from*src.Size() + c.rank*n }})
}

// Permute sends src to rank to, and fills dst from the rank that names this one.
func (t *Team) Permute(ctx context.Context, e *elem.Info, dst, src *Buffer, to int) error {
	n := src.Size()
	invalid := cmp.Or(e.Err, dst.Err, src.Err, t.checkRank("the target", to), checkLen("dst", dst, n, e.Size), checkApart(dst.Span, src.Span, 0))
	return t.run(ctx, movement(callPermute, e, n, 0), invalid, func(c *call) error {
		targets, err := c.gatherCounts(to)
		if err != nil {
			return err
		}
		sources := view.As[int](c.scratch(scratchStarts, 8*c.size))
		clear(sources)
		for rank, target := range targets {
			if target >= c.size {
				return errProtocol
			}
			if sources[target]++; sources[target] > 1 {
				return unanimous{fault.Invalid("ranks %d and %d both send to rank %d", slices.Index(targets, target), rank, target)}
			}
		}
		p := c.newPlan()
		p.sends[to], p.receives[slices.Index(targets, c.rank)] = extent{0, n}, extent{0, n}
		return c.transfer(dst, src, nil)
	})
}
