package reliable

import (
	"cmp"

	"github.com/rankfold/rankfold/internal/lane"
	"github.com/rankfold/rankfold/internal/tuning"
)

// A frame is early if its sender does not know that the receiver has opened the lane. The receiver
// keeps it until then, within an allowance for each peer. A sender that has spent its allowance holds
// the lane's frames back and says Blocked, and the receiver says Opened once it has opened or dropped
// the lane. So a link always has room for its next packet, in whichever order a late rank takes its teams.
//
// Everything in this file needs the transport's lock.

// An allowance counts the cost of all early frames so far, each way between this rank and a peer.
type allowance struct {
	spent, refunded               uint64 // for this rank's frames
	charged, freed, reportedFreed uint64 // for the peer's

	// wasBlocked says that the peer has waited for a lane that was not open. From then on it is
	// told of every lane, so that this rank need not remember which ones it waits for.
	wasBlocked bool
}

// A route names a lane.
type route struct {
	to      *peer
	channel lane.Channel
}

// share returns each peer's allowance.
func (t *Transport) share() uint64 { return uint64(tuning.NATSEarly / max(t.config.Size-1, 1)) }

// cost returns the memory that a frame takes at its receiver.
func (t *Transport) cost(size int) uint64 {
	const bookkeeping = 1 << 10
	if size > pieceSize {
		size = t.config.Frame // the buffer in which it is joined
	}
	return uint64(size + bookkeeping)
}

// sendEarly sends a frame that is early, or holds it back.
func (l *linkLane) sendEarly(frame *Buffer) {
	t, p := l.transport, l.peer
	cost := t.cost(len(frame.Bytes()))
	switch {
	case p.Abandoned():
		frame.free()
	case l.held != nil:
		l.held = append(l.held, frame)
	case p.spent+cost <= p.refunded+t.share():
		p.spent += cost
		l.send(Frame, frame)
	default:
		l.held = append(l.held, frame)
		t.holding[route{p, l.channel}] = l
		l.send(Blocked, nil)
	}
}

// notePeerOpened sends what was held for a lane whose other end is open or dropped. Whatever a peer
// says of a channel shows that.
func (t *Transport) notePeerOpened(p *peer, channel lane.Channel) {
	l := cmp.Or(p.lanes[channel], t.holding[route{p, channel}])
	if l == nil {
		return
	}
	l.peerOpened = true
	for _, frame := range l.held {
		l.send(Frame, frame)
	}
	l.held = nil
	delete(t.holding, route{p, channel})
}

// isClaimed reports whether this rank has opened or dropped its end of a lane.
func (t *Transport) isClaimed(p *peer, channel lane.Channel) bool {
	if l := p.lanes[channel]; l != nil {
		return l.bell != nil
	}
	_, dropped := t.dropped.Get(channel)
	return dropped
}

// chargeEarly accounts for an early frame, and reports whether the peer is within its allowance.
// If it is, the frame has a lane, unless that was dropped.
func (t *Transport) chargeEarly(p *peer, channel lane.Channel, size int) bool {
	cost := t.cost(size)
	p.charged += cost
	if t.isClaimed(p, channel) {
		t.refund(p, cost)
		return true
	}
	if p.charged > p.freed+t.share() {
		return false
	}
	t.laneAt(p, channel).earlyCost += cost
	return true
}

// answerBlocked says Opened now, or sees to it that claim will.
func (t *Transport) answerBlocked(p *peer, channel lane.Channel) {
	if t.isClaimed(p, channel) {
		p.tell(Opened, channel, 0)
	} else {
		p.wasBlocked = true
	}
}

// claim settles the early frames of a lane that is being opened or dropped.
func (t *Transport) claim(p *peer, channel lane.Channel) {
	l := p.lanes[channel]
	if l != nil && l.bell != nil {
		return
	}
	if l != nil {
		t.refund(p, l.earlyCost)
	}
	if p.wasBlocked {
		p.tell(Opened, channel, 0)
	}
	t.changed(p)
}

// refund gives some of a peer's allowance back, and says so once that is worth a packet.
func (t *Transport) refund(p *peer, cost uint64) {
	p.freed += cost
	if p.freed-p.reportedFreed >= t.share()/4 {
		p.reportedFreed = p.freed
		p.tell(Refund, 0, p.freed)
	}
}

func (p *peer) tell(kind Kind, channel lane.Channel, count uint64) {
	p.Send(Packet{Header: Header{Kind: kind, Channel: uint64(channel), Count: count}})
}
