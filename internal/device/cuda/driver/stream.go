package driver

import (
	"sync"
	"unsafe"
)

var (
	cuStreamCreate      = need("cuStreamCreate")
	cuStreamDestroy     = need("cuStreamDestroy_v2")
	cuStreamSynchronize = need("cuStreamSynchronize")
	cuMemcpyAsync       = need("cuMemcpyAsync")
	cuMemsetD8Async     = need("cuMemsetD8Async")
	cuLaunchKernel      = need("cuLaunchKernel")
	cuEventCreate       = need("cuEventCreate")
	cuEventDestroy      = need("cuEventDestroy_v2")
	cuEventRecord       = need("cuEventRecord")
	cuEventSynchronize  = need("cuEventSynchronize")
)

// A Stream is a queue of work on a device. Queueing and waiting do not allocate.
type Stream struct {
	device *Device
	handle uintptr
}

// DefaultStream returns CUDA's legacy default stream.
func (d *Device) DefaultStream() Stream { return Stream{device: d} }

// NewStream returns a stream that is not ordered against any other.
func (d *Device) NewStream() (Stream, error) {
	const nonBlocking = 1
	var handle uintptr
	err := d.call(cuStreamCreate, uintptr(unsafe.Pointer(&handle)), nonBlocking)
	return Stream{d, handle}, err
}

// Close frees a stream that NewStream made.
func (s Stream) Close() error { return s.device.quick(cuStreamDestroy, s.handle) }

// Wait returns once everything queued is done.
func (s Stream) Wait() error { return s.device.quick(cuStreamSynchronize, s.handle) }

// Copy queues a copy within or between device and pinned memory.
func (s Stream) Copy(dst, src uint64, size int) error {
	return s.device.quick(cuMemcpyAsync, uintptr(dst), uintptr(src), uintptr(size), s.handle)
}

// Clear queues the zeroing of device memory.
func (s Stream) Clear(addr uint64, size int) error {
	return s.device.quick(cuMemsetD8Async, uintptr(addr), 0, uintptr(size), s.handle)
}

// A Shape is the size of a launch.
type Shape struct {
	Grid, Block [3]uint32
	Shared      uint32 // bytes of dynamic shared memory
}

// MaxParams is the most bytes of parameters that a kernel can take.
const MaxParams = 4096

// launchArgs is what cuLaunchKernel reads through pointers. It lives on the heap,
// where Go does not move it.
type launchArgs struct {
	params [MaxParams]byte
	size   int
	extra  [5]uintptr
}

var launches = sync.Pool{New: func() any { return new(launchArgs) }}

// Launch queues a kernel. params holds its parameters, laid out as a C struct.
func (s Stream) Launch(k Kernel, shape Shape, params []byte) error {
	const end, bufferPointer, bufferSize = 0, 1, 2
	a := launches.Get().(*launchArgs)
	a.size = copy(a.params[:], params)
	a.extra = [5]uintptr{
		bufferPointer, uintptr(unsafe.Pointer(&a.params)), bufferSize, uintptr(unsafe.Pointer(&a.size)), end,
	}
	var extra uintptr
	if a.size > 0 {
		extra = uintptr(unsafe.Pointer(&a.extra))
	}
	err := s.device.quick(cuLaunchKernel, uintptr(k),
		uintptr(shape.Grid[0]), uintptr(shape.Grid[1]), uintptr(shape.Grid[2]),
		uintptr(shape.Block[0]), uintptr(shape.Block[1]), uintptr(shape.Block[2]),
		uintptr(shape.Shared), s.handle, 0, extra)
	launches.Put(a)
	return err
}

// An Event is a point in one stream.
type Event struct {
	stream Stream
	handle uintptr
}

// NewEvent returns an event of s. Waiting for it spins, unless sleep is set.
func (s Stream) NewEvent(sleep bool) (Event, error) {
	const blockingSync, disableTiming = 1, 2
	flags := uintptr(disableTiming)
	if sleep {
		flags |= blockingSync
	}
	var handle uintptr
	if err := s.device.call(cuEventCreate, uintptr(unsafe.Pointer(&handle)), flags); err != nil {
		return Event{}, err
	}
	return Event{s, handle}, nil
}

// Record moves e to the end of its stream.
func (e Event) Record() error { return e.stream.device.quick(cuEventRecord, e.handle, e.stream.handle) }

// Wait returns once everything before e is done.
func (e Event) Wait() error { return e.stream.device.quick(cuEventSynchronize, e.handle) }

// Close frees e. It ignores the zero value.
func (e Event) Close() error {
	if e.handle == 0 {
		return nil
	}
	return e.stream.device.quick(cuEventDestroy, e.handle)
}
