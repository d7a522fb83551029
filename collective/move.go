package collective

import (
	"context"

	"github.com/rankfold/rankfold/internal/arith/elem"
	"github.com/rankfold/rankfold/internal/engine"
	"github.com/rankfold/rankfold/internal/memory/mapping"
)

// Broadcast copies root's data to that of the other ranks, which has the same length.
func Broadcast[T any](ctx context.Context, t *Team, data []T, root int) error {
	return t.engine().Broadcast(ctx, elem.Of[T](), buffer(data), root)
}

// Scatter cuts root's src into one piece of len(dst) for each rank. The other ranks' src is
// ignored. On root, dst may be its own piece of src.
func Scatter[T any](ctx context.Context, t *Team, dst, src []T, root int) error {
	return t.engine().Scatter(ctx, elem.Of[T](), buffer(dst), buffer(src), root)
}

// Gather lays the ranks' src, all of one length, end to end in root's dst. The other ranks' dst
// is ignored. On root, src may be its own piece of dst.
func Gather[T any](ctx context.Context, t *Team, dst, src []T, root int) error {
	return t.engine().Gather(ctx, elem.Of[T](), buffer(dst), buffer(src), root)
}

// AllGather lays the ranks' src, all of one length, end to end in every rank's dst. src may be
// this rank's own piece of dst.
func AllGather[T any](ctx context.Context, t *Team, dst, src []T) error {
	return t.engine().AllGather(ctx, elem.Of[T](), buffer(dst), buffer(src))
}

// AllToAll cuts src and dst into one equal piece for each rank. Piece r of src goes to rank r, and
// piece r of dst comes from rank r. dst may be src.
func AllToAll[T any](ctx context.Context, t *Team, dst, src []T) error {
	return t.engine().AllToAll(ctx, elem.Of[T](), buffer(dst), buffer(src))
}

// Permute sends src to the dst of rank to. Every rank must be named by exactly one. All slices
// have one length, and dst may be src.
func Permute[T any](ctx context.Context, t *Team, dst, src []T, to int) error {
	return t.engine().Permute(ctx, elem.Of[T](), buffer(dst), buffer(src), to)
}

// ScatterV cuts root's src into unequal pieces, of which rank r gets the next counts[r] elements.
// The other ranks' src and counts are ignored. It returns this rank's piece, which it writes into
// dst's capacity, past its length too, or if that is too small into a new slice. dst may be nil.
func ScatterV[T any](ctx context.Context, t *Team, dst, src []T, counts []int, root int) ([]T, error) {
	if err := t.engine().ScatterV(ctx, elem.Of[T](), room(&dst), buffer(src), counts, root); err != nil {
		return nil, err
	}
	return dst, nil
}

// GatherV lays the ranks' src, of any lengths, end to end on root, and tells every rank how many
// elements each gave. It writes them into the capacity of root's dst, past its length too, or if
// that is too small into a new slice. dst may be nil. On the other ranks, gathered is nil.
func GatherV[T any](ctx context.Context, t *Team, dst, src []T, root int) (gathered []T, counts []int, err error) {
	if counts, err = t.engine().GatherV(ctx, elem.Of[T](), room(&dst), buffer(src), root); err != nil || t.Rank() != root {
		return nil, counts, err
	}
	return dst, counts, nil
}

// AllGatherV gives every rank the ranks' src, of any lengths, end to end, and how many elements each
// gave. It writes them into dst's capacity, past its length too, or if that is too small into a
// new slice. dst may be nil.
func AllGatherV[T any](ctx context.Context, t *Team, dst, src []T) (gathered []T, counts []int, err error) {
	if counts, err = t.engine().AllGatherV(ctx, elem.Of[T](), room(&dst), buffer(src)); err != nil {
		return nil, nil, err
	}
	return dst, counts, nil
}

// AllToAllV sends each rank r the next counts[r] elements of src. It returns what the ranks sent
// here, end to end, and how many elements each sent.
//
// It writes them into dst's capacity, past its length too, or if that is too small into a new
// slice: pass buf[lo:hi:hi] to protect what follows hi. dst may be nil. It may be src if this rank
// gets from each rank as many elements as it sends there.
func AllToAllV[T any](ctx context.Context, t *Team, dst, src []T, counts []int) (received []T, receivedCounts []int, err error) {
	if receivedCounts, err = t.engine().AllToAllV(ctx, elem.Of[T](), room(&dst), buffer(src), counts); err != nil {
		return nil, nil, err
	}
	return dst, receivedCounts, nil
}

// Route sends src[k] to rank to[k]. It returns what the ranks sent here and how many elements each
// sent, as [AllToAllV] does: in the order of the ranks, and from each in the order of its src.
// dst may be src, whatever the counts. A destination outside the team is [ErrInvalid].
func Route[T any](ctx context.Context, t *Team, dst, src []T, to []int) (received []T, receivedCounts []int, err error) {
	if receivedCounts, err = t.engine().Route(ctx, elem.Of[T](), room(&dst), buffer(src), buffer(to)); err != nil {
		return nil, nil, err
	}
	return dst, receivedCounts, nil
}

// room resizes *dst once its length is known.
func room[T any](dst *[]T) engine.Room {
	return func(n int) engine.Buffer {
		if n > cap(*dst) {
			if err := mapping.Probe(n * elem.Of[T]().Size); err != nil { // n comes from the other ranks
				return engine.Buffer{Err: err}
			}
			*dst = make([]T, n)
		}
		*dst = (*dst)[:n]
		return engine.Buffer{Span: span(*dst)}
	}
}
