package driver

import (
	"errors"
	"runtime"
	"unsafe"
)

var (
	cuMemAlloc             = need("cuMemAlloc_v2")
	cuMemFree              = need("cuMemFree_v2")
	cuMemHostAlloc         = need("cuMemHostAlloc")
	cuMemFreeHost          = need("cuMemFreeHost")
	cuMemcpyHtoD           = need("cuMemcpyHtoD_v2")
	cuMemcpyDtoH           = need("cuMemcpyDtoH_v2")
	cuPointerGetAttributes = need("cuPointerGetAttributes")
	cuMemGetAddressRange   = need("cuMemGetAddressRange_v2")
	cuIpcGetMemHandle      = need("cuIpcGetMemHandle")
	cuIpcOpenMemHandle     = need("cuIpcOpenMemHandle_v2")
	cuIpcCloseMemHandle    = need("cuIpcCloseMemHandle")
)

// Alloc returns the address of size bytes of device memory, with any contents.
func (d *Device) Alloc(size int) (addr uint64, err error) {
	err = d.call(cuMemAlloc, uintptr(unsafe.Pointer(&addr)), uintptr(size))
	return addr, err
}

// Free frees what Alloc returned, once queued work no longer uses it.
func (d *Device) Free(addr uint64) error { return d.quick(cuMemFree, uintptr(addr)) }

// AllocPinned returns host memory that kernels can reach at its own address.
func (d *Device) AllocPinned(size int) ([]byte, error) {
	const deviceMap = 2
	var first *byte
	if err := d.call(cuMemHostAlloc, uintptr(unsafe.Pointer(&first)), uintptr(size), deviceMap); err != nil {
		return nil, err
	}
	return unsafe.Slice(first, size), nil
}

// FreePinned frees what AllocPinned returned. It ignores nil.
func (d *Device) FreePinned(b []byte) error {
	if b == nil {
		return nil
	}
	return d.call(cuMemFreeHost, uintptr(unsafe.Pointer(&b[0])))
}

// Upload copies src to the device in the order of the default stream. The copy may
// still be under way on return, but src may be reused.
func (d *Device) Upload(dst uint64, src []byte) error {
	return d.call(cuMemcpyHtoD, uintptr(dst), uintptr(unsafe.Pointer(unsafe.SliceData(src))), uintptr(len(src)))
}

// Download fills dst from the device in the order of the default stream.
func (d *Device) Download(dst []byte, src uint64) error {
	return d.call(cuMemcpyDtoH, uintptr(unsafe.Pointer(unsafe.SliceData(dst))), uintptr(src), uintptr(len(dst)))
}

// A Region is an allocation as the driver knows it, whoever made it.
type Region struct {
	ID         uint64 // never reused within a process
	Addr, Size uint64
}

// Region returns the allocation of d's memory that holds addr, if there is one. For memory
// from cuMemMap, it has the bounds of the reserved addresses and the ID of the chunk at addr.
func (d *Device) Region(addr uint64) (r Region, ok bool, err error) {
	const memoryType, bufferID, deviceOrdinal, rangeStart, rangeSize = 2, 7, 9, 11, 12
	const deviceMemory = 2
	q := &struct {
		attributes    [5]uint32
		answers       [5]unsafe.Pointer
		region        Region
		kind, ordinal int32
	}{attributes: [5]uint32{memoryType, deviceOrdinal, bufferID, rangeStart, rangeSize}}
	q.answers = [5]unsafe.Pointer{
		unsafe.Pointer(&q.kind), unsafe.Pointer(&q.ordinal),
		unsafe.Pointer(&q.region.ID), unsafe.Pointer(&q.region.Addr), unsafe.Pointer(&q.region.Size),
	}
	err = d.call(cuPointerGetAttributes, uintptr(len(q.attributes)),
		uintptr(unsafe.Pointer(&q.attributes)), uintptr(unsafe.Pointer(&q.answers)), uintptr(addr))
	runtime.KeepAlive(q)
	return q.region, err == nil && q.kind == deviceMemory && int(q.ordinal) == d.Ordinal, err
}

// Chunk is Region with the bounds of what has that ID, which differ for memory from cuMemMap.
func (d *Device) Chunk(addr uint64) (r Region, ok bool, err error) {
	r, ok, err = d.Region(addr)
	if !ok {
		return r, false, err
	}
	err = d.call(cuMemGetAddressRange, uintptr(unsafe.Pointer(&r.Addr)), uintptr(unsafe.Pointer(&r.Size)), uintptr(addr))
	if errors.Is(err, NotFound) || errors.Is(err, InvalidValue) { // reserved, but not mapped
		return r, false, nil
	}
	return r, err == nil, err
}

// End returns the address after r.
func (r Region) End() uint64 { return r.Addr + r.Size }

// ipcHandle is a CUipcMemHandle. It is passed by value, which each architecture does
// in its own way, so openIPC goes through reflection.
type ipcHandle struct{ bytes [64]byte }

var openIPC func(addr *uint64, handle ipcHandle, flags uint32) uint32

// ExportIPC names, for other processes, the allocation that starts at addr.
func (d *Device) ExportIPC(addr uint64) (handle [64]byte, err error) {
	err = d.call(cuIpcGetMemHandle, uintptr(unsafe.Pointer(&handle)), uintptr(addr))
	return handle, err
}

// OpenIPC maps another process's allocation.
func (d *Device) OpenIPC(handle [64]byte) (addr uint64, err error) {
	if err := d.enter(); err != nil {
		return 0, err
	}
	defer leave()
	const lazyEnablePeerAccess = 1
	err = cuIpcOpenMemHandle.check(uintptr(openIPC(&addr, ipcHandle{handle}, lazyEnablePeerAccess)))
	return addr, err
}

// CloseIPC unmaps what OpenIPC returned.
func (d *Device) CloseIPC(addr uint64) error { return d.quick(cuIpcCloseMemHandle, uintptr(addr)) }
