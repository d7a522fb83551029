package tcp

import (
	"sync"
	"sync/atomic"
	"time"

	"github.com/rankfold/rankfold/internal/tuning"
)

// A watch decides when the poller attends to one socket.
//
// While the system watches a socket, each packet wakes a thread, which costs more than the packet
// itself. So a caller that polls takes a lease, during which the system does not watch for arrivals.
// The lease ends when the caller goes to sleep, or when nobody has polled for tuning.PollLease.
// That is the longest that a program can delay an acknowledgement or a one-sided request.
type watch struct {
	poller *poller
	socket socket
	serve  func()

	leased, polled atomic.Bool // the former is written under mu

	mu      sync.Mutex
	armed   interest // what the system will report, once
	blocked bool     // there are bytes for which the socket had no room
	slept   time.Time
	removed bool
}

// An interest is what the poller waits for.
type interest struct{ readable, writable bool }

// sleeperPriority is how long a sleeper keeps others from taking a lease. The goroutine that serves
// one-sided requests always sleeps, and should be quick while they come and cost nothing afterwards.
const sleeperPriority = time.Second

// lease notes that a caller polls. alone says that no other sleeps on the socket.
func (w *watch) lease(alone bool) {
	if w.leased.Load() {
		if !w.polled.Load() {
			w.polled.Store(true)
		}
		return
	}
	w.mu.Lock()
	defer w.mu.Unlock()
	if !w.removed && !w.leased.Load() && (alone || time.Since(w.slept) > sleeperPriority) {
		w.leased.Store(true)
		w.polled.Store(true)
		w.arm()
		w.poller.leases.add(w)
	}
}

// renew ends a lease under which nobody has polled since the last call, and reports whether it goes on.
func (w *watch) renew() bool {
	w.mu.Lock()
	defer w.mu.Unlock()
	if !w.polled.Swap(false) {
		w.leased.Store(false)
		w.arm()
	}
	return w.leased.Load()
}

// wake ends any lease, for a caller that is going to sleep.
func (w *watch) wake() {
	w.mu.Lock()
	defer w.mu.Unlock()
	w.slept = time.Now()
	w.leased.Store(false)
	w.arm()
}

func (w *watch) setBlocked(blocked bool) {
	w.mu.Lock()
	defer w.mu.Unlock()
	w.blocked = blocked
	w.arm()
}

// fire acts on the system's report, after which it reports nothing until it is asked again.
func (w *watch) fire() {
	w.serve()
	w.mu.Lock()
	defer w.mu.Unlock()
	w.armed = interest{}
	w.arm()
}

// remove ends the watch. It must come before the socket is closed, and may be repeated.
func (w *watch) remove() {
	w.mu.Lock()
	defer w.mu.Unlock()
	if !w.removed {
		w.removed = true
		w.poller.remove(w)
	}
}

// arm tells the system of any change of interest. The caller holds w.mu.
func (w *watch) arm() {
	wanted := interest{readable: !w.leased.Load(), writable: w.blocked}
	if wanted != w.armed && !w.removed {
		w.armed = wanted
		w.poller.arm(w.socket, wanted)
	}
}

// leases renews the leases of all of a rank's sockets on one timer, which runs only while there are any.
type leases struct {
	mu       sync.Mutex
	timer    *time.Timer
	current  map[*watch]bool
	renewing []*watch // only for its memory
}

func (l *leases) add(w *watch) {
	l.mu.Lock()
	defer l.mu.Unlock()
	if l.timer == nil {
		l.current = make(map[*watch]bool)
		l.timer = time.AfterFunc(tuning.PollLease/2, l.renewAll)
	} else if len(l.current) == 0 {
		l.timer.Reset(tuning.PollLease / 2)
	}
	l.current[w] = true
}

func (l *leases) renewAll() {
	l.mu.Lock()
	watches := l.renewing[:0]
	l.renewing = nil
	for w := range l.current {
		watches = append(watches, w)
	}
	clear(l.current)
	l.mu.Unlock()

	for _, w := range watches {
		if w.renew() {
			l.add(w)
		}
	}

	l.mu.Lock()
	defer l.mu.Unlock()
	l.renewing = watches
}
