package ongpu

import (
	"context"

	"github.com/rankfold/rankfold/collective"
	"github.com/rankfold/rankfold/gpu"
	"github.com/rankfold/rankfold/internal/arith/op"
	"github.com/rankfold/rankfold/internal/engine"
)

func builtin[T any](o collective.Op) engine.Operator { return engine.Builtin[T](op.Kind(o)) }

// AllReduceEach is [collective.AllReduceEach] on buffers.
func AllReduceEach[T collective.Number](ctx context.Context, t *collective.Team, dst, src gpu.Buffer[T], op collective.Op, opts ...collective.Option) error {
	return team(t).AllReduceEach(ctx, builtin[T](op), buffer(dst), buffer(src), engine.Merge(opts))
}

// AllReduceEachFunc is [collective.AllReduceEachFunc] on buffers.
func AllReduceEachFunc[T any](ctx context.Context, t *collective.Team, dst, src gpu.Buffer[T], f func(left, right T) T, opts ...collective.Option) error {
	return team(t).AllReduceEach(ctx, engine.Func(f), buffer(dst), buffer(src), engine.Merge(opts))
}

// PrefixReduceEach is [collective.PrefixReduceEach] on buffers.
func PrefixReduceEach[T collective.Number](ctx context.Context, t *collective.Team, dst, src gpu.Buffer[T], op collective.Op, opts ...collective.Option) error {
	return team(t).PrefixReduceEach(ctx, builtin[T](op), buffer(dst), buffer(src), engine.Merge(opts))
}

// PrefixReduceEachFunc is [collective.PrefixReduceEachFunc] on buffers.
func PrefixReduceEachFunc[T any](ctx context.Context, t *collective.Team, dst, src gpu.Buffer[T], f func(left, right T) T, opts ...collective.Option) error {
	return team(t).PrefixReduceEach(ctx, engine.Func(f), buffer(dst), buffer(src), engine.Merge(opts))
}

// ReduceEach is [collective.ReduceEach] on buffers.
func ReduceEach[T collective.Number](ctx context.Context, t *collective.Team, dst, src gpu.Buffer[T], op collective.Op, root int, opts ...collective.Option) error {
	return team(t).ReduceEach(ctx, builtin[T](op), buffer(dst), buffer(src), root, engine.Merge(opts))
}

// ReduceEachFunc is [collective.ReduceEachFunc] on buffers.
func ReduceEachFunc[T any](ctx context.Context, t *collective.Team, dst, src gpu.Buffer[T], f func(left, right T) T, root int, opts ...collective.Option) error {
	return team(t).ReduceEach(ctx, engine.Func(f), buffer(dst), buffer(src), root, engine.Merge(opts))
}

// ReduceScatter is [collective.ReduceScatter] on buffers.
func ReduceScatter[T collective.Number](ctx context.Context, t *collective.Team, dst, src gpu.Buffer[T], op collective.Op, opts ...collective.Option) error {
	return team(t).ReduceScatter(ctx, builtin[T](op), buffer(dst), buffer(src), engine.Merge(opts))
}

// ReduceScatterFunc is [collective.ReduceScatterFunc] on buffers.
func ReduceScatterFunc[T any](ctx context.Context, t *collective.Team, dst, src gpu.Buffer[T], f func(left, right T) T, opts ...collective.Option) error {
	return team(t).ReduceScatter(ctx, engine.Func(f), buffer(dst), buffer(src), engine.Merge(opts))
}

// AllReduceRows is [collective.AllReduceRows] on buffers.
func AllReduceRows[T collective.Number](ctx context.Context, t *collective.Team, dst, rows gpu.Buffer[T], op collective.Op, opts ...collective.Option) error {
	return team(t).AllReduceRows(ctx, builtin[T](op), buffer(dst), buffer(rows), engine.Merge(opts))
}

// AllReduceRowsFunc is [collective.AllReduceRowsFunc] on buffers.
func AllReduceRowsFunc[T any](ctx context.Context, t *collective.Team, dst, rows gpu.Buffer[T], f func(left, right T) T, opts ...collective.Option) error {
	return team(t).AllReduceRows(ctx, engine.Func(f), buffer(dst), buffer(rows), engine.Merge(opts))
}
