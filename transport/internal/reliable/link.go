// Package reliable makes an ordered, lossless link out of packets that may be lost,
// duplicated or delayed. It is a state machine with no I/O and no clock.
//
// Packets are numbered, and at most a window of them are unacknowledged. A receiver
// takes only the next one. When it sees a later one it reports a gap, and the sender
// goes back and resends from there. Loss at the tail shows no gap, so a sender that
// hears nothing probes. It never resends on a guess, so a slow peer gets nothing twice.
package reliable

// Window is the most frames in flight, if they are as large as can be.
const Window = 8

// Probes go out after this many ticks without progress, then ever more rarely.
const (
	firstProbe = 3
	probeEvery = 16
)

// A Packet is a header and what follows it.
type Packet struct {
	Header
	Data   []byte
	Buffer *[]byte // if not nil, reclaimed once the packet is acknowledged
}

// A Link is the state of one rank's traffic with another. The zero value is ready.
type Link struct {
	// Lull is how many ticks are skipped for each that counts towards a probe. A rank with
	// many peers needs some: when all are slow, their probes would make them slower still.
	Lull int
	// Cuts is how many Piece packets the largest frame has. Both ends must agree on it.
	Cuts int

	queue    []Packet // from number acked on
	acked    uint64
	cursor   uint64 // the next to transmit
	sent     uint64 // the furthest that cursor has been
	epoch    uint16
	stalled  int // ticks since the last progress
	probeDue bool
	spent    []*[]byte
	finished bool

	received uint64
	reported uint64 // the last Ack sent
	ackDue   bool
	gapDue   bool
	gapEpoch uint16
	gapKnown bool // the current gap has been reported for gapEpoch
}

// window returns the most packets in flight.
func (l *Link) window() int { return Window * (l.Cuts + 1) }

// Send queues a packet of a numbered kind.
func (l *Link) Send(p Packet) {
	l.queue = append(l.queue, p)
	if l.finished {
		l.Abandon()
	}
}

// Receive takes in a packet, and reports whether it is the next in order.
func (l *Link) Receive(h Header) bool {
	if l.acked < h.Ack && h.Ack <= l.sent {
		l.acknowledge(h.Ack)
	}
	switch h.Kind {
	case Frame, Piece, Credit, Knock, Admit, Room:
		if h.Seq == l.received {
			l.received++
			l.gapKnown = false
			l.ackDue = l.ackDue || int(l.received-l.reported) >= l.window()/2
			return true
		}
		if h.Seq > l.received && (!l.gapKnown || l.gapEpoch != h.Epoch) {
			l.gapDue, l.gapKnown, l.gapEpoch = true, true, h.Epoch
		}
	case Probe:
		l.ackDue = true
		if h.Seq > l.received {
			l.gapDue, l.gapKnown, l.gapEpoch = true, true, h.Epoch
		}
	case Gap:
		if h.Epoch == l.epoch {
			l.epoch++
			l.cursor = l.acked
		}
	case Finish:
		l.Abandon()
	}
	return false
}

func (l *Link) acknowledge(upTo uint64) {
	done := int(upTo - l.acked)
	for _, p := range l.queue[:done] {
		if p.Buffer != nil {
			l.spent = append(l.spent, p.Buffer)
		}
	}
	rest := copy(l.queue, l.queue[done:])
	clear(l.queue[rest:])
	l.queue, l.acked, l.cursor, l.sent, l.stalled = l.queue[:rest], upTo, max(l.cursor, upTo), max(l.sent, upTo), 0
}

// Abandon gives up on a peer that is gone, now and for what is sent later.
func (l *Link) Abandon() {
	l.finished = true
	l.acknowledge(l.acked + uint64(len(l.queue)))
}

// Abandoned reports whether the peer has left, or was given up.
func (l *Link) Abandoned() bool { return l.finished }

// Tick tells the link that a unit of time has passed.
func (l *Link) Tick() {
	l.Acknowledge()
	if len(l.queue) > 0 {
		l.stalled++
		unit := 1 + l.Lull
		l.probeDue = l.probeDue || l.stalled == firstProbe*unit || l.stalled == 2*firstProbe*unit || l.stalled%(probeEvery*unit) == 0
	}
}

// Acknowledge stops waiting for a packet that an acknowledgement could ride on.
func (l *Link) Acknowledge() { l.ackDue = l.ackDue || l.reported != l.received }

// Ready reports whether Next has a packet.
func (l *Link) Ready() bool { return l.gapDue || l.ackDue || l.probeDue || l.canTransmit() }

func (l *Link) canTransmit() bool { return int(l.cursor-l.acked) < min(len(l.queue), l.window()) }

// Next returns the packet to transmit now. The link must be Ready.
func (l *Link) Next() Packet {
	p := Packet{Header: Header{Kind: Ack}}
	switch {
	case l.gapDue:
		p.Kind, p.Epoch, l.gapDue = Gap, l.gapEpoch, false
	case l.canTransmit():
		p = l.queue[l.cursor-l.acked]
		p.Seq, p.Epoch = l.cursor, l.epoch
		l.cursor++
		l.sent = max(l.sent, l.cursor)
	case l.probeDue:
		p.Kind, p.Seq, p.Epoch, l.probeDue = Probe, l.cursor, l.epoch, false
	}
	p.Ack, l.reported, l.ackDue = l.received, l.received, false
	return p
}

// Reclaim passes the buffers of acknowledged packets to free. Only the goroutine that
// transmits may call it, for it alone knows that it is not reading them.
func (l *Link) Reclaim(free func(*[]byte)) {
	for _, buffer := range l.spent {
		free(buffer)
	}
	clear(l.spent)
	l.spent = l.spent[:0]
}

// Delivered reports whether everything sent is acknowledged.
func (l *Link) Delivered() bool { return len(l.queue) == 0 }

// Idle reports whether ticks would change nothing.
func (l *Link) Idle() bool { return l.Delivered() && l.reported == l.received && len(l.spent) == 0 }

// Stalled returns for how many ticks nothing has been acknowledged.
func (l *Link) Stalled() int { return l.stalled }
