// Package mapping allocates memory outside the Go heap, where a refusal is an error
// rather than a crash, the collector does not count it, and other processes can map it.
package mapping

import (
	"fmt"
	"os"
	"sync/atomic"
	"unsafe"

	"golang.org/x/sys/unix"

	"github.com/rankfold/rankfold/internal/view"
)

const (
	readWrite = unix.PROT_READ | unix.PROT_WRITE
	private   = unix.MAP_PRIVATE | unix.MAP_ANON

	hugePage  = 2 << 20
	leastHuge = 2 * hugePage
)

// A Mapping is zeroed, page-aligned memory. It ends with one Unmap or Retire.
type Mapping struct {
	data   []byte // all that is mapped
	size   int    // what was asked for
	reused []byte // the retired range that data starts, if any
	file   *os.File
	others atomic.Int32 // holders besides the first
}

// Private maps size bytes, at least 1, for this process alone.
func Private(size int) (*Mapping, error) {
	length := size
	if size >= leastHuge { // the kernel then aligns it to huge pages too
		length = (size + hugePage - 1) &^ (hugePage - 1)
	}
	reused := reusable(length)
	data, err := mapAt(reused, length, private, -1)
	if err != nil {
		return nil, fmt.Errorf("cannot allocate %d bytes: %w", size, err)
	}
	preferHugePages(data)
	return &Mapping{data: data, size: size, reused: reused}, nil
}

// Shared maps size bytes, at least 1, that other processes can map through File. The
// memory has no name, so it is gone with the last process that uses it.
func Shared(size int) (*Mapping, error) {
	// The kernel refuses private memory that it could never provide, but would grant
	// any amount of shared memory and kill the process later. So ask for private first.
	m, err := Private(size)
	if err != nil {
		return nil, err
	}
	if m.file, err = newFile(size); err == nil {
		_, err = mapAt(m.data, size, unix.MAP_SHARED, int(m.file.Fd()))
	}
	if err != nil {
		m.Unmap()
		return nil, fmt.Errorf("cannot allocate %d bytes of shared memory: %w", size, err)
	}
	makeHugePages(m.Bytes())
	return m, nil
}

// Probe returns an error if the system would refuse the Go heap size bytes, which is fatal there.
func Probe(size int) error {
	const worthAsking = 64 << 20
	if size < worthAsking {
		return nil
	}
	m, err := Private(size)
	if err == nil {
		m.Unmap()
	}
	return err
}

// Open maps the whole of another process's File.
func Open(file *os.File) (*Mapping, error) {
	info, err := file.Stat()
	if err != nil {
		return nil, err
	}
	m, err := Private(int(info.Size())) // for its well-aligned addresses
	if err != nil {
		return nil, err
	}
	if _, err := mapAt(m.data, m.size, unix.MAP_SHARED, int(file.Fd())); err != nil {
		m.Unmap()
		return nil, fmt.Errorf("cannot map %d bytes of shared memory: %w", m.size, err)
	}
	return m, nil
}

// Bytes returns the memory.
func (m *Mapping) Bytes() []byte { return m.data[:m.size:m.size] }

// File returns the file behind shared memory, or nil.
func (m *Mapping) File() *os.File { return m.file }

// CloseFile gives up the file, once all who need it have it. The memory stays.
func (m *Mapping) CloseFile() {
	if m.file != nil {
		_ = m.file.Close() // nothing is written through it
		m.file = nil
	}
}

// Unmap frees memory to which no slice remains.
func (m *Mapping) Unmap() {
	if m.reused != nil { // one may remain from the addresses' earlier life
		m.Retire()
		return
	}
	m.CloseFile()
	_ = unix.MunmapPtr(unsafe.Pointer(&m.data[0]), uintptr(len(m.data))) // fails only for a range that is not ours
}

// mapAt maps size bytes in place of at, or anywhere if at is nil.
func mapAt(at []byte, size, flags, fd int) ([]byte, error) {
	if view.Address(at) != 0 {
		flags |= unix.MAP_FIXED
	}
	start, err := unix.MmapPtr(fd, 0, unsafe.Pointer(unsafe.SliceData(at)), uintptr(size), readWrite, flags)
	if err != nil {
		return nil, err
	}
	return unsafe.Slice((*byte)(start), size), nil
}
