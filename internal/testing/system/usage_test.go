package system

import (
	"fmt"
	"os"
	"runtime"
	"runtime/debug"
	"strings"
)

// usage is what a process holds. Without Linux's /proc, most of it is zero.
type usage struct {
	PeakKiB, ResidentKiB, PageTablesKiB, HeapKiB int
	Descriptors, Mappings, Goroutines            int
}

func measure() usage {
	runtime.GC() // pools take two collections to empty
	debug.FreeOSMemory()
	var heap runtime.MemStats
	runtime.ReadMemStats(&heap)
	descriptors, _ := os.ReadDir("/proc/self/fd")
	mappings, _ := os.ReadFile("/proc/self/maps")
	return usage{
		PeakKiB: status("VmHWM"), ResidentKiB: status("VmRSS"), PageTablesKiB: status("VmPTE"), HeapKiB: int(heap.HeapAlloc >> 10),
		Descriptors: len(descriptors), Mappings: strings.Count(string(mappings), "\n"), Goroutines: runtime.NumGoroutine(),
	}
}

func status(field string) (kib int) {
	text, _ := os.ReadFile("/proc/self/status")
	_, rest, _ := strings.Cut(string(text), field+":")
	_, _ = fmt.Sscan(rest, &kib)
	return kib
}
