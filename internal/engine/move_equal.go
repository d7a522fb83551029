package engine

import (
	"context"
	"slices"

	"github.com/rankfold/rankfold/internal/arith/elem"
	"github.com/rankfold/rankfold/internal/engine/exchange"
	"github.com/rankfold/rankfold/internal/engine/signature"
	"github.com/rankfold/rankfold/internal/fault"
)

// The calls that move equal amounts. Each checks its arguments and describes a move.

func moveSignature(kind signature.Kind, e *elem.Info, bytes, root int) *signature.Signature {
	sig := signature.Of(kind, e, bytes/e.Size)
	sig.Root = root
	return sig
}

// Scatter gives each rank its piece of root's src. The others' src is ignored.
func (t *Team) Scatter(ctx context.Context, e *elem.Info, dst, src *Buffer, root int) error {
	rank, size := t.rankAndSize()
	n, invalid := dst.Size(), t.checkRank("the root", root)
	if rank == root {
		invalid = firstError(src.Err, checkLen("src", src, n*size, e.Size), checkApart(dst.Span, src.Span, rank*n))
	} else {
		src = new(Buffer)
	}
	return t.run(ctx, moveSignature(signature.Scatter, e, n, root), firstError(e.Err, dst.Err, invalid), func(c *call) error {
		return c.scatterPieces(dst, src, root, func(rank int) extent { return extent{rank * n, n} })
	})
}

// scatterPieces gives each rank a piece of root's src. The pieces lie end to end.
func (c *call) scatterPieces(dst, src *Buffer, root int, piece func(rank int) extent) error {
	var m move
	m.prepare(c)
	m.shape.totalBytes = piece(c.size - 1).end()
	m.gives = c.rank == root
	m.receives[root], m.joinedAt[root] = extent{0, dst.Size()}, piece(c.rank).at
	for peer := 0; c.rank == root && peer < c.size; peer++ {
		m.sends[peer] = piece(peer)
	}
	return m.run(dst, src)
}

// Gather gives root the ranks' src, end to end. The others' dst is ignored.
func (t *Team) Gather(ctx context.Context, e *elem.Info, dst, src *Buffer, root int) error {
	src.Err = firstError(src.Err, t.checkRank("the root", root))
	return t.gatherEqual(ctx, signature.Gather, e, dst, src, root)
}

// AllGather gives every rank the ranks' src, end to end.
func (t *Team) AllGather(ctx context.Context, e *elem.Info, dst, src *Buffer) error {
	return t.gatherEqual(ctx, signature.AllGather, e, dst, src, everyone)
}

func (t *Team) gatherEqual(ctx context.Context, kind signature.Kind, e *elem.Info, dst, src *Buffer, root int) error {
	rank, size := t.rankAndSize()
	n, invalid := src.Size(), firstError(e.Err, src.Err)
	if root == everyone || root == rank {
		invalid = firstError(invalid, dst.Err, checkLen("dst", dst, n*size, e.Size), checkApart(src.Span, dst.Span, rank*n))
	} else {
		dst = new(Buffer)
	}
	return t.run(ctx, moveSignature(kind, e, n, root), invalid, func(c *call) error {
		return c.gatherPieces(dst, src, root, func(rank int) extent { return extent{rank * n, n} })
	})
}

// gatherPieces gives root, which may be everyone, each rank's src as a piece of dst. The pieces lie end to end.
func (c *call) gatherPieces(dst, src *Buffer, root int, piece func(rank int) extent) error {
	var m move
	m.prepare(c)
	m.shape.totalBytes = piece(c.size - 1).end()
	m.gives = true
	if root == everyone {
		m.shape.pattern = eachToAll
	}
	for peer := range c.size {
		if root == everyone || root == peer {
			m.sends[peer] = extent{0, src.Size()}
		}
		if root == everyone || root == c.rank {
			m.receives[peer] = piece(peer)
			m.joinedAt[peer] = m.receives[peer].at
		}
	}
	return m.run(dst, src)
}

// AllToAll sends piece r of src to rank r, and puts what rank r sends in piece r of dst.
func (t *Team) AllToAll(ctx context.Context, e *elem.Info, dst, src *Buffer) error {
	_, size := t.rankAndSize()
	invalid := firstError(e.Err, dst.Err, src.Err, checkLen("dst", dst, src.Size(), e.Size), checkApart(dst.Span, src.Span, 0))
	if count := src.Size() / e.Size; invalid == nil && count%size != 0 {
		invalid = fault.Invalid("src has %d elements, which is not a multiple of the %d ranks", count, size)
	}
	return t.run(ctx, moveSignature(signature.AllToAll, e, src.Size(), 0), invalid, func(c *call) error { return c.allToAll(dst, src) })
}

func (c *call) allToAll(dst, src *Buffer) error {
	var m move
	m.prepare(c)
	n := src.Size() / c.size
	m.shape.totalBytes, m.gives, m.swaps = c.size*src.Size(), true, true
	for peer := range c.size {
		m.sends[peer], m.receives[peer] = extent{peer * n, n}, extent{peer * n, n}
		m.joinedAt[peer] = peer*src.Size() + c.rank*n
	}
	return m.run(dst, src)
}

// Permute sends src to rank to, and fills dst from the rank that names this one.
func (t *Team) Permute(ctx context.Context, e *elem.Info, dst, src *Buffer, to int) error {
	n := src.Size()
	invalid := firstError(e.Err, dst.Err, src.Err, t.checkRank("the target", to), checkLen("dst", dst, n, e.Size), checkApart(dst.Span, src.Span, 0))
	return t.run(ctx, moveSignature(signature.Permute, e, n, 0), invalid, func(c *call) error {
		targets, err := c.gatherCounts(to)
		if err != nil {
			return err
		}
		var m move
		m.prepare(c)
		for rank, target := range targets {
			if target >= c.size {
				return exchange.ErrProtocol
			}
			// For now, sends marks the ranks that have been named.
			if m.sends[target].size > 0 {
				return unanimous{fault.Invalid("ranks %d and %d both send to rank %d", slices.Index(targets, target), rank, target)}
			}
			m.sends[target].size = 1
		}
		clear(m.sends)
		m.sends[to], m.receives[slices.Index(targets, c.rank)] = extent{0, n}, extent{0, n}
		m.swaps = true
		return m.run(dst, src)
	})
}
