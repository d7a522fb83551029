package nats

import (
	"cmp"

	"github.com/rankfold/rankfold/internal/lane"
	"github.com/rankfold/rankfold/internal/tuning"
	"github.com/rankfold/rankfold/transport/internal/reliable"
)

// A frame is early if its sender does not know that the receiver has opened the lane. The receiver
// keeps it until then, within an allowance for each peer. A sender that has spent its allowance holds
// the lane's frames back and knocks, and the receiver admits them once it has opened or dropped the
// lane. So a link always has room for its next packet, in whichever order a late rank takes its teams.
//
// Everything in this file needs the transport's lock.

// An allowance counts the cost of all early frames so far, each way between this rank and a peer.
type allowance struct {
	spent, returned         uint64 // by this rank, and to it
	lodged, freed, reported uint64 // by the peer, and to it

	// knocked says that the peer has knocked at a lane that was not open. From then on it is told
	// of every lane, so that knocks need not be remembered.
	knocked bool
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

// offer sends a frame early, or holds it back.
func (l *natsLane) offer(frame *[]byte) {
	t, p := l.transport, l.peer
	cost := t.cost(len(*frame))
	switch {
	case p.Abandoned():
		t.buffers.put(frame)
	case l.held != nil:
		l.held = append(l.held, frame)
	case p.spent+cost <= p.returned+t.share():
		p.spent += cost
		l.transmit(frame)
	default:
		l.held = append(l.held, frame)
		t.holding[route{p, l.channel}] = l
		l.send(reliable.Knock, nil, nil)
	}
}

// admit notes that a peer has opened or dropped its end of a lane, and sends what was held for it.
func (t *Transport) admit(p *peer, channel lane.Channel) {
	l := cmp.Or(p.lanes[channel], t.holding[route{p, channel}])
	if l == nil {
		return
	}
	l.admitted = true
	for _, frame := range l.held {
		l.transmit(frame)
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

// lodge accounts for an early frame, and reports whether the peer is within its allowance.
// If it is, the frame has a lane, unless that was dropped.
func (t *Transport) lodge(p *peer, channel lane.Channel, size int) bool {
	cost := t.cost(size)
	p.lodged += cost
	if t.isClaimed(p, channel) {
		t.free(p, cost)
		return true
	}
	if p.lodged > p.freed+t.share() {
		return false
	}
	t.laneAt(p, channel).early += cost
	return true
}

// answerKnock admits a peer now, or sees to it that claim will.
func (t *Transport) answerKnock(p *peer, channel lane.Channel) {
	if t.isClaimed(p, channel) {
		p.tell(reliable.Admit, channel, 0)
	} else {
		p.knocked = true
	}
}

// claim is called as a lane is opened or dropped.
func (t *Transport) claim(p *peer, channel lane.Channel) {
	l := p.lanes[channel]
	if l != nil && l.bell != nil {
		return
	}
	if l != nil {
		t.free(p, l.early)
	}
	if p.knocked {
		p.tell(reliable.Admit, channel, 0)
	}
	t.changed(p)
}

// free gives some of a peer's allowance back, and says so once that is worth a packet.
func (t *Transport) free(p *peer, cost uint64) {
	p.freed += cost
	if p.freed-p.reported >= t.share()/4 {
		p.reported = p.freed
		p.tell(reliable.Room, 0, p.freed)
	}
}

func (p *peer) tell(kind reliable.Kind, channel lane.Channel, count uint64) {
	p.Send(reliable.Packet{Header: reliable.Header{Kind: kind, Channel: uint64(channel), Released: count}})
}
