package mapping

import (
	"os"
	"slices"
	"sync"

	"golang.org/x/sys/unix"
)

// Retired addresses lie idle until this many ranges, or bytes, have followed them. They
// cannot do so for ever: a process has about 128 TiB, and the page tables of idle
// ranges stay in memory.
const (
	quarantineRanges = 4096
	quarantineBytes  = 16 << 40
)

var retired struct {
	sync.Mutex
	ranges [][]byte // oldest first
	bytes  int
}

// Hold keeps the memory until one more call of Retire.
func (m *Mapping) Hold() { m.others.Add(1) }

// Retire frees memory to which the program may have kept a slice. The addresses stay
// valid. Through their quarantine they read as zeros, at no cost until they are written.
func (m *Mapping) Retire() {
	if m.others.Add(-1) >= 0 {
		return
	}
	m.CloseFile()
	addresses := m.reused
	if addresses == nil {
		addresses = m.data
	}
	page := os.Getpagesize()
	addresses, err := mapAt(addresses, (len(addresses)+page-1)/page*page, private|unix.MAP_NORESERVE, -1)
	if err != nil {
		return
	}
	retired.Lock()
	defer retired.Unlock()
	retired.ranges = append(retired.ranges, addresses)
	retired.bytes += len(addresses)
}

// reusable returns at least size bytes of addresses that have served their quarantine, or nil.
func reusable(size int) []byte {
	retired.Lock()
	defer retired.Unlock()
	laterBytes := retired.bytes
	for i, old := range retired.ranges {
		if laterBytes -= len(old); laterBytes < quarantineBytes && len(retired.ranges)-1-i < quarantineRanges {
			break
		}
		if size <= len(old) && len(old) <= 2*size+os.Getpagesize() {
			retired.ranges = slices.Delete(retired.ranges, i, i+1)
			retired.bytes -= len(old)
			return old
		}
	}
	return nil
}
