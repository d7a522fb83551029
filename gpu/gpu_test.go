package gpu_test

import (
	"errors"
	"math"
	"reflect"
	"slices"
	"strings"
	"testing"

	"github.com/rankfold/rankfold/gpu"
	"github.com/rankfold/rankfold/internal/device/cuda"
	"github.com/rankfold/rankfold/internal/testing/gputest"
)

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func wantError(t *testing.T, err error, text string) {
	t.Helper()
	if err == nil || !strings.Contains(err.Error(), text) {
		t.Errorf("the error is %v, want one with %q", err, text)
	}
}

func errorOf[T any](_ T, err error) error { return err }

func wantElements[T comparable](t *testing.T, b gpu.Buffer[T], want ...T) {
	t.Helper()
	got := make([]T, b.Len())
	must(t, b.CopyTo(got))
	if !slices.Equal(got, want) {
		t.Errorf("the buffer holds %v, want %v", got, want)
	}
}

func TestMissingGPU(t *testing.T) {
	count, err := gpu.Count()
	if (count == 0) != errors.Is(err, gpu.ErrNoGPU) {
		t.Errorf("Count gives %d, %v", count, err)
	}
	for _, ordinal := range []int{-1, count} {
		if dev, err := gpu.Open(ordinal); dev != nil || !errors.Is(err, gpu.ErrNoGPU) {
			t.Errorf("Open(%d) gives %v, %v", ordinal, dev, err)
		}
	}
}

func TestAllocChecksItsArguments(t *testing.T) {
	type nested struct{ Names [2]struct{ S string } }
	wantError(t, errorOf(gpu.Alloc[*int](nil, 1)), "pointers")
	wantError(t, errorOf(gpu.Alloc[nested](nil, 1)), "pointers")
	wantError(t, errorOf(gpu.Alloc[struct{}](nil, 1)), "no size")
	wantError(t, errorOf(gpu.Alloc[int](nil, -1)), "-1 elements")
	wantError(t, errorOf(gpu.Alloc[int](nil, math.MaxInt/4)), "elements of int")
	wantError(t, errorOf(gpu.Alloc[complex128](nil, 1)), "nil")
}

func TestNilModuleAndKernel(t *testing.T) {
	var module *gpu.Module
	kernel, err := module.Kernel("scale")
	wantError(t, err, "module is nil")
	wantError(t, module.Unload(), "module is nil")
	wantError(t, kernel.Launch(gpu.Shape{Grid: gpu.Dim{X: 1}, Block: gpu.Dim{X: 1}}), "kernel is nil")
}

// A conversion would skip the checks of Alloc and Wrap, for alignment and for pointers.
func TestBuffersKeepTheirElementType(t *testing.T) {
	if reflect.TypeFor[gpu.Buffer[byte]]().ConvertibleTo(reflect.TypeFor[gpu.Buffer[float64]]()) {
		t.Error("a buffer of bytes converts to one of float64")
	}
}

func TestZeroBuffer(t *testing.T) {
	var b gpu.Buffer[int]
	must(t, errors.Join(b.CopyFrom(nil), b.Slice(0, 0).CopyTo(nil), b.Free()))
	if b.Len() != 0 || b.Device() != nil {
		t.Errorf("it has %d elements on %v", b.Len(), b.Device())
	}
}

func TestBuffer(t *testing.T) {
	dev := gputest.Open(t)
	type point struct {
		X   float64
		Tag uint8
	}
	b, err := gpu.Alloc[point](dev, 4)
	must(t, err)
	middle := b.Slice(1, 3)
	must(t, middle.CopyFrom([]point{{1, 2}, {3, 4}}))
	wantElements(t, b, point{}, point{1, 2}, point{3, 4}, point{})
	wantError(t, middle.CopyTo(make([]point, 3)), "of 2 elements")
	if again, _ := gpu.Open(0); b.Device() != dev || again != dev {
		t.Error("one GPU has several devices")
	}

	must(t, b.Free())
	for _, err := range []error{
		middle.CopyTo(make([]point, 2)), middle.CopyFrom(make([]point, 2)), errorOf(middle.Pointer()), b.Free(),
	} {
		wantError(t, err, "freed")
	}
	wantError(t, errorOf(gpu.Alloc[byte](dev, 1<<50)), "1125899906842624 bytes")
}

