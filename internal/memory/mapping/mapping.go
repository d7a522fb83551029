// Package mapping allocates memory outside the Go heap, where a refusal is an error
// rather than a crash, the collector does not count it, and other processes can map it.
package mapping

import (
	"fmt"
	"os"
	"sync/atomic"

	"golang.org/x/sys/unix"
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

// Private maps size bytes, at least 1, for an array of this process alone.
func Private(size int) (*Mapping, error) { return allocate(ForArray, size) }

func allocate(use Use, size int) (*Mapping, error) {
	length := size
	if size >= leastHuge { // the kernel then aligns it to huge pages too
		length = (size + hugePage - 1) &^ (hugePage - 1)
	}
	m, err := place(use, length)
	if err != nil {
		return nil, fmt.Errorf("cannot allocate %d bytes: %w", size, Explain(err))
	}
	m.size = size
	preferHugePages(m.data)
	return m, nil
}

// Shared maps size bytes, at least 1, that other processes can map through File. The
// memory has no name, so it is gone with the last process that uses it.
func Shared(use Use, size int) (*Mapping, error) {
	// The kernel refuses private memory that it could never provide, but would grant
	// any amount of shared memory and kill the process later. So ask for private first.
	m, err := allocate(use, size)
	if err != nil {
		return nil, err
	}
	m.file, err = newFile(size)
	if err == nil {
		_, err = mapAt(m.data, size, unix.MAP_SHARED, int(m.file.Fd()))
	}
	if err != nil {
		m.Unmap()
		return nil, fmt.Errorf("cannot allocate %d bytes of shared memory: %w", size, Explain(err))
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
	m, err := allocate(ForRuntime, size)
	if err == nil {
		m.Unmap()
	}
	return err
}

// Open maps the whole of another process's File.
func Open(use Use, file *os.File) (*Mapping, error) {
	info, err := file.Stat()
	if err != nil {
		return nil, err
	}
	m, err := allocate(use, int(info.Size())) // for its well-aligned addresses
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
	unmap(m.data)
}
