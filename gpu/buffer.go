package gpu

import (
	"errors"
	"fmt"
	"math"
	"reflect"

	"github.com/rankfold/rankfold/internal/arith/elem"
	"github.com/rankfold/rankfold/internal/device"
	"github.com/rankfold/rankfold/internal/device/cuda"
	"github.com/rankfold/rankfold/internal/memory/view"
)

var errNilDevice = errors.New("the GPU device is nil")

// A Buffer is to GPU memory what a slice is to host memory: a small value, whose copies
// and slices share the elements. The zero value is empty. The garbage collector does
// not free GPU memory; after [Buffer.Free], using the buffer is an error.
type Buffer[T any] cuda.Typed[T]

func typed[T any](b cuda.Buffer) Buffer[T] { return Buffer[T](cuda.TypedAs[T](b)) }

func (b Buffer[T]) erased() cuda.Buffer { return cuda.Typed[T](b).Erased() }

// Alloc returns a buffer of n zero elements. T must hold no pointers.
func Alloc[T any](dev *Device, n int) (Buffer[T], error) {
	size, err := sizeOf[T](dev, n)
	if err != nil {
		return Buffer[T]{}, err
	}
	b, err := dev.gpu().NewBuffer(size)
	return typed[T](b), err
}

// Wrap returns the buffer of n elements at a device pointer from another library. They
// must lie in one allocation on dev, or in chunks that cuMemMap has put end to end in one
// reserved range. That library still owns the memory, and must not free it during a call
// that uses the buffer.
func Wrap[T any](dev *Device, pointer uintptr, n int) (Buffer[T], error) {
	size, err := sizeOf[T](dev, n)
	if err != nil {
		return Buffer[T]{}, err
	}
	if pointer == 0 && n > 0 {
		return Buffer[T]{}, errors.New("the device pointer is null")
	}
	if t := reflect.TypeFor[T](); pointer%uintptr(t.Align()) != 0 {
		return Buffer[T]{}, fmt.Errorf("device pointer %#x is not aligned for %v", pointer, t)
	}
	b, err := dev.gpu().BufferOf(device.GPUSpan(uint64(pointer), size))
	return typed[T](b), err
}

// sizeOf checks the arguments of Alloc and Wrap, and returns the bytes in n elements.
func sizeOf[T any](dev *Device, n int) (int, error) {
	info := elem.Of[T]()
	switch {
	case info.Err != nil:
		return 0, info.Err
	case n < 0 || n > math.MaxInt/info.Size:
		return 0, fmt.Errorf("a GPU buffer cannot hold %d elements of %v", n, reflect.TypeFor[T]())
	case dev == nil:
		return 0, errNilDevice
	}
	return n * info.Size, nil
}

// Device returns the GPU that b is on, or nil for the zero value.
func (b Buffer[T]) Device() *Device { return (*Device)(b.erased().GPU()) }

// Len returns the number of elements.
func (b Buffer[T]) Len() int { return b.erased().Size() / max(view.SizeOf[T](), 1) }

// Slice returns the elements [lo, hi) of b. It panics if they are out of range.
func (b Buffer[T]) Slice(lo, hi int) Buffer[T] {
	if lo < 0 || hi < lo || hi > b.Len() {
		panic(fmt.Sprintf("gpu: slice bounds [%d:%d] out of range with length %d", lo, hi, b.Len()))
	}
	size := view.SizeOf[T]()
	return typed[T](b.erased().Slice(lo*size, hi*size))
}

// CopyFrom copies src, which has b's length, from the host to b.
func (b Buffer[T]) CopyFrom(src []T) error {
	if len(src) != b.Len() {
		return fmt.Errorf("cannot copy %d elements to a GPU buffer of %d", len(src), b.Len())
	}
	return b.erased().Upload(view.Bytes(src))
}

// CopyTo copies b to dst on the host, which has b's length.
func (b Buffer[T]) CopyTo(dst []T) error {
	if len(dst) != b.Len() {
		return fmt.Errorf("cannot copy a GPU buffer of %d elements to a slice of %d", b.Len(), len(dst))
	}
	return b.erased().Download(view.Bytes(dst))
}

// Pointer returns the device address of b's first element, for other libraries.
func (b Buffer[T]) Pointer() (uintptr, error) {
	s, err := b.erased().Span()
	return uintptr(s.Addr()), err
}

// Free frees all the memory that [Alloc] returned, of which b may be a slice, after the
// kernels queued so far. A wrapped pointer and an array's local part have other owners,
// and freeing them is an error.
func (b Buffer[T]) Free() error { return b.erased().Free() }

func (b Buffer[T]) arg() cuda.Arg { return cuda.Arg{Buffer: b.erased()} }