func TestWrap(t *testing.T) {
	dev := gputest.Open(t)
	owner, err := gpu.Alloc[int32](dev, 4)
	must(t, err)
	pointer, err := owner.Pointer()
	must(t, err)
	wrapped, err := gpu.Wrap[int32](dev, pointer+4, 3)
	must(t, err)
	must(t, wrapped.CopyFrom([]int32{1, 2, 3}))
	wantElements(t, owner, 0, 1, 2, 3)

	wantError(t, errorOf(gpu.Wrap[int32](dev, pointer+4, 4)), "ends 12 bytes after")
	wantError(t, errorOf(gpu.Wrap[int32](dev, pointer+1, 1)), "not aligned")
	wantError(t, errorOf(gpu.Wrap[int32](dev, 4096, 1)), "not in the memory")
	wantError(t, errorOf(gpu.Wrap[int32](dev, 0, 1)), "null")
	wantError(t, wrapped.Free(), "borrows")
	must(t, owner.Free())
	wantError(t, wrapped.CopyTo(make([]int32, 3)), "freed")
}

func TestLocalPartOfAFreedArray(t *testing.T) {
	g := (*cuda.GPU)(gputest.Open(t))
	span, free, err := g.Alloc(64)
	must(t, err)
	local, err := g.BufferOf(span.Slice(8, 24))
	must(t, err)
	part := gpu.Buffer[int64](cuda.TypedAs[int64](local))
	wantElements(t, part, 0, 0)
	must(t, free())
	wantError(t, part.CopyTo(make([]int64, 2)), "freed")
}

// scale multiplies the first n float64s of x by a factor. The parameters need padding.
const scale = `
.version 6.0
.target sm_50
.address_size 64
.visible .entry scale(.param .u32 n, .param .u64 x, .param .f64 factor) {
	.reg .pred %past;
	.reg .u32 %i, %n;
	.reg .u64 %x;
	.reg .f64 %value, %factor;
	mov.u32 %i, %tid.x;
	ld.param.u32 %n, [n];
	setp.ge.u32 %past, %i, %n;
	@%past ret;
	ld.param.u64 %x, [x];
	ld.param.f64 %factor, [factor];
	mad.wide.u32 %x, %i, 8, %x;
	ld.f64 %value, [%x];
	mul.rn.f64 %value, %value, %factor;
	st.f64 [%x], %value;
	ret;
}`

func TestUserKernel(t *testing.T) {
	dev := gputest.Open(t)
	module, err := dev.Load(scale)
	must(t, err)
	kernel, err := module.Kernel("scale")
	must(t, err)
	x, err := gpu.Alloc[float64](dev, 4)
	must(t, err)
	must(t, x.CopyFrom([]float64{1, 2, 3, 4}))

	shape := gpu.Shape{Grid: gpu.Dim{X: 1}, Block: gpu.Dim{X: 32}}
	args := []gpu.Arg{gpu.Scalar(int32(2)), x.Slice(1, 4), gpu.Scalar(10.0)}
	must(t, errors.Join(kernel.Launch(shape, args...), kernel.Launch(shape, args...), dev.Wait()))
	must(t, kernel.Launch(gpu.Shape{Block: shape.Block}, args...))
	wantElements(t, x, 1, 200, 300, 4)

	wantError(t, errorOf(dev.Load(strings.Replace(scale, "mul.rn", "nonsense", 1))), "nonsense")
	wantError(t, errorOf(module.Kernel("absent")), `no kernel "absent"`)
	wantError(t, kernel.Launch(shape, append(args, args...)...), "launching scale")
	wantError(t, kernel.Launch(gpu.Shape{Grid: shape.Grid, Block: gpu.Dim{X: 5000}}, args...), "5000")
	must(t, x.Free())
	wantError(t, kernel.Launch(shape, args...), "argument 2: the GPU memory has been freed")
	must(t, module.Unload())
	wantError(t, kernel.Launch(shape, args[0], gpu.Buffer[float64]{}, args[2]), "unloaded")
}
