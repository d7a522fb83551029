package shm

import (
	"sync/atomic"

	"github.com/rankfold/rankfold/internal/lane"
	"github.com/rankfold/rankfold/transport/internal/backoff"
)

// A ringLane is two rings. Each side makes the one that it writes and offers it to the
// other, so the incoming ring may arrive before or after the lane is opened. The outgoing
// one may come late too: until the offer is on its way, the lane has no credit.
type ringLane struct {
	transport *Transport
	key       laneKey
	out, in   atomic.Pointer[ring]
	full      bool // the last Reserve was fruitless
	empty     bool // the last Peek was fruitless
	pacer     backoff.Pacer
	sent      lane.Counter // bytes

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
	out := l.out.Load()
	l.sent.Add(out.reserved)
	if out.commit() {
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

func (l *ringLane) Backoff(tries int) bool { return l.pacer.Backoff(tries) }
