package main

// In a module of your own: nvcc -ptx --fmad=false -o ptx/heat.ptx src/heat.cu
//go:generate go run ../../kernels/cuda/internal/generate

import (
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
	haloOnGPU, err := gpu.Alloc[float64](dev, 2*width)
	if err != nil {
		return nil, err
	}
	return func(next, now plate, halo []float64, part collective.Extent) error {
		out, err := ongpu.Local(next)
		if err != nil {
			return err
		}
		cells, err := ongpu.Local(now)
		if err != nil {
			return err
		}
		if err := haloOnGPU.CopyFrom(halo); err != nil {
			return err
		}
		shape := gpu.Shape{
			Grid:  gpu.Dim{X: (part.Len + threadsPerBlock - 1) / threadsPerBlock},
			Block: gpu.Dim{X: threadsPerBlock},
		}
		// There is no need to wait: a Get of these cells, from any rank, does.
		return kernel.Launch(shape, out, cells, haloOnGPU,
			gpu.Scalar(int32(part.Global)), gpu.Scalar(int32(part.Len)),
			gpu.Scalar(int32(width)), gpu.Scalar(int32(height)), gpu.Scalar(float64(rate)))
	}, nil
}
