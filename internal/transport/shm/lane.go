package shm

import (
	"runtime"
	"sync/atomic"

	"github.com/rankfold/rankfold/internal/lane"
	"github.com/rankfold/rankfold/internal/tuning"
)

// A ringLane is two rings. Each side makes the one that it writes and offers it to the
// other, so the incoming ring may arrive before or after the lane is opened.
type ringLane struct {
	transport *Transport
	key       laneKey
	out       *ring
	in        atomic.Pointer[ring]
	full      bool // the last fruitless try was Reserve

	// Guarded by the transport's lock.
	bell  lane.Bell
	frees []func()
}

func (l *ringLane) Reserve(n int) []byte {
	frame := l.out.reserve(n)
	l.full = frame == nil
	return frame
}

func (l *ringLane) Commit() {
	if l.out.commit() {
		l.transport.fabric.wake(l.key)
	}
}

func (l *ringLane) Peek() []byte {
	l.full = false
	if in := l.in.Load(); in != nil {
		return in.peek()
	}
	return nil
}

func (l *ringLane) Release() {
	if l.in.Load().release() {
		l.transport.fabric.wake(l.key)
	}
}

func (l *ringLane) Watch() {
	if l.full {
		l.out.header.writerAsleep.Store(true)
	} else if in := l.in.Load(); in != nil {
		in.header.readerAsleep.Store(true)
	}
}

func (l *ringLane) Linger(tries int) bool {
	pace := &l.transport.pace
	switch tries -= pace.spins; {
	case tries < 0:
	case tries >= pace.yields:
		return false
	case pace.inProcess || tries%64 == 63: // this process has other goroutines too
		runtime.Gosched()
	default:
		yieldProcessor()
	}
	return true
}

// A pace is how a waiting rank passes the time before it sleeps: some tries back to
// back, then some with the processor offered to others in between.
type pace struct {
	spins, yields int
	inProcess     bool
}

// paceOf never spins when ranks outnumber cores, since the awaited rank may need this one.
func paceOf(crowded, inProcess bool) pace {
	switch {
	case crowded && inProcess:
		return pace{yields: tuning.CrowdedGoroutineYields, inProcess: true}
	case crowded:
		return pace{yields: tuning.CrowdedYields}
	default:
		return pace{spins: tuning.Spins, yields: tuning.Yields, inProcess: inProcess}
	}
}
