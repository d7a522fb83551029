package engine

import (
	"context"
	"slices"

	"github.com/rankfold/rankfold/internal/arith/elem"
	"github.com/rankfold/rankfold/internal/engine/exchange"
	"github.com/rankfold/rankfold/internal/engine/signature"
	"github.com/rankfold/rankfold/internal/fault"
	"github.com/rankfold/rankfold/internal/memory/view"
)

// The calls that move unequal amounts. Each exchanges the counts, and only then knows
// how large its dst must be.

// A Room returns a dst of n elements.
type Room func(n int) Buffer

func (r Room) of(n, elemSize int) (Buffer, error) {
	if n > maxCount/elemSize {
		return Buffer{}, exchange.ErrProtocol
	}
	dst := r(n)
	return dst, dst.Err
}

// checkCounts requires counts to divide src among the ranks.
func checkCounts(counts []int, ranks int, src *Buffer, elemSize int) error {
	if len(counts) != ranks {
		return fault.Invalid("there are %d counts for %d ranks", len(counts), ranks)
	}
	if i := slices.IndexFunc(counts, func(count int) bool { return count < 0 || count > maxCount }); i >= 0 {
		return fault.Invalid("the count for rank %d is %d", i, counts[i])
	}
	if have := src.Size() / elemSize; sum(counts) != have {
		return fault.Invalid("the counts add up to %d, but src has %d elements", sum(counts), have)
	}
	return nil
}

// pieces lays counts end to end, and returns the bytes of each.
func (c *call) pieces(counts []int, elemSize int) func(rank int) extent {
	starts := workspaceOf[moveSpace](c).offsets.lay(counts)
	return func(rank int) extent {
		return extent{starts[rank] * elemSize, starts.extent(rank).size * elemSize}
	}
}

func sum(counts []int) (total int) {
	for _, count := range counts {
		total += count
	}
	return total
}

// ScatterV gives rank r the next counts[r] elements of root's src. The others' src and
// counts are ignored.
func (t *Team) ScatterV(ctx context.Context, e *elem.Info, room Room, src *Buffer, counts []int, root int) error {
	rank, size := t.rankAndSize()
	invalid := t.checkRank("the root", root)
	if rank == root {
		invalid = firstError(src.Err, checkCounts(counts, size, src, e.Size))
	} else {
		src, counts = new(Buffer), nil
	}
	return t.run(ctx, moveSignature(signature.ScatterV, e, 0, root), firstError(e.Err, invalid), func(c *call) error {
		all, f, err := c.concat(0, view.Bytes(counts), 8*size)
		if err != nil {
			return err
		}
		if f.Has(exchange.Deferred) {
			return exchange.ErrProtocol
		}
		if counts, err = asCounts(all); err != nil {
			return err
		}
		piece := c.pieces(counts, e.Size)
		dst, err := room.of(counts[rank], e.Size)
		if err = firstError(err, checkApart(dst.Span, src.Span, piece(rank).at)); err != nil {
			return err
		}
		return c.scatterPieces(&dst, src, root, piece)
	})
}

// GatherV gives root the ranks' src, end to end, and every rank their counts.
func (t *Team) GatherV(ctx context.Context, e *elem.Info, room Room, src *Buffer, root int) ([]int, error) {
	src.Err = firstError(src.Err, t.checkRank("the root", root))
	return t.gatherVarying(ctx, signature.GatherV, e, room, src, root)
}

// AllGatherV gives every rank the ranks' src, end to end, and their counts.
func (t *Team) AllGatherV(ctx context.Context, e *elem.Info, room Room, src *Buffer) ([]int, error) {
	return t.gatherVarying(ctx, signature.AllGatherV, e, room, src, everyone)
}

func (t *Team) gatherVarying(ctx context.Context, kind signature.Kind, e *elem.Info, room Room, src *Buffer, root int) (counts []int, err error) {
	err = t.run(ctx, moveSignature(kind, e, 0, root), firstError(e.Err, src.Err), func(c *call) error {
		gathered, err := c.gatherCounts(src.Size() / e.Size)
		if err != nil {
			return err
		}
		counts = slices.Clone(gathered)
		piece := c.pieces(counts, e.Size)
		var dst Buffer
		if root == everyone || root == c.rank {
			dst, err = room.of(sum(counts), e.Size)
		}
		if err = firstError(err, checkApart(src.Span, dst.Span, piece(c.rank).at)); err != nil {
			return err
		}
		return c.gatherPieces(&dst, src, root, piece)
	})
	return counts, err
}

// AllToAllV sends rank r the next counts[r] elements of src. It lays what the ranks send
// here end to end, and returns their counts.
func (t *Team) AllToAllV(ctx context.Context, e *elem.Info, room Room, src *Buffer, counts []int) (received []int, err error) {
	_, size := t.rankAndSize()
	invalid := firstError(e.Err, src.Err, checkCounts(counts, size, src, e.Size))
	err = t.run(ctx, moveSignature(signature.AllToAllV, e, 0, 0), invalid, func(c *call) (err error) {
		received, err = c.allToAllV(room, src, counts, e.Size)
		return err
	})
	return received, err
}

func (c *call) allToAllV(room Room, src *Buffer, counts []int, elemSize int) (received []int, err error) {
	received = make([]int, c.size)
	if err := c.allToAll(bufferOf(received), bufferOf(counts)); err != nil {
		return nil, err
	}
	if _, err := asCounts(view.Bytes(received)); err != nil {
		return nil, err
	}
	dst, err := room.of(sum(received), elemSize)
	if err != nil {
		return nil, err
	}
	if dst.Overlaps(src.Span) && (!dst.Same(src.Span) || !slices.Equal(counts, received)) {
		return nil, errOverlap
	}
	var m move
	m.prepare(c)
	sent, got := 0, 0
	for peer := range c.size {
		m.sends[peer], m.receives[peer] = extent{sent, counts[peer] * elemSize}, extent{got, received[peer] * elemSize}
		sent, got = m.sends[peer].end(), m.receives[peer].end()
	}
	m.swaps = true
	return received, m.run(&dst, src)
}
