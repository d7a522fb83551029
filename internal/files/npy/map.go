package npy

import (
	"errors"
	"fmt"
	"os"

	"golang.org/x/sys/unix"

	"github.com/rankfold/rankfold/internal/arith/number"
)

// A Mapping is a range of elements mapped from a file, read-only.
//
// It shows the file as it is, not as it was. If another program shortens the file,
// touching a lost page raises SIGBUS, which ends the process unless that goroutine has
// called debug.SetPanicOnFault; so does a disk error. Replacing the file by a rename,
// or removing it, is harmless.
type Mapping struct {
	Bytes []byte // aligned for the array's type; writing to it is a fault
	pages []byte
}

// Mappable reports whether the array was opened from an *os.File whose bytes already
// are its elements: in order, aligned, little-endian and not bool.
func (a *Array) Mappable() bool {
	_, isFile := a.file.(*os.File)
	aligned := a.offset%int64(number.Part(a.elem).Size()) == 0
	return isFile && aligned && a.contiguous() && !a.bigEndian && !a.boolean
}

// Map maps count elements from index at on. The mapping outlives the open file. Not every
// file system can map, so be ready to Read instead.
func (a *Array) Map(at, count int) (*Mapping, error) {
	if !a.Mappable() {
		return nil, fmt.Errorf("the file's bytes are not its elements: %w", errors.ErrUnsupported)
	}
	if err := a.checkRange(at, count); err != nil {
		return nil, err
	}
	if count == 0 {
		return &Mapping{}, nil
	}
	file := a.file.(*os.File)
	start, end := a.position(at), a.position(at+count)
	if err := readFull(file, make([]byte, 1), end-1); err != nil {
		return nil, err // an error now is better than a fault later
	}
	lead := start % int64(os.Getpagesize())
	pages, err := unix.Mmap(int(file.Fd()), start-lead, int(end-start+lead), unix.PROT_READ, unix.MAP_SHARED)
	if err != nil {
		return nil, fmt.Errorf("map %s: %w", file.Name(), err)
	}
	return &Mapping{Bytes: pages[lead:], pages: pages}, nil
}

// Close unmaps the elements, which must not be touched again. A second call does nothing.
func (m *Mapping) Close() error {
	pages := m.pages
	*m = (Mapping{})
	if pages == nil {
		return nil
	}
	return unix.Munmap(pages)
}
