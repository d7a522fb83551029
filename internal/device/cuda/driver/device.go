package driver

import (
	"errors"
	"fmt"
	"runtime"
	"sync/atomic"
	"unsafe"

	"golang.org/x/sys/unix"
)

var (
	cuDeviceGetCount         = need("cuDeviceGetCount")
	cuDeviceGet              = need("cuDeviceGet")
	cuDeviceGetName          = need("cuDeviceGetName")
	cuDeviceGetUUID          = need("cuDeviceGetUuid_v2")
	cuDeviceTotalMem         = need("cuDeviceTotalMem_v2")
	cuDeviceGetAttribute     = need("cuDeviceGetAttribute")
	cuDevicePrimaryCtxRetain = need("cuDevicePrimaryCtxRetain")
	cuCtxPushCurrent         = need("cuCtxPushCurrent_v2")
	cuCtxPopCurrent          = need("cuCtxPopCurrent_v2")
)

// Count returns the number of visible GPUs.
func Count() (int, error) {
	if err := start(); err != nil {
		return 0, err
	}
	var count int32
	err := cuDeviceGetCount.call(uintptr(unsafe.Pointer(&count)))
	return int(count), err
}

// A Device is one GPU. Its primary context, which the process's other libraries share,
// is retained when first needed and never released.
type Device struct {
	Ordinal         int
	Name            string
	UUID            [16]byte
	Memory          int // bytes
	Multiprocessors int
	SharedMemory    int // the most bytes for a block of threads, after AllowShared

	handle  int32
	context atomic.Uintptr // 0 until it is retained
}

// Open describes a GPU, taking none of its memory. The ordinal is below Count.
func Open(ordinal int) (*Device, error) {
	var handle, multiprocessors, shared int32
	if err := cuDeviceGet.call(uintptr(unsafe.Pointer(&handle)), uintptr(ordinal)); err != nil {
		return nil, err
	}
	const multiprocessorCount, sharedMemoryOptIn = 16, 97
	var name [256]byte
	d := &Device{Ordinal: ordinal, handle: handle}
	err := errors.Join(
		cuDeviceGetName.call(uintptr(unsafe.Pointer(&name)), uintptr(len(name)), uintptr(handle)),
		cuDeviceGetUUID.call(uintptr(unsafe.Pointer(&d.UUID)), uintptr(handle)),
		cuDeviceTotalMem.call(uintptr(unsafe.Pointer(&d.Memory)), uintptr(handle)),
		cuDeviceGetAttribute.call(uintptr(unsafe.Pointer(&multiprocessors)), multiprocessorCount, uintptr(handle)),
		cuDeviceGetAttribute.call(uintptr(unsafe.Pointer(&shared)), sharedMemoryOptIn, uintptr(handle)),
	)
	if err != nil {
		return nil, err
	}
	d.Name, d.Multiprocessors = unix.ByteSliceToString(name[:]), int(multiprocessors)
	d.SharedMemory = int(shared)
	return d, nil
}

// retain gets d's context. A failure is not remembered, as the process that holds the GPU or
// its memory may leave. Goroutines that race get the same context.
func (d *Device) retain() error {
	var context uintptr
	if err := cuDevicePrimaryCtxRetain.call(uintptr(unsafe.Pointer(&context)), uintptr(d.handle)); err != nil {
		return d.nameComputeMode(err)
	}
	d.context.Store(context)
	return nil
}

// nameComputeMode adds to the refusal of a context the setting that may be behind it.
func (d *Device) nameComputeMode(refusal error) error {
	const computeMode, prohibited, exclusiveProcess = 20, 2, 3
	var mode int32
	if cuDeviceGetAttribute.call(uintptr(unsafe.Pointer(&mode)), computeMode, uintptr(d.handle)) != nil {
		return refusal
	}
	switch mode {
	case exclusiveProcess:
		return fmt.Errorf("%w; the GPU is in exclusive-process compute mode, which admits one process at a time: run one rank for each GPU, or use MPS", refusal)
	case prohibited:
		return fmt.Errorf("%w; the GPU is in prohibited compute mode, which admits no process", refusal)
	}
	return refusal
}

// enter makes d's context current on this goroutine's thread, until leave.
func (d *Device) enter() error {
	if d.context.Load() == 0 {
		if err := d.retain(); err != nil {
			return err
		}
	}
	runtime.LockOSThread()
	err := cuCtxPushCurrent.check(invoke(cuCtxPushCurrent.addr, []uintptr{d.context.Load()}))
	if err != nil {
		runtime.UnlockOSThread()
	}
	return err
}

func leave() {
	invoke(cuCtxPopCurrent.addr, []uintptr{0})
	runtime.UnlockOSThread()
}

// quick calls f in d's context without allocating. Any Go memory that the arguments
// point to must be on the heap, and kept alive by the caller.
func (d *Device) quick(f *function, args ...uintptr) error {
	if err := d.enter(); err != nil {
		return err
	}
	defer leave()
	return f.check(invoke(f.addr, args))
}

// call calls f in d's context. Arguments may be Go pointers converted within the call
// expression.
//
//go:uintptrescapes
func (d *Device) call(f *function, args ...uintptr) error { return d.quick(f, args...) }
