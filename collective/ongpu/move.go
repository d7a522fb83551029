package ongpu

import (
	"context"

	"github.com/rankfold/rankfold/collective"
	"github.com/rankfold/rankfold/gpu"
	"github.com/rankfold/rankfold/internal/arith/elem"
	"github.com/rankfold/rankfold/internal/engine"
	"github.com/rankfold/rankfold/internal/fault"
)

// Broadcast is [collective.Broadcast] on a buffer.
func Broadcast[T any](ctx context.Context, t *collective.Team, data gpu.Buffer[T], root int) error {
	return team(t).Broadcast(ctx, elem.Of[T](), buffer(data), root)
}

// Scatter is [collective.Scatter] on buffers.
func Scatter[T any](ctx context.Context, t *collective.Team, dst, src gpu.Buffer[T], root int) error {
	return team(t).Scatter(ctx, elem.Of[T](), buffer(dst), buffer(src), root)
}

// Gather is [collective.Gather] on buffers.
func Gather[T any](ctx context.Context, t *collective.Team, dst, src gpu.Buffer[T], root int) error {
	return team(t).Gather(ctx, elem.Of[T](), buffer(dst), buffer(src), root)
}

// AllGather is [collective.AllGather] on buffers.
func AllGather[T any](ctx context.Context, t *collective.Team, dst, src gpu.Buffer[T]) error {
	return team(t).AllGather(ctx, elem.Of[T](), buffer(dst), buffer(src))
}

// AllToAll is [collective.AllToAll] on buffers.
func AllToAll[T any](ctx context.Context, t *collective.Team, dst, src gpu.Buffer[T]) error {
	return team(t).AllToAll(ctx, elem.Of[T](), buffer(dst), buffer(src))
}

// Permute is [collective.Permute] on buffers.
func Permute[T any](ctx context.Context, t *collective.Team, dst, src gpu.Buffer[T], to int) error {
	return team(t).Permute(ctx, elem.Of[T](), buffer(dst), buffer(src), to)
}

// ScatterV is [collective.ScatterV] on buffers. It allocates nothing: the result is the start of
// dst, and a dst that is too short is [collective.ErrInvalid].
func ScatterV[T any](ctx context.Context, t *collective.Team, dst, src gpu.Buffer[T], counts []int, root int) (gpu.Buffer[T], error) {
	var piece gpu.Buffer[T]
	err := team(t).ScatterV(ctx, elem.Of[T](), room(dst, &piece), buffer(src), counts, root)
	return orNone(piece, err), err
}

// GatherV is [collective.GatherV] on buffers. The result is the start of dst,
// and a dst that is too short is [collective.ErrInvalid].
func GatherV[T any](ctx context.Context, t *collective.Team, dst, src gpu.Buffer[T], root int) (gathered gpu.Buffer[T], counts []int, err error) {
	counts, err = team(t).GatherV(ctx, elem.Of[T](), room(dst, &gathered), buffer(src), root)
	return orNone(gathered, err), counts, err
}

// AllGatherV is [collective.AllGatherV] on buffers. The result is the start of dst,
// and a dst that is too short is [collective.ErrInvalid].
func AllGatherV[T any](ctx context.Context, t *collective.Team, dst, src gpu.Buffer[T]) (gathered gpu.Buffer[T], counts []int, err error) {
	counts, err = team(t).AllGatherV(ctx, elem.Of[T](), room(dst, &gathered), buffer(src))
	return orNone(gathered, err), counts, err
}

// AllToAllV is [collective.AllToAllV] on buffers. The result is the start of dst,
// and a dst that is too short is [collective.ErrInvalid].
func AllToAllV[T any](ctx context.Context, t *collective.Team, dst, src gpu.Buffer[T], counts []int) (received gpu.Buffer[T], receivedCounts []int, err error) {
	receivedCounts, err = team(t).AllToAllV(ctx, elem.Of[T](), room(dst, &received), buffer(src), counts)
	return orNone(received, err), receivedCounts, err
}

// Route is [collective.Route] on buffers. The result is the start of dst,
// and a dst that is too short is [collective.ErrInvalid].
func Route[T any](ctx context.Context, t *collective.Team, dst, src gpu.Buffer[T], to gpu.Buffer[int]) (received gpu.Buffer[T], receivedCounts []int, err error) {
	receivedCounts, err = team(t).Route(ctx, elem.Of[T](), room(dst, &received), buffer(src), buffer(to))
	return orNone(received, err), receivedCounts, err
}

// room sets *used to the start of dst, once its length is known.
func room[T any](dst gpu.Buffer[T], used *gpu.Buffer[T]) engine.Room {
	return func(n int) engine.Buffer {
		if n > dst.Len() {
			return engine.Buffer{Err: fault.Invalid("dst has room for %d elements, but %d are coming", dst.Len(), n)}
		}
		*used = dst.Slice(0, n)
		return *buffer(*used)
	}
}

func orNone[T any](result gpu.Buffer[T], err error) gpu.Buffer[T] {
	if err != nil {
		return gpu.Buffer[T]{}
	}
	return result
}
