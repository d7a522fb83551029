package ongpu

import (
	"context"

	"github.com/rankfold/rankfold/collective"
	"github.com/rankfold/rankfold/gpu"
	"github.com/rankfold/rankfold/internal/device/cuda"
	"github.com/rankfold/rankfold/internal/engine"
	"github.com/rankfold/rankfold/internal/fault"
)

// An Accumulator is a [collective.Accumulator] for rows on a GPU, which folds them. It must be freed.
type Accumulator[T collective.Number] struct{ erased *engine.Accumulator }

// NewAccumulator is [collective.NewAccumulator] for rows on dev.
func NewAccumulator[T collective.Number](t *collective.Team, dev *gpu.Device, width, firstRow int, op collective.Op, opts ...collective.Option) (*Accumulator[T], error) {
	if dev == nil {
		return nil, fault.Invalid("the GPU device is nil; for rows on the host, use collective.NewAccumulator")
	}
	a, err := team(t).NewAccumulator(builtin[T](op), (*cuda.GPU)(dev), width, firstRow, engine.Merge(opts))
	if err != nil {
		return nil, err
	}
	return &Accumulator[T]{a}, nil
}

func (a *Accumulator[T]) engine() *engine.Accumulator {
	if a == nil {
		return nil
	}
	return a.erased
}

// Add is [collective.Accumulator.Add] on a buffer.
func (a *Accumulator[T]) Add(rows gpu.Buffer[T]) error { return a.engine().Add(buffer(rows)) }

// AllReduce is [collective.Accumulator.AllReduce] on a buffer.
func (a *Accumulator[T]) AllReduce(ctx context.Context, dst gpu.Buffer[T]) error {
	return a.engine().AllReduce(ctx, buffer(dst))
}

// Free gives back the accumulator's GPU memory, after which using it is [collective.ErrInvalid].
// It is not collective, and does nothing the second time.
func (a *Accumulator[T]) Free() error { return a.engine().Free() }

// Convert is [collective.Convert] on buffers of one GPU.
func Convert[To, From collective.Float](dst gpu.Buffer[To], src gpu.Buffer[From]) error {
	return engine.Convert[To, From]((*cuda.GPU)(src.Device()), buffer(dst), buffer(src))
}
