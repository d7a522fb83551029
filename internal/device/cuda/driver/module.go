package driver

import (
	"errors"
	"fmt"
	"runtime"
	"strings"
	"unsafe"

	"golang.org/x/sys/unix"
)

var (
	cuModuleLoadDataEx  = need("cuModuleLoadDataEx")
	cuModuleUnload      = need("cuModuleUnload")
	cuModuleGetFunction = need("cuModuleGetFunction")
	cuFuncSetAttribute  = need("cuFuncSetAttribute")
	cuFuncGetParamInfo  = want("cuFuncGetParamInfo")
)

// A Module is code loaded on a device.
type Module uintptr

// A Kernel is an entry point of a module.
type Kernel uintptr

// Load compiles PTX for d, or finds it in the driver's cache.
func (d *Device) Load(ptx string) (m Module, err error) {
	text, err := unix.BytePtrFromString(strings.TrimRight(ptx, "\x00"))
	if err != nil {
		return 0, errors.New("PTX is text, but this holds a NUL byte")
	}
	const errorLog, errorLogSize = 5, 6
	log := new([4096]byte)
	var pinner runtime.Pinner
	pinner.Pin(log)
	defer pinner.Unpin()
	options := [2]uint32{errorLog, errorLogSize}
	values := [2]uintptr{uintptr(unsafe.Pointer(log)), uintptr(len(log))}
	err = d.call(cuModuleLoadDataEx, uintptr(unsafe.Pointer(&m)), uintptr(unsafe.Pointer(text)),
		uintptr(len(options)), uintptr(unsafe.Pointer(&options)), uintptr(unsafe.Pointer(&values)))
	if err != nil && log[0] != 0 {
		err = fmt.Errorf("%w: %s", err, strings.TrimSpace(unix.ByteSliceToString(log[:])))
	}
	return m, err
}

// Unload frees a module, none of whose kernels may be queued.
func (d *Device) Unload(m Module) error { return d.quick(cuModuleUnload, uintptr(m)) }

// Kernel finds an entry point by name.
func (d *Device) Kernel(m Module, name string) (k Kernel, err error) {
	text, err := unix.BytePtrFromString(name)
	if err != nil {
		return 0, NotFound
	}
	err = d.call(cuModuleGetFunction, uintptr(unsafe.Pointer(&k)), uintptr(m), uintptr(unsafe.Pointer(text)))
	return k, err
}

// AllowShared lets k be launched with so many bytes of dynamic shared memory, where 48 KiB is the default.
func (d *Device) AllowShared(k Kernel, bytes int) error {
	const maxDynamicSharedSize = 8
	return d.quick(cuFuncSetAttribute, uintptr(k), maxDynamicSharedSize, uintptr(bytes))
}

// ParamSizes returns the size of each of k's parameters. Drivers before CUDA 12.4
// cannot tell.
func (d *Device) ParamSizes(k Kernel) (sizes []int, known bool) {
	if cuFuncGetParamInfo.addr == 0 {
		return nil, false
	}
	for {
		var offset, size int
		err := d.call(cuFuncGetParamInfo, uintptr(k), uintptr(len(sizes)),
			uintptr(unsafe.Pointer(&offset)), uintptr(unsafe.Pointer(&size)))
		if err != nil {
			return sizes, errors.Is(err, InvalidValue)
		}
		sizes = append(sizes, size)
	}
}
