package mapping

import (
	"os"
	"slices"
	"sync"

	"golang.org/x/sys/unix"

	"github.com/rankfold/rankfold/internal/memory/view"
)

// Retired addresses lie idle until this many ranges, or bytes, have followed them. They
// cannot do so for ever: a process has about 128 TiB, and the page tables of idle
// ranges stay in memory.
const (
	quarantineRanges = 4096
	quarantineBytes  = 16 << 40
)

// Under ulimit -v, Go's heap needs addresses too, and a refusal is fatal there. So the
// quarantine is at most the limit over quarantineShare, and what has left it is given back
// while retired ranges take more than the limit over retiredShare.
const (
	quarantineShare = 16
	retiredShare    = 4
)

var retired struct {
	sync.Mutex
	ranges [][]byte // oldest first
	bytes  int

	low, high uintptr // all that was given back lies between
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
	retire(addresses)
}

func retire(addresses []byte) {
	page := os.Getpagesize()
	addresses, err := mapAt(addresses, (len(addresses)+page-1)/page*page, private|unix.MAP_NORESERVE, -1)
	if err != nil {
		return
	}
	retired.Lock()
	defer retired.Unlock()
	retired.ranges = append(retired.ranges, addresses)
	retired.bytes += len(addresses)
	space := limit(unix.RLIMIT_AS)
	for retired.bytes > space/retiredShare && hasLeftQuarantine(0, retired.bytes-len(retired.ranges[0]), space) {
		giveBack()
	}
}

// hasLeftQuarantine reports whether range i, which laterBytes have followed, is out of quarantine
// in a process that may have space bytes of addresses. The caller holds the lock.
func hasLeftQuarantine(i, laterBytes, space int) bool {
	return laterBytes >= min(quarantineBytes, space/quarantineShare) || len(retired.ranges)-1-i >= quarantineRanges
}

// reusable returns at least size bytes of addresses that have left quarantine, or nil.
func reusable(size int) []byte {
	retired.Lock()
	defer retired.Unlock()
	laterBytes, space := retired.bytes, limit(unix.RLIMIT_AS)
	for i, old := range retired.ranges {
		laterBytes -= len(old)
		if !hasLeftQuarantine(i, laterBytes, space) {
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

// giveBackOldest unmaps the oldest retired range, and reports whether there was one.
func giveBackOldest() bool {
	retired.Lock()
	defer retired.Unlock()
	if len(retired.ranges) == 0 {
		return false
	}
	giveBack()
	return true
}

// giveBack unmaps the oldest range. The caller holds the lock.
func giveBack() {
	old := retired.ranges[0]
	retired.ranges, retired.bytes = retired.ranges[1:], retired.bytes-len(old)
	start := view.Address(old)
	if retired.high == 0 || start < retired.low {
		retired.low = start
	}
	retired.high = max(retired.high, start+uintptr(len(old)))
	unmap(old)
}

// wasGivenBack reports whether data may lie where a retired range did, and how far it
// starts above the lowest of those.
func wasGivenBack(data []byte) (above int, stale bool) {
	retired.Lock()
	defer retired.Unlock()
	start := view.Address(data)
	return int(start) - int(retired.low), start < retired.high && start+uintptr(len(data)) > retired.low
}
