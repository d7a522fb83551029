package gpu

import (
	"errors"
	"fmt"
	"math"

	"github.com/rankfold/rankfold/internal/device/cuda"
	"github.com/rankfold/rankfold/internal/device/cuda/driver"
	"github.com/rankfold/rankfold/internal/memory/view"
)

var (
	errNilModule = errors.New("the GPU module is nil")
	errNilKernel = errors.New("the GPU kernel is nil")
)

// A Module is your own code, loaded on a device.
type Module cuda.Module

// Load compiles PTX for d. Build it with "nvcc -ptx --fmad=false": a fused multiply-add
// rounds differently, so its results would not match a CPU's.
func (d *Device) Load(ptx string) (*Module, error) {
	if d == nil {
		return nil, errNilDevice
	}
	m, err := d.gpu().Load(ptx)
	return (*Module)(m), err
}

// Kernel returns the kernel of that name. In CUDA C++, declare it extern "C".
func (m *Module) Kernel(name string) (*Kernel, error) {
	if m == nil {
		return nil, errNilModule
	}
	k, err := (*cuda.Module)(m).Kernel(name)
	return (*Kernel)(k), err
}

// Unload waits for the kernels launched so far, and frees m. Launching its kernels is
// then an error.
func (m *Module) Unload() error {
	if m == nil {
		return errNilModule
	}
	return (*cuda.Module)(m).Unload()
}

// A Kernel is an entry point of a [Module].
type Kernel cuda.Kernel

// A Dim is an extent in up to three dimensions. A Y or Z of 0 means 1.
type Dim struct{ X, Y, Z int }

// A Shape is the size of a launch.
type Shape struct {
	Grid   Dim // blocks in the grid
	Block  Dim // threads in a block
	Shared int // bytes of dynamic shared memory for each block
}

// An Arg is an argument of a kernel: a [Buffer], which arrives as a pointer to its first
// element, or a [Scalar].
type Arg interface{ arg() cuda.Arg }

type scalar cuda.Arg

func (s scalar) arg() cuda.Arg { return cuda.Arg(s) }

// Scalar makes a number into an argument. Its type must have the parameter's size: Go's
// int is C's long long, and C's int is int32.
func Scalar[T ~bool | ~int | ~int8 | ~int16 | ~int32 | ~int64 |
	~uint | ~uint8 | ~uint16 | ~uint32 | ~uint64 | ~uintptr | ~float32 | ~float64](v T) Arg {
	var s scalar
	s.Size = copy(s.Scalar[:], view.Bytes([]T{v}))
	return s
}

// Launch queues k on its device's default stream, and does not wait for it. A grid with
// an X of 0 runs nothing. Drivers from CUDA 12.4 on let Launch check the number and sizes
// of the arguments.
func (k *Kernel) Launch(shape Shape, args ...Arg) error {
	if k == nil {
		return errNilKernel
	}
	grid, block := shape.Grid, shape.Block
	for _, n := range [...]int{grid.X, grid.Y, grid.Z, block.X, block.Y, block.Z, shape.Shared} {
		if n < 0 || n > math.MaxInt32 {
			return fmt.Errorf("launch shape %+v is out of range", shape)
		}
	}
	list := make([]cuda.Arg, len(args))
	for i, a := range args {
		if a == nil {
			return fmt.Errorf("kernel argument %d is nil", i+1)
		}
		list[i] = a.arg()
	}
	if grid.X == 0 {
		return nil
	}
	checked := driver.Shape{Grid: grid.extent(), Block: block.extent(), Shared: uint32(shape.Shared)}
	return (*cuda.Kernel)(k).Launch(checked, list)
}

func (d Dim) extent() [3]uint32 {
	return [3]uint32{uint32(d.X), uint32(max(d.Y, 1)), uint32(max(d.Z, 1))}
}
