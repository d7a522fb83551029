package driver

import (
	"errors"
	"runtime"
	"sync"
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

	context func() (uintptr, error)
}

// Open describes a GPU, taking none of its memory. The ordinal is below Count.
func Open(ordinal int) (*Device, error) {
	var handle, multiprocessors int32
	if err := cuDeviceGet.call(uintptr(unsafe.Pointer(&handle)), uintptr(ordinal)); err != nil {
		return nil, err
	}
	const multiprocessorCount = 16
	var name [256]byte
	d := &Device{Ordinal: ordinal}
	err := errors.Join(
		cuDeviceGetName.call(uintptr(unsafe.Pointer(&name)), uintptr(len(name)), uintptr(handle)),
		cuDeviceGetUUID.call(uintptr(unsafe.Pointer(&d.UUID)), uintptr(handle)),
		cuDeviceTotalMem.call(uintptr(unsafe.Pointer(&d.Memory)), uintptr(handle)),
		cuDeviceGetAttribute.call(uintptr(unsafe.Pointer(&multiprocessors)), multiprocessorCount, uintptr(handle)),
	)
	if err != nil {
		return nil, err
	}
	d.Name, d.Multiprocessors = unix.ByteSliceToString(name[:]), int(multiprocessors)
	d.context = sync.OnceValues(func() (context uintptr, err error) {
		err = cuDevicePrimaryCtxRetain.call(uintptr(unsafe.Pointer(&context)), uintptr(handle))
		return context, err
	})
	return d, nil
}

// enter makes d's context current on this goroutine's thread, until leave.
func (d *Device) enter() error {
	context, err := d.context()
	if err != nil {
		return err
	}
	runtime.LockOSThread()
	if err = cuCtxPushCurrent.check(invoke(cuCtxPushCurrent.addr, []uintptr{context})); err != nil {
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
