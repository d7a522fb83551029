package mapping

import (
	"errors"
	"math/rand/v2"
	"unsafe"

	"golang.org/x/sys/unix"

	"github.com/rankfold/rankfold/internal/memory/view"
)

// A Use decides which addresses memory may get.
type Use int

const (
	// ForArray memory may get the addresses of a retired mapping.
	ForArray Use = iota
	// ForRuntime memory never gets retired addresses, so no slice that the program has kept can reach it.
	ForRuntime
)

// place maps length bytes of private memory. If the system refuses them for what the
// retired ranges take up, it gives those back, the oldest first.
func place(use Use, length int) (*Mapping, error) {
	var reused []byte
	if use == ForArray {
		reused = reusable(length)
	}
	for {
		data, err := mapFor(use, reused, length)
		if err == nil {
			return &Mapping{data: data, reused: reused}, nil
		}
		if !errors.Is(err, unix.ENOMEM) || !lacksAddresses(length) || !giveBackOldest() {
			if reused != nil {
				retire(reused)
			}
			return nil, err
		}
	}
}

// lacksAddresses reports whether length bytes are refused even when nothing is to back
// them, though an empty process could have them.
func lacksAddresses(length int) bool {
	const largestArray = 1 << 46
	if length > min(limit(unix.RLIMIT_AS), largestArray) {
		return false
	}
	data, err := mapAt(nil, length, private|unix.MAP_NORESERVE, -1)
	if err == nil {
		unmap(data)
	}
	return err != nil
}

var errNoFreshAddresses = errors.New("all free addresses once were an array's")

func mapFor(use Use, reused []byte, length int) ([]byte, error) {
	if use == ForArray {
		return mapAt(reused, length, private, -1)
	}
	// The system likes to fill the holes that were given back, so ask for a place below them.
	const tries, window = 16, 64 << 30
	var hint unsafe.Pointer
	for range tries {
		data, err := mapNear(hint, length, private, -1)
		if err != nil {
			return nil, err
		}
		above, stale := wasGivenBack(data)
		if !stale {
			return data, nil
		}
		unmap(data)
		hint = unsafe.Add(unsafe.Pointer(&data[0]), -above-length-hugePage*(1+rand.IntN(window/hugePage)))
	}
	return nil, errNoFreshAddresses
}

// mapAt maps size bytes in place of at, or anywhere if at is nil.
func mapAt(at []byte, size, flags, fd int) ([]byte, error) {
	if view.Address(at) != 0 {
		flags |= unix.MAP_FIXED
	}
	return mapNear(unsafe.Pointer(unsafe.SliceData(at)), size, flags, fd)
}

func mapNear(hint unsafe.Pointer, size, flags, fd int) ([]byte, error) {
	start, err := unix.MmapPtr(fd, 0, hint, uintptr(size), readWrite, flags)
	if err != nil {
		return nil, err
	}
	return unsafe.Slice((*byte)(start), size), nil
}

func unmap(data []byte) {
	_ = unix.MunmapPtr(unsafe.Pointer(&data[0]), uintptr(len(data))) // fails only for a range that is not ours
}
