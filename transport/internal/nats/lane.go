package nats

import (
	"sync/atomic"

	"github.com/rankfold/rankfold/internal/lane"
	"github.com/rankfold/rankfold/transport/internal/reliable"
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

	inbox    [lane.Slots]arrival
	arrived  atomic.Uint64
	released uint64 // written under the transport's lock

	// Guarded by the transport's lock.
	reported uint64
	bell     lane.Bell // nil until the lane is opened
	early    uint64    // the cost of the frames that came before that
	admitted bool      // the peer has opened or dropped its end
	held     []*[]byte // committed frames that wait for that
}

// An arrival is a received frame.
type arrival struct {
	frame  []byte
	buffer *[]byte // in which its pieces were joined, if it had any
}

func (l *natsLane) Reserve(n int) []byte {
	if l.sent >= l.peerReleased.Load()+lane.Slots {
		return nil
	}
	l.reserved = l.transport.buffers.get(n)
	return *l.reserved
}

func (l *natsLane) Commit() {
	l.sent++
	l.transport.mu.Lock()
	defer l.transport.mu.Unlock()
	if l.admitted {
		l.transmit(l.reserved)
	} else {
		l.offer(l.reserved)
	}
	l.transport.changed(l.peer)
	l.reserved = nil
}

func (l *natsLane) Peek() []byte {
	if l.arrived.Load() == l.released {
		return nil
	}
	return l.inbox[l.released%lane.Slots].frame
}

func (l *natsLane) Release() {
	l.transport.mu.Lock()
	defer l.transport.mu.Unlock()
	if buffer := l.inbox[l.released%lane.Slots].buffer; buffer != nil {
		l.transport.buffers.put(buffer)
	}
	l.inbox[l.released%lane.Slots] = arrival{}
	if l.released++; l.released-l.reported >= lane.Slots-lane.Depth {
		l.send(reliable.Credit, nil, nil)
		l.transport.changed(l.peer)
	}
}

// Backoff never polls: the goroutines that bring the frame need the processor.
func (l *natsLane) Backoff(int) bool { return false }

// Watch has nothing to do, since every arrival rings the bell.
func (l *natsLane) Watch() {}

// The methods below need the transport's lock.

// transmit hands a frame to the link, in pieces.
func (l *natsLane) transmit(frame *[]byte) {
	rest := *frame
	for ; len(rest) > pieceSize; rest = rest[pieceSize:] {
		l.send(reliable.Piece, rest[:pieceSize], nil)
	}
	l.send(reliable.Frame, rest, frame)
}

func (l *natsLane) send(kind reliable.Kind, data []byte, buffer *[]byte) {
	l.reported = l.released
	h := reliable.Header{Kind: kind, Early: !l.admitted, Channel: uint64(l.channel), Released: l.released}
	l.peer.Send(reliable.Packet{Header: h, Data: data, Buffer: buffer})
}

// deliver ignores a frame for which the peer had no credit.
func (l *natsLane) deliver(h reliable.Header, a arrival) {
	l.peerReleased.Store(h.Released)
	if arrived := l.arrived.Load(); h.Kind == reliable.Frame && arrived-l.released < lane.Slots {
		l.inbox[arrived%lane.Slots] = a
		l.arrived.Store(arrived + 1)
	}
	l.bell.Ring()
}
