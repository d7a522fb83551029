package natslane

import (
	"sync/atomic"

	"github.com/rankfold/rankfold/internal/lane"
	"github.com/rankfold/rankfold/internal/transport/reliable"
)

// A natsLane counts frames each way. Credit is the peer's count of released frames: it
// rides on every frame, and travels alone only when half of the slots wait for it.
type natsLane struct {
	transport *Transport
	peer      *peer
	channel   lane.Channel

	reserved     *[]byte
	sent         uint64
	peerReleased atomic.Uint64

	inbox    [lane.Slots][]byte
	arrived  atomic.Uint64
	released uint64 // written under the transport's lock

	// Guarded by the transport's lock.
	reported  uint64
	bell      lane.Bell
	unclaimed int
}

func (l *natsLane) Reserve(n int) []byte {
	if l.sent >= l.peerReleased.Load()+lane.Slots {
		return nil
	}
	l.reserved = l.transport.buffers.get(Overhead + n)
	return (*l.reserved)[Overhead:]
}

func (l *natsLane) Commit() {
	l.sent++
	l.transport.mu.Lock()
	defer l.transport.mu.Unlock()
	l.send(reliable.Frame, l.reserved)
	l.reserved = nil
}

func (l *natsLane) Peek() []byte {
	if l.arrived.Load() == l.released {
		return nil
	}
	return l.inbox[l.released%lane.Slots]
}

func (l *natsLane) Release() {
	l.transport.mu.Lock()
	defer l.transport.mu.Unlock()
	l.inbox[l.released%lane.Slots] = nil
	if l.released++; l.released-l.reported >= lane.Slots-lane.Depth {
		l.send(reliable.Credit, nil)
	}
}

// Linger never polls: the goroutines that bring the frame need the processor.
func (l *natsLane) Linger(int) bool { return false }

// Watch has nothing to do, since every arrival rings the bell.
func (l *natsLane) Watch() {}

func (l *natsLane) send(kind reliable.Kind, buffer *[]byte) {
	l.reported = l.released
	l.peer.Send(reliable.Packet{Header: reliable.Header{Kind: kind, Channel: uint64(l.channel), Released: l.released}, Buffer: buffer})
	l.transport.changed(l.peer)
}

// deliver ignores a frame for which the peer had no credit.
func (l *natsLane) deliver(h reliable.Header, frame []byte) {
	l.peerReleased.Store(h.Released)
	if arrived := l.arrived.Load(); h.Kind == reliable.Frame && arrived-l.released < lane.Slots {
		l.inbox[arrived%lane.Slots] = frame
		l.arrived.Store(arrived + 1)
		if l.bell == nil {
			const bookkeeping = 1 << 10
			l.unclaimed += len(frame) + bookkeeping
			l.transport.unclaimed += len(frame) + bookkeeping
		}
	}
	l.bell.Ring()
}
