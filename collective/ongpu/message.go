package ongpu

import (
	"context"

	"github.com/rankfold/rankfold/collective"
	"github.com/rankfold/rankfold/gpu"
	"github.com/rankfold/rankfold/internal/arith/elem"
)

// Send is [collective.Send] on a buffer. The message passes through the host.
func Send[T any](ctx context.Context, t *collective.Team, src gpu.Buffer[T], to int) error {
	return team(t).Send(ctx, elem.Of[T](), buffer(src), to)
}

// Recv is [collective.Recv] on a buffer. The result is the start of dst. A dst that is too short is
// [collective.ErrInvalid], and breaks the team.
func Recv[T any](ctx context.Context, t *collective.Team, dst gpu.Buffer[T], from int) (received gpu.Buffer[T], err error) {
	err = team(t).Recv(ctx, elem.Of[T](), room(dst, &received), from)
	return orNone(received, err), err
}

// SendRecv is [collective.SendRecv] on buffers, with the result of [Recv].
func SendRecv[T any](ctx context.Context, t *collective.Team, dst, src gpu.Buffer[T], to, from int) (received gpu.Buffer[T], err error) {
	err = team(t).SendRecv(ctx, elem.Of[T](), room(dst, &received), buffer(src), to, from)
	return orNone(received, err), err
}
