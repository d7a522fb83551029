package reliable

import (
	"sync/atomic"

	"github.com/rankfold/rankfold/internal/lane"
	"github.com/rankfold/rankfold/transport/internal/backoff"
)

// A linkLane is a lane.Borrower that counts frames each way. Credit is the peer's count of released
// frames: every frame carries it, and it travels alone only when half of the slots wait for it.
type linkLane struct {
	transport *Transport
	peer      *peer
	channel   lane.Channel
	pacer     backoff.Pacer
	sleeping  bool // its user has called Watch, and has done nothing else since

	reserved     *Buffer
	sent         uint64
	peerReleased atomic.Uint64

	inbox    [lane.Slots]arrival
	arrived  atomic.Uint64
	released uint64 // written under the transport's lock

	// Guarded by the transport's lock.
	reported   uint64
	bell       lane.Bell // nil until the lane is opened
	earlyCost  uint64    // of the frames that came before that
	peerOpened bool      // the peer has opened or dropped its end
	held       []*Buffer // committed frames that wait for that
	aim        []byte    // where the next frame may arrive
}

func (l *linkLane) hasCredit() bool { return l.sent < l.peerReleased.Load()+lane.Slots }
func (l *linkLane) hasFrame() bool  { return l.arrived.Load() != l.released }

// poll reads the peer's stream, if it has one, on the goroutine that waits for it.
func (l *linkLane) poll() {
	if stream := l.peer.stream.Load(); stream != nil {
		stream.Poll(l.peer.sleepers.Load() == 0)
	}
}

func (l *linkLane) setSleeping(sleeping bool) {
	if sleeping == l.sleeping {
		return
	}
	l.sleeping = sleeping
	if sleeping {
		l.peer.sleepers.Add(1)
	} else {
		l.peer.sleepers.Add(-1)
	}
}

func (l *linkLane) Reserve(n int) []byte {
	if !l.hasCredit() {
		l.poll()
	}
	if !l.hasCredit() {
		return nil
	}
	if len(l.reserved.Bytes()) != n {
		l.reserved.free()
		l.reserved = NewBuffer(n)
	}
	return l.reserved.Bytes()
}

func (l *linkLane) Commit() { l.commit(nil) }

// commit sends the reserved frame, or in its place the lent one unless that is nil.
func (l *linkLane) commit(lent []byte) {
	t, p, frame := l.transport, l.peer, l.reserved
	l.reserved = nil
	l.setSleeping(false)
	l.sent++
	t.mu.Lock()
	defer t.unlock()
	switch {
	case !l.peerOpened:
		copy(frame.Bytes(), lent)
		l.sendEarly(frame)
	case lent != nil:
		p.Send(Packet{Header: l.nextHeader(Frame), Data: lent, Buffer: frame, Lent: true})
	default:
		l.send(Frame, frame)
	}
	t.use(p)
	t.changed(p)
}

func (l *linkLane) Peek() []byte {
	if !l.hasFrame() {
		l.poll()
	}
	if !l.hasFrame() {
		return nil
	}
	return l.inbox[l.released%lane.Slots].data
}

func (l *linkLane) Release() {
	l.setSleeping(false)
	l.transport.mu.Lock()
	defer l.transport.unlock()
	slot := &l.inbox[l.released%lane.Slots]
	slot.buffer.free()
	*slot = arrival{}
	l.aim = nil
	l.released++
	if l.released-l.reported >= lane.Slots-lane.Depth {
		l.send(Credit, nil)
		l.transport.changed(l.peer)
	}
}

// Backoff polls only a stream. The goroutines that bring a frame from the relay need the processor.
func (l *linkLane) Backoff(tries int) bool {
	l.setSleeping(false)
	return l.peer.stream.Load() != nil && l.pacer.Backoff(tries)
}

// Watch need not ask for the bell, which every arrival rings, but somebody else must now read the stream.
func (l *linkLane) Watch() {
	l.setSleeping(true)
	if stream := l.peer.stream.Load(); stream != nil {
		stream.Watch()
	}
}

// send hands a packet of this lane to the link. The caller holds the transport's lock.
func (l *linkLane) send(kind Kind, data *Buffer) {
	l.peer.Send(Packet{Header: l.nextHeader(kind), Data: data.Bytes(), Buffer: data})
}

// nextHeader returns the header of a packet that is about to be sent, and so reports the lane's credit.
func (l *linkLane) nextHeader(kind Kind) Header {
	l.reported = l.released
	return Header{Kind: kind, Early: kind == Frame && !l.peerOpened, Channel: uint64(l.channel), Count: l.released}
}

// deliver takes a frame or a credit, but no frame for which the peer had no credit.
// The caller holds the transport's lock.
func (l *linkLane) deliver(h Header, a arrival) {
	l.peerReleased.Store(h.Count)
	if arrived := l.arrived.Load(); h.Kind == Frame && arrived-l.released < lane.Slots {
		l.inbox[arrived%lane.Slots] = a
		l.arrived.Store(arrived + 1)
	}
	l.bell.Ring()
}
