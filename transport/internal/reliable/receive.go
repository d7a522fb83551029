package reliable

import (
	"github.com/rankfold/rankfold/internal/lane"
)

// An arrival is the data of a received packet.
type arrival struct {
	data    []byte
	buffer  *Buffer // that holds the data, unless it is the relay's own message
	inPlace bool    // the data is where its lane has aimed it, and the buffer only has room for it
}

// receive acts on a well-formed packet. whole says that it came by a stream, and so is no piece.
func (t *Transport) receive(rank int, h Header, a arrival, whole bool) {
	t.mu.Lock()
	if t.closed {
		t.mu.Unlock()
		return
	}
	p := t.peerAt(rank)
	incoming := false
	switch {
	case p.Receive(h, len(a.data)):
		if whole {
			p.partial = nil // the relay had brought its first pieces
		}
		incoming = t.take(p, h, t.assemble(p, h.Kind, a))
	case h.Kind == Finish:
		t.abandon(p)
	case h.Kind == Probe:
		p.noteLostStream(h.Channel)
	}
	t.changed(p)
	t.unlock()
	if incoming {
		t.config.Events.Incoming(rank, lane.Channel(h.Channel))
	}
}

// The functions below need the transport's lock.

// assemble takes the data of a peer's next packet, and returns the frame if that ends one.
// What goes beyond the job's frame size is dropped.
func (t *Transport) assemble(p *peer, kind Kind, a arrival) arrival {
	if kind != Piece && (kind != Frame || p.partial == nil) {
		return a
	}
	if p.partial == nil {
		p.partial = NewBuffer(t.config.Frame)
		p.partial.resize(0)
	}
	joined := p.partial
	had := len(joined.Bytes())
	joined.resize(min(had+len(a.data), t.config.Frame))
	copy(joined.Bytes()[had:], a.data)
	if kind == Piece {
		return arrival{}
	}
	p.partial = nil
	return arrival{data: joined.Bytes(), buffer: joined}
}

// take acts on a peer's next packet, and reports whether it is the first sign of a lane that is not open.
func (t *Transport) take(p *peer, h Header, a arrival) (incoming bool) {
	channel := lane.Channel(h.Channel)
	switch h.Kind {
	case Frame, Credit:
		return t.takeForLane(p, h, a)
	case Blocked:
		incoming = p.lanes[channel] == nil && !t.isClaimed(p, channel)
		t.answerBlocked(p, channel)
		t.notePeerOpened(p, channel)
	case Opened:
		t.notePeerOpened(p, channel)
	case Refund:
		p.refunded = h.Count
	case Offer:
		if t.linker != nil {
			t.linker.Offered(p.rank, a.data)
		}
	}
	return incoming
}

// takeForLane is take for a frame or a credit.
func (t *Transport) takeForLane(p *peer, h Header, a arrival) (incoming bool) {
	channel := lane.Channel(h.Channel)
	claimed := t.isClaimed(p, channel)
	if h.Kind == Frame && h.Early {
		incoming = !claimed && p.lanes[channel] == nil
		if !t.chargeEarly(p, channel, len(a.data)) {
			return false
		}
	} else if !claimed {
		return false // only an early frame is for a lane that is not open
	}
	if !claimed && a.buffer != nil && len(a.data) <= pieceSize {
		a = arrival{data: exactCopy(a.data)}
	}
	t.use(p)
	l := p.lanes[channel]
	if l == nil || !l.peerOpened {
		t.notePeerOpened(p, channel)
	}
	if l != nil {
		l.deliver(h, a)
	}
	return incoming
}

// exactCopy returns a copy, aligned to 8 bytes, that takes no more memory than an early frame is
// charged for. Its buffer may be twice as large.
func exactCopy(data []byte) []byte {
	return append(make([]byte, 0, (len(data)+7)&^7), data...)
}
