package reliable

import "github.com/rankfold/rankfold/internal/lane"

// A large frame goes from the caller's memory to the socket, and from the socket to the caller's
// memory. It has a buffer at both ends all the same, untouched unless the caller wants its memory
// back too soon: before the frame is acknowledged, or while it is arriving.

func (l *linkLane) CommitFrom(src []byte) { l.commit(src) }

func (l *linkLane) GiveBack() {
	l.transport.mu.Lock()
	l.peer.GiveBack(uint64(l.channel))
	l.transport.mu.Unlock()
	if stream := l.peer.stream.Load(); stream != nil {
		stream.GiveBack()
	}
}

func (l *linkLane) Aim(dst []byte) {
	l.transport.mu.Lock()
	defer l.transport.mu.Unlock()
	l.aim = dst
}

func (l *linkLane) Withdraw() {
	l.Aim(nil)
	if stream := l.peer.stream.Load(); stream != nil {
		stream.Withdraw()
	}
	if !l.hasFrame() {
		return
	}
	if next := &l.inbox[l.released%lane.Slots]; next.inPlace {
		copy(next.buffer.Bytes(), next.data)
		*next = arrival{data: next.buffer.Bytes(), buffer: next.buffer}
	}
}

// PlaceFor returns the memory at which a lane aims the packet that a peer's stream has begun to
// read, or nil. It may be written until the packet is passed on, or the stream is told to Withdraw.
func (t *Transport) PlaceFor(rank int, h Header) []byte {
	t.mu.Lock()
	defer t.mu.Unlock()
	p := t.peerAt(rank)
	l := p.lanes[lane.Channel(h.Channel)]
	isNext := l != nil && h.Kind == Frame && h.Seq == p.received && !l.hasFrame()
	if !isNext || len(l.aim) != int(h.Prefix) {
		return nil
	}
	return l.aim
}
