package shm

import (
	"runtime"
	"sync/atomic"
	"time"

	"github.com/rankfold/rankfold/internal/lane"
	"github.com/rankfold/rankfold/internal/tuning"
)

// A ringLane is two rings. Each side makes the one that it writes and offers it to the
// other, so the incoming ring may arrive before or after the lane is opened. The outgoing
// one may come late too: until the offer is on its way, the lane has no credit.
type ringLane struct {
	transport *Transport
	key       laneKey
	out, in   atomic.Pointer[ring]
	full      bool      // the last Reserve was fruitless
	empty     bool      // the last Peek was fruitless
	yielding  time.Time // since when the current wait has offered its processor

	// Guarded by the transport's lock.
	bell  lane.Bell
	frees []func()
}

func (l *ringLane) Reserve(n int) []byte {
	var frame []byte
	if out := l.out.Load(); out != nil {
		frame = out.reserve(n)
	}
	l.full = frame == nil
	return frame
}

func (l *ringLane) Commit() {
	if l.out.Load().commit() {
		l.transport.fabric.wake(l.key)
	}
}

func (l *ringLane) Peek() []byte {
	var frame []byte
	if in := l.in.Load(); in != nil {
		frame = in.peek()
	}
	l.empty = frame == nil
	return frame
}

func (l *ringLane) Release() {
	if l.in.Load().release() {
		l.transport.fabric.wake(l.key)
	}
}

func (l *ringLane) Watch() {
	// A ring that comes later rings the bell by itself.
	if out := l.out.Load(); l.full && out != nil {
		out.header.writerAsleep.Store(true)
	}
	if in := l.in.Load(); l.empty && in != nil {
		in.header.readerAsleep.Store(true)
	}
}

func (l *ringLane) Backoff(tries int) bool {
	pace := &l.transport.pace
	yields := tries - pace.spins
	switch {
	case yields < 0:
		return true
	case yields >= pace.yields || l.isOverdue(yields):
		return false
	case pace.inProcess || yields%64 == 63: // this process has other goroutines too
		runtime.Gosched()
	default:
		yieldProcessor()
	}
	return true
}

// isOverdue bounds polling in time, for it is deaf to contexts, and on a busy host each
// yield can last as long as another's time slice. A short wait never reads the clock.
func (l *ringLane) isOverdue(yields int) bool {
	const (
		clockEvery = 16
		longest    = 20 * time.Millisecond
	)
	if yields == 0 || yields%clockEvery != 0 {
		return false
	}
	if yields == clockEvery {
		l.yielding = time.Now()
	}
	return time.Since(l.yielding) > longest
}

// A pace is how a waiting rank passes the time before it sleeps: some tries back to
// back, then some with the processor offered to others in between.
type pace struct {
	spins, yields int
	inProcess     bool
}

// Under a quota, yielding an idle core spends time that the awaited rank needs. So a rank
// polls only for about as long as sleeping and waking would take.
const rationedYields = 48

// paceOf never spins when ranks outnumber cores, since the awaited rank may need this one.
func paceOf(config Config, inProcess bool) pace {
	switch {
	case config.Rationed:
		return pace{yields: rationedYields, inProcess: inProcess}
	case config.Crowded && inProcess:
		return pace{yields: tuning.CrowdedGoroutineYields, inProcess: true}
	case config.Crowded:
		return pace{yields: tuning.CrowdedYields}
	default:
		return pace{spins: tuning.Spins, yields: tuning.Yields, inProcess: inProcess}
	}
}
