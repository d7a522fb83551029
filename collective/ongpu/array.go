// Package ongpu has the calls of package collective for GPU memory.
//
// An array made here is a [collective.Array], so every call on arrays takes it. The other
// functions are collective's with buffers in place of slices. They are the same calls: ranks
// that use either package may take part in one, and get the same bits.
//
// A call on GPU memory first waits for the kernels launched through package gpu, and returns
// with its results complete. Ranks of one host whose buffers are all on GPUs meet through CUDA IPC;
// otherwise data is staged through the host in bounded chunks, as it is for a user's function.
package ongpu

import (
	"context"
	"errors"
	"fmt"
	"os"

	"github.com/rankfold/rankfold/collective"
	"github.com/rankfold/rankfold/gpu"
	"github.com/rankfold/rankfold/internal/arith/elem"
	"github.com/rankfold/rankfold/internal/control/env"
	"github.com/rankfold/rankfold/internal/device"
	"github.com/rankfold/rankfold/internal/device/cuda"
	"github.com/rankfold/rankfold/internal/engine"
	"github.com/rankfold/rankfold/internal/fault"
)

// Device returns the GPU that this rank should use: the ranks of a host take the visible GPUs in
// turn. It returns nil for the CPU if RANKFOLD_DEVICE is "cpu", or if it is "auto", the default,
// and there is no GPU, in which case it logs why. If it is "gpu", no GPU is an error.
func Device(t *collective.Team) (*gpu.Device, error) {
	if t == nil {
		return nil, fault.Invalid("the team is nil")
	}
	settings, err := env.ReadSettings(os.Getenv)
	if err != nil || settings.Device == "cpu" {
		return nil, err
	}
	count, err := gpu.Count()
	if errors.Is(err, gpu.ErrNoGPU) && settings.Device == "auto" {
		team(t).Log().Info("computing on the CPU", "cause", err)
		return nil, nil
	}
	if err != nil {
		return nil, err
	}
	return gpu.Open(t.HostRank() % count)
}

// NewArray is [collective.NewArray] with this rank's part on dev, or if that is nil on the host.
func NewArray[T any](ctx context.Context, t *collective.Team, dev *gpu.Device, n int, opts ...collective.ArrayOption) (*collective.Array[T], error) {
	return typed[T](team(t).NewArray(ctx, elem.Of[T](), n, engine.ShapeOf(opts), erasedGPU((*cuda.GPU)(dev))))
}

// Generate is [collective.Generate] with this rank's part on dev, or if that is nil on the host.
// f runs on the host.
func Generate[T any](ctx context.Context, t *collective.Team, dev *gpu.Device, n int, f func(i int) T, opts ...collective.ArrayOption) (*collective.Array[T], error) {
	a, err := NewArray[T](ctx, t, dev, n, opts...)
	if err != nil {
		return nil, err
	}
	if err := team(t).BarrierAfter(ctx, func() error { return a.Fill(f) }); err != nil {
		return nil, err
	}
	return a, nil
}

// Wrap is [collective.Wrap] for a buffer, which must not be freed before the array is.
func Wrap[T any](ctx context.Context, t *collective.Team, local gpu.Buffer[T]) (*collective.Array[T], error) {
	return typed[T](team(t).Wrap(ctx, elem.Of[T](), *buffer(local)))
}

// Local returns this rank's elements of a in global order, for your own kernels. They must be on
// a GPU. The buffer ends with the array.
func Local[T any](a *collective.Array[T]) (gpu.Buffer[T], error) {
	local := (*engine.Typed[T])(a).Erased().Local()
	if local.Err != nil {
		return gpu.Buffer[T]{}, local.Err
	}
	owner, ok := local.GPU.(*cuda.GPU)
	if !ok {
		return gpu.Buffer[T]{}, fault.Invalid("this rank's part of the array is on the host")
	}
	b, err := owner.BufferOf(local.Span)
	return gpu.Buffer[T](cuda.TypedAs[T](b)), err
}

func team(t *collective.Team) *engine.Team { return (*engine.Team)(t) }

func typed[T any](a *engine.Array, err error) (*collective.Array[T], error) {
	return (*collective.Array[T])(engine.TypedAs[T](a)), err
}

func erasedGPU(g *cuda.GPU) device.GPU {
	if g == nil {
		return nil
	}
	return g
}

func buffer[T any](b gpu.Buffer[T]) *engine.Buffer { return new(erase(cuda.Typed[T](b).Erased())) }

func erase(b cuda.Buffer) engine.Buffer {
	span, err := b.Span()
	if err != nil {
		return engine.Buffer{Err: fmt.Errorf("%w: %w", collective.ErrInvalid, err)}
	}
	return engine.Buffer{Span: span, GPU: erasedGPU(b.GPU())}
}
