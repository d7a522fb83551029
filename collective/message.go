package collective

import (
	"context"

	"github.com/rankfold/rankfold/internal/arith/elem"
	"github.com/rankfold/rankfold/internal/memory/view"
)

// Send sends src to another rank as one message, and returns once src may be reused. It may wait until
// that rank receives, so two ranks that send to each other want [SendRecv].
//
// Messages between two ranks arrive in order. They are not collective, and may run beside the team's
// calls: for each peer, one goroutine may be sending and one receiving. There are no tags; a [Team.Dup]
// is another stream. A message completes no puts.
//
// Naming the caller's own rank or none of the team, or a type with pointers, is [ErrInvalid], and the team
// stays usable. Any other failure breaks the team, the end of ctx included. If the peer closes the team
// instead of receiving, the wait ends with [ErrMismatch].
func Send[T any](ctx context.Context, t *Team, src []T, to int) error {
	e := elem.Of[T]()
	if t.engine().TrySend(ctx, e, view.Bytes(src), to) {
		return nil
	}
	return t.engine().Send(ctx, e, buffer(src), to)
}

// Recv returns the next message that another rank has sent with [Send] or [SendRecv], which must be of
// the same element type. It writes it into dst's capacity, past its length too, or if that is too small
// into a new slice. dst may be nil. It waits for the message, and fails as [Send] does.
func Recv[T any](ctx context.Context, t *Team, dst []T, from int) ([]T, error) {
	e := elem.Of[T]()
	if size := t.engine().TryRecv(ctx, e, view.Bytes(dst[:cap(dst)]), from); size >= 0 {
		return dst[:size/view.SizeOf[T]()], nil
	}
	if err := t.engine().Recv(ctx, e, room(&dst), from); err != nil {
		return nil, err
	}
	return dst, nil
}

// SendRecv is [Send] and [Recv] at once, so it cannot deadlock in a ring. A rank of -1 is nobody: nothing
// is sent, or the result is empty. Both ranks may be the caller's own, and dst may overlap src.
func SendRecv[T any](ctx context.Context, t *Team, dst, src []T, to, from int) ([]T, error) {
	dst = dst[:0]
	if err := t.engine().SendRecv(ctx, elem.Of[T](), room(&dst), buffer(src), to, from); err != nil {
		return nil, err
	}
	return dst, nil
}
