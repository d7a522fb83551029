package mapping

import (
	"slices"
	"sync"

	"golang.org/x/sys/unix"
)

const (
	// quarantine is how much retired address space, of about 128 TiB, lies idle before
	// the oldest is used again.
	quarantine = 16 << 40
	// Smaller ranges are not worth remembering.
	leastReused = 1 << 20
)

var retired struct {
	sync.Mutex
	ranges [][]byte // oldest first
	bytes  int
}

// Retire frees memory to which the program may have kept a slice. The addresses stay
// valid and read as zeros, at no cost until they are written.
func (m *Mapping) Retire() {
	m.CloseFile()
	if _, err := mapAt(m.data, len(m.data), private|unix.MAP_NORESERVE, -1); err != nil || len(m.data) < leastReused {
		return
	}
	retired.Lock()
	defer retired.Unlock()
	retired.ranges = append(retired.ranges, m.data)
	retired.bytes += len(m.data)
}

// reusable returns size bytes of addresses that have served their quarantine, or nil.
func reusable(size int) []byte {
	retired.Lock()
	defer retired.Unlock()
	spare := retired.bytes - quarantine
	for i := 0; size >= leastReused && spare > 0 && i < len(retired.ranges); i++ {
		old := retired.ranges[i]
		if size <= len(old) && len(old) <= 2*size {
			retired.ranges = slices.Delete(retired.ranges, i, i+1)
			retired.bytes -= len(old)
			return old[:size]
		}
		spare -= len(old)
	}
	return nil
}
