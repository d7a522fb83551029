package cuda

import (
	"cmp"
	"errors"
	"fmt"

	"github.com/rankfold/rankfold/internal/device"
)

// A Buffer is a range of an allocation that knows whether it has been freed. The zero
// value is empty and on no GPU.
type Buffer struct {
	allocation *allocation
	addr       uint64
	size       int
	owner      bool // made by NewBuffer, or sliced from one that was
}

// Typed is a Buffer with an element type. Those of different types do not convert to each other.
type Typed[T any] struct {
	_      [0]*T
	buffer Buffer
}

// TypedAs returns b with the element type T. The caller vouches that b can hold it.
func TypedAs[T any](b Buffer) Typed[T] { return Typed[T]{buffer: b} }

// Erased returns b without its element type.
func (b Typed[T]) Erased() Buffer { return b.buffer }

// NewBuffer returns size bytes of zeros.
func (g *GPU) NewBuffer(size int) (Buffer, error) {
	a, err := g.allocate(size)
	if err != nil {
		return Buffer{}, fmt.Errorf("allocating %d bytes (%.1f MiB) on a GPU of %d MiB: %w",
			size, float64(size)/(1<<20), g.Memory()>>20, g.explain(err))
	}
	return Buffer{allocation: a, addr: a.Addr, size: size, owner: true}, nil
}

// BufferOf returns the buffer of a span of g's memory, which it does not own: the
// buffer cannot free the memory, and gives errors once the owner has.
func (g *GPU) BufferOf(s device.Span) (Buffer, error) {
	if s.Size() == 0 {
		return Buffer{allocation: &allocation{gpu: g}}, nil
	}
	g.mu.Lock()
	defer g.mu.Unlock()
	a, err := g.find(s.Addr(), s.Size())
	if err != nil {
		return Buffer{}, err
	}
	return Buffer{allocation: a, addr: s.Addr(), size: s.Size()}, nil
}

// GPU returns the GPU that b is on, or nil for the zero value.
func (b Buffer) GPU() *GPU {
	if b.allocation == nil {
		return nil
	}
	return b.allocation.gpu
}

// Size returns b's length in bytes.
func (b Buffer) Size() int { return b.size }

// Slice returns the bytes [lo, hi) of b, which the caller has checked.
func (b Buffer) Slice(lo, hi int) Buffer {
	b.addr, b.size = b.addr+uint64(lo), hi-lo
	return b
}

// Span returns b's memory, or ErrFreed.
func (b Buffer) Span() (device.Span, error) {
	if b.allocation != nil {
		if err := b.allocation.check(b.addr, b.size); err != nil {
			return device.Span{}, err
		}
	}
	return b.span(), nil
}

func (b Buffer) span() device.Span {
	if b.addr == 0 {
		return device.Span{}
	}
	return device.GPUSpan(b.addr, b.size)
}

// Free frees the whole allocation under b.
func (b Buffer) Free() error {
	if b.allocation == nil {
		return nil
	}
	if !b.owner {
		return errors.New("this buffer borrows its memory, from an array or another library, and cannot free it")
	}
	return b.allocation.free()
}

// Upload copies src, of b's size, to b after the work on the default stream.
func (b Buffer) Upload(src []byte) error {
	return b.use(func(g *GPU) error {
		return cmp.Or(g.driver.Upload(b.addr, src), g.driver.DefaultStream().Wait())
	})
}

// Download copies b to dst, of b's size, after the work on the default stream.
func (b Buffer) Download(dst []byte) error {
	return b.use(func(g *GPU) error { return g.driver.Download(dst, b.addr) })
}

// use calls f, unless b is empty, and keeps the memory from being freed meanwhile.
func (b Buffer) use(f func(*GPU) error) error {
	if b.size == 0 {
		_, err := b.Span()
		return err
	}
	if err := b.allocation.hold(b.addr, b.size); err != nil {
		return err
	}
	return cmp.Or(b.GPU().explain(f(b.GPU())), b.allocation.release())
}
