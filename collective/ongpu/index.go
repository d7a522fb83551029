package ongpu

import (
	"context"

	"github.com/rankfold/rankfold/collective"
	"github.com/rankfold/rankfold/gpu"
	"github.com/rankfold/rankfold/internal/arith/elem"
	"github.com/rankfold/rankfold/internal/device/cuda"
	"github.com/rankfold/rankfold/internal/engine"
)

func keysOf[I collective.Word](b gpu.Buffer[I]) engine.Keys {
	return engine.Keys{Type: elem.Of[I]().Type, Buffer: buffer(b)}
}

// ReduceByIndex is [collective.ReduceByIndex] on buffers.
func ReduceByIndex[T collective.Number, I collective.Word](ctx context.Context, dst *collective.Array[T], index gpu.Buffer[I], values gpu.Buffer[T], op collective.Op, opts ...collective.Option) error {
	return engine.ReduceByIndex(ctx, builtin[T](op), (*engine.Typed[T])(dst).Erased(), keysOf(index), buffer(values), engine.MergeAll(opts))
}

// CountByIndex is [collective.CountByIndex] on a buffer.
func CountByIndex[T, I collective.Word](ctx context.Context, dst *collective.Array[T], index gpu.Buffer[I], opts ...collective.Option) error {
	return engine.CountByIndex(ctx, builtin[T](collective.Sum), (*engine.Typed[T])(dst).Erased(), keysOf(index), engine.MergeAll(opts))
}

// ReduceByKey is [collective.ReduceByKey] on buffers, with this rank's parts of the results on dev, or if
// that is nil on the host.
func ReduceByKey[K collective.Word, T collective.Number](ctx context.Context, t *collective.Team, dev *gpu.Device, keys gpu.Buffer[K], values gpu.Buffer[T], op collective.Op, opts ...collective.Option) (*collective.Array[K], *collective.Array[T], error) {
	distinct, results, err := team(t).ReduceByKey(ctx, builtin[T](op), erasedGPU((*cuda.GPU)(dev)), keysOf(keys), buffer(values), engine.MergeAll(opts))
	return (*collective.Array[K])(engine.TypedAs[K](distinct)), (*collective.Array[T])(engine.TypedAs[T](results)), err
}
