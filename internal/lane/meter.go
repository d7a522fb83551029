package lane

import (
	"sync"
	"time"
)

// A Meter times the waits of one [Waiter], for any goroutine to read.
type Meter struct {
	mu      sync.Mutex
	ended   time.Duration // the sum of the waits that are over
	waiting bool
	began   time.Duration // since the epoch
	peer    int
}

// epoch lets a meter read only the monotonic clock; time.Now reads two.
var epoch = time.Now()

// A Reading is what a [Meter] shows.
type Reading struct {
	Total   time.Duration // of all waits, the current one included
	Waiting bool
	Current time.Duration // how long the current wait has lasted
	Peer    int           // whom it is for
}

// Longer returns the reading whose current wait is the older.
func Longer(a, b Reading) Reading {
	if b.Waiting && b.Current >= a.Current {
		return b
	}
	return a
}

// Read returns the waits up to now.
func (m *Meter) Read() Reading {
	m.mu.Lock()
	defer m.mu.Unlock()
	if !m.waiting {
		return Reading{Total: m.ended}
	}
	current := time.Since(epoch) - m.began
	return Reading{Total: m.ended + current, Waiting: true, Current: current, Peer: m.peer}
}

func (m *Meter) begin(peer int) {
	m.mu.Lock()
	defer m.mu.Unlock()
	m.waiting, m.began, m.peer = true, time.Since(epoch), peer
}

func (m *Meter) end() {
	m.mu.Lock()
	defer m.mu.Unlock()
	m.ended += time.Since(epoch) - m.began
	m.waiting = false
}
