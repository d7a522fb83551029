package bench

import (
	"bytes"
	"errors"
	"fmt"

	"golang.org/x/sys/unix"

	"github.com/rankfold/rankfold/collective"
	"github.com/rankfold/rankfold/collective/ongpu"
	"github.com/rankfold/rankfold/gpu"
	"github.com/rankfold/rankfold/internal/device/cuda"
	"github.com/rankfold/rankfold/internal/memory/view"
)

// A buffer is bytes on the host, or else on a GPU.
type buffer struct {
	host   []byte
	device gpu.Buffer[byte]
}

// bufferAs is view.As for GPU memory. The buffers here are aligned for their trial's type.
func bufferAs[To, From any](b gpu.Buffer[From]) gpu.Buffer[To] {
	return gpu.Buffer[To](cuda.TypedAs[To](cuda.Typed[From](b).Erased()))
}

// chunkBytes is how much of a buffer is staged at a time: a whole number of any element.
const chunkBytes = 1 << 20

func (b buffer) fill(from source) error {
	if b.host != nil {
		from(b.host, 0)
		return nil
	}
	stage := make([]byte, min(chunkBytes, b.device.Len()))
	for at := 0; at < b.device.Len(); at += chunkBytes {
		chunk := stage[:min(chunkBytes, b.device.Len()-at)]
		from(chunk, at)
		if err := b.device.Slice(at, at+len(chunk)).CopyFrom(chunk); err != nil {
			return err
		}
	}
	return nil
}

// countWrong returns how many elements of the given size differ in any bit from want.
func (b buffer) countWrong(want source, size int) (int, error) {
	length := len(b.host) + b.device.Len()
	expected, stage := make([]byte, min(chunkBytes, length)), make([]byte, min(chunkBytes, b.device.Len()))
	wrong := 0
	for at := 0; at < length; at += chunkBytes {
		n := min(chunkBytes, length-at)
		got := stage
		if b.host != nil {
			got = b.host[at:]
		} else if err := b.device.Slice(at, at+n).CopyTo(stage[:n]); err != nil {
			return 0, err
		}
		want(expected[:n], at)
		if bytes.Equal(got[:n], expected[:n]) {
			continue
		}
		for i := 0; i < n; i += size {
			if !bytes.Equal(got[i:i+size], expected[i:i+size]) {
				wrong++
			}
		}
	}
	return wrong, nil
}

// onHost returns a buffer of n elements. It is mapped, as a large malloc is, so that a size
// past the host's memory is an error where Go's heap would crash.
func (t *trial) onHost(n int) buffer {
	if n == 0 || t.err != nil {
		return buffer{}
	}
	memory, err := unix.Mmap(-1, 0, n*t.size, unix.PROT_READ|unix.PROT_WRITE, unix.MAP_PRIVATE|unix.MAP_ANON)
	if err != nil {
		t.ok(fmt.Errorf("allocating %d bytes: %w", n*t.size, err))
		return buffer{}
	}
	t.frees = append(t.frees, func() error { return unix.Munmap(memory) })
	return buffer{host: memory}
}

// onDevice returns a buffer of n elements on the device that is being measured.
func (t *trial) onDevice(n int) buffer {
	if t.device == nil || n == 0 {
		return t.onHost(n)
	}
	memory, err := gpu.Alloc[byte](t.device, n*t.size)
	if t.ok(err) {
		t.frees = append(t.frees, memory.Free)
	}
	return buffer{device: memory}
}

// newArray returns an array of n elements, and this rank's part of it.
func newArray[T collective.Real](t *trial, n, block int) (*collective.Array[T], buffer) {
	var layout []collective.ArrayOption
	if block != Contiguous {
		layout = append(layout, collective.BlockSize(block))
	}
	a, err := ongpu.NewArray[T](t.ctx, t.team, t.device, n, layout...)
	if !t.ok(err) {
		return nil, buffer{}
	}
	t.frees = append(t.frees, func() error { return a.Free(t.ctx) })
	return a, partOf(t, a)
}

// partOf returns this rank's part of an array.
func partOf[T collective.Real](t *trial, a *collective.Array[T]) buffer {
	if t.device == nil {
		return buffer{host: view.Bytes(a.Local())}
	}
	local, err := ongpu.Local(a)
	t.ok(err)
	return buffer{device: bufferAs[byte](local)}
}

// input fills b, and returns it.
func (t *trial) input(b buffer, from source) buffer {
	if t.err == nil {
		t.ok(b.fill(from))
	}
	return b
}

// output notes that the call should leave want in b, and returns b.
func (t *trial) output(b buffer, want source) buffer {
	t.outputs = append(t.outputs, output{b, t.size, want})
	return b
}

// result returns the place for a value that the call returns, which should be want.
func result[T collective.Real](t *trial, want []byte) *T {
	v := new(T)
	t.outputs = append(t.outputs, output{buffer{host: view.Of(v)}, view.SizeOf[T](), repeat(want)})
	return v
}

func (t *trial) free() (err error) {
	for _, free := range t.frees {
		err = errors.Join(err, free())
	}
	return err
}
