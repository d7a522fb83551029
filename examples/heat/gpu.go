package main

// In a module of your own: nvcc -ptx --fmad=false -o ptx/heat.ptx src/heat.cu
//go:generate go run ../../kernels/cuda/internal/generate

import (
	"context"
	_ "embed" // for the PTX

	"github.com/rankfold/rankfold/collective"
	"github.com/rankfold/rankfold/collective/ongpu"
	"github.com/rankfold/rankfold/gpu"
)

//go:embed ptx/heat.ptx
var ptx string

const threadsPerBlock = 256

// steppers has one for each device that this member has used. The nil device is the CPU.
var steppers = map[*gpu.Device]stepper{nil: stepOnCPU}

// stepperFor returns the stepper for plates on dev. What it takes of dev is kept until the process ends.
func stepperFor(dev *gpu.Device) (_ stepper, err error) {
	if steppers[dev] == nil {
		steppers[dev], err = loadStep(dev)
	}
	return steppers[dev], err
}

func loadStep(dev *gpu.Device) (stepper, error) {
	module, err := dev.Load(ptx)
	if err != nil {
		return nil, err
	}
	kernel, err := module.Kernel("step")
	if err != nil {
		return nil, err
	}
	halo, err := gpu.Alloc[float64](dev, 2*width)
	if err != nil {
		return nil, err
	}
	return func(ctx context.Context, next, now plate, plan *collective.Plan[float64]) error {
		if err := ongpu.Fetch(ctx, plan, halo, now); err != nil {
			return err
		}
		out, err := ongpu.Local(next)
		if err != nil {
			return err
		}
		cells, err := ongpu.Local(now)
		if err != nil {
			return err
		}
		lo, _ := ownRows(now)
		shape := gpu.Shape{
			Grid:  gpu.Dim{X: (cells.Len() + threadsPerBlock - 1) / threadsPerBlock},
			Block: gpu.Dim{X: threadsPerBlock},
		}
		// There is no need to wait: the next collective call does.
		return kernel.Launch(shape, out, cells, halo,
			gpu.Scalar(int32(lo*width)), gpu.Scalar(int32(cells.Len())),
			gpu.Scalar(int32(width)), gpu.Scalar(int32(height)), gpu.Scalar(float64(rate)))
	}, nil
}
