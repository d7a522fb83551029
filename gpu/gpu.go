// Package gpu opens NVIDIA GPUs, holds buffers on them, and launches your own kernels.
// Package collective/ongpu runs collectives on those buffers.
//
// It needs Linux and the NVIDIA driver (CUDA 11.4 or later), but neither cgo nor the
// CUDA toolkit. Elsewhere, and with the build tag nogpu, it builds and finds no GPU.
// It uses each GPU's primary context, so device pointers can be shared with the CUDA
// runtime and the libraries built on it. Everything may be used from any goroutine.
//
// # Order of work
//
// Kernels and copies asked of this package run in order on the device's default stream
// (CUDA's legacy stream 0). [Kernel.Launch] only queues; copies return when done.
//
// A collective call on GPU memory first waits for what was queued through this package. It
// then works on a stream of its own, and returns with its results complete, for any stream
// to read. One-sided access to a GPU array, from any rank, waits in the same way.
//
// Nothing waits for work that another library has queued, on the default stream or any
// other. Finish it, with cudaStreamSynchronize for example, before handing its memory
// to this package or to a collective call; and call [Device.Wait] before that library
// reads what a kernel launched here wrote.
//
// # Failures
//
// A kernel's fault, such as a bad address, is reported by the next call that waits.
// CUDA then refuses all work on that GPU until the process ends. If the program imports
// gpu/nvml, such errors also tell of the GPU's health.
package gpu

import "github.com/rankfold/rankfold/internal/device/cuda"

// ErrNoGPU is wrapped by the errors of [Count] and [Open] when there is no driver, no
// visible GPU, or none of that ordinal.
var ErrNoGPU = cuda.ErrNoGPU

// A Device is one GPU. It stays open until the process ends.
type Device cuda.GPU

// Count returns the number of GPUs that CUDA_VISIBLE_DEVICES leaves visible. If there
// are none, the error says why.
func Count() (int, error) { return cuda.Count() }

// Open returns the visible GPU of that ordinal, counting from 0: the same *Device each
// time. It touches no other GPU, and takes no memory on this one until it is used.
func Open(ordinal int) (*Device, error) {
	g, err := cuda.Open(ordinal)
	return (*Device)(g), err
}

func (d *Device) gpu() *cuda.GPU { return (*cuda.GPU)(d) }

// Ordinal returns the number that d was opened with.
func (d *Device) Ordinal() int { return d.gpu().Ordinal() }

// Name returns d's model, such as "NVIDIA H100 80GB HBM3".
func (d *Device) Name() string { return d.gpu().Name() }

// UUID returns d's identity, the same in every process, in the form "GPU-…" that
// CUDA_VISIBLE_DEVICES and package gpu/nvml take.
func (d *Device) UUID() string { return cuda.FormatUUID(d.gpu().UUID()) }

// Memory returns the size of d's memory in bytes.
func (d *Device) Memory() int { return d.gpu().Memory() }

// Wait returns once the kernels launched on d through this package are done.
func (d *Device) Wait() error {
	if d == nil {
		return errNilDevice
	}
	return d.gpu().Wait()
}
