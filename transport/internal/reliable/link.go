package reliable

import (
	"slices"
	"sort"
)

// Window is the most frames in flight on the relay, if they are as large as can be.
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
	Buffer *Buffer // that holds Data; it is freed once the packet is acknowledged
	Lent   bool    // Data is the caller's memory, and Buffer only has room for it
}

// A Link makes an ordered, lossless sequence out of packets that may be lost, duplicated or
// delayed. It is the state of one rank's traffic with another, and has no I/O and no clock.
//
// Packets are numbered, and a receiver takes only the next one. When it sees a later one it
// reports a gap, and the sender goes back and resends from there. Loss at the tail shows no gap,
// so a sender that hears nothing probes. It never resends on a guess, so a slow peer gets nothing
// twice. The zero value is ready, for frames of one piece.
type Link struct {
	// Frame is the size of the largest frame. Both ends must agree on it.
	Frame int
	// ProbeSkips is how many ticks are skipped for each that counts towards a probe. A rank with
	// many peers needs some: when all are slow, their probes would make them slower still.
	ProbeSkips int
	// Resends counts the packets that Next has returned again.
	Resends int64

	// In order, acked <= cursor <= sent <= end.
	queue     []Packet // whole, and not acknowledged to their ends
	acked     uint64
	cursor    uint64 // the next number to transmit
	sent      uint64 // the furthest that cursor has been
	end       uint64 // the number of the next packet to be queued
	epoch     uint16
	streaming bool
	stalled   int // ticks since the last progress
	probeDue  bool
	unneeded  []*Buffer // of acknowledged packets
	abandoned bool

	received uint64
	reported uint64 // the last Ack sent
	ackDue   bool
	gapDue   bool
	gapEpoch uint16
	gapKnown bool // the current gap has been reported for gapEpoch
}

// window returns the most numbers in flight on the relay.
func (l *Link) window() uint64 { return Window * span(l.Frame) }

// Send queues a packet of a numbered kind.
func (l *Link) Send(p Packet) {
	p.Seq = l.end
	l.end += span(len(p.Data))
	l.queue = append(l.queue, p)
	if l.abandoned {
		l.acknowledge(l.end)
	}
}

// Receive takes in the header of a packet with size bytes of data, and reports whether it is the
// next in order. A whole frame is that even if its first pieces have come already.
func (l *Link) Receive(h Header, size int) bool {
	if l.acked < h.Ack && h.Ack <= l.sent {
		l.acknowledge(h.Ack)
	}
	switch {
	case h.Kind.isNumbered():
		return l.receiveNumbered(h, span(size))
	case h.Kind == Probe:
		l.ackDue = true
		if h.Seq > l.received {
			l.reportGap(h.Epoch)
		}
	case h.Kind == Gap && h.Epoch == l.epoch:
		l.goBack()
	case h.Kind == Finish:
		l.Abandon()
	}
	return false
}

func (l *Link) receiveNumbered(h Header, numbers uint64) bool {
	if h.Seq > l.received {
		if !l.gapKnown || l.gapEpoch != h.Epoch {
			l.reportGap(h.Epoch)
		}
		return false
	}
	if h.Seq+numbers <= l.received {
		return false
	}
	l.received = h.Seq + numbers
	l.gapKnown = false
	if l.received-l.reported >= l.window()/2 {
		l.ackDue = true
	}
	return true
}

func (l *Link) reportGap(epoch uint16) { l.gapDue, l.gapKnown, l.gapEpoch = true, true, epoch }

// goBack starts a new epoch, in which all that is not acknowledged is sent again.
func (l *Link) goBack() {
	l.epoch++
	l.cursor = l.acked
}

// find returns the index in the queue of the packet that has a number, or the queue's length.
func (l *Link) find(number uint64) int {
	return sort.Search(len(l.queue), func(i int) bool { return number < l.queue[i].Seq+span(len(l.queue[i].Data)) })
}

func (l *Link) acknowledge(upTo uint64) {
	done := l.find(upTo)
	for _, p := range l.queue[:done] {
		if p.Buffer != nil {
			l.unneeded = append(l.unneeded, p.Buffer)
		}
	}
	l.queue = slices.Delete(l.queue, 0, done)
	l.acked = upTo
	l.cursor = max(l.cursor, upTo)
	l.sent = max(l.sent, upTo)
	l.stalled = 0
}

// UseStream moves the link to a carrier that takes whole frames and has its own flow control.
// What is on its way over the relay is sent again, for the stream would overtake it.
func (l *Link) UseStream() {
	l.streaming = true
	l.goBack()
}

// UseRelay moves the link back from a stream that broke. The probe that follows brings back any
// acknowledgement that was lost with it.
func (l *Link) UseRelay() {
	l.streaming = false
	l.goBack()
	l.probeDue = !l.abandoned
}

// Abandon gives up on a peer that is gone, now and for what is sent later.
func (l *Link) Abandon() {
	l.abandoned = true
	l.acknowledge(l.end)
}

// Abandoned reports whether the peer has left, or was given up.
func (l *Link) Abandoned() bool { return l.abandoned }

// Tick tells the link that a unit of time has passed.
func (l *Link) Tick() {
	l.Acknowledge()
	if l.Delivered() {
		return
	}
	l.stalled++
	unit := 1 + l.ProbeSkips
	if l.stalled == firstProbe*unit || l.stalled == 2*firstProbe*unit || l.stalled%(probeEvery*unit) == 0 {
		l.probeDue = true
	}
}

// Acknowledge stops waiting for a packet that could carry the acknowledgement.
func (l *Link) Acknowledge() { l.ackDue = l.ackDue || l.reported != l.received }

// Ready reports whether Next has a packet.
func (l *Link) Ready() bool { return l.gapDue || l.ackDue || l.probeDue || l.canTransmit() }

func (l *Link) canTransmit() bool {
	return l.cursor < l.end && (l.streaming || l.cursor-l.acked < l.window())
}

// Next returns the packet to transmit now. The link must be Ready.
func (l *Link) Next() Packet {
	p := Packet{Header: Header{Kind: Ack}}
	switch {
	case l.gapDue:
		p.Kind, p.Epoch = Gap, l.gapEpoch
		l.gapDue = false
	case l.canTransmit():
		p = l.nextNumbered()
	case l.probeDue:
		p.Kind, p.Seq, p.Epoch = Probe, l.cursor, l.epoch
		l.probeDue = false
	}
	p.Ack = l.received
	l.reported, l.ackDue = l.received, false
	return p
}

// nextNumbered returns the packet at the cursor, or for the relay that piece of it.
func (l *Link) nextNumbered() Packet {
	p := l.queue[l.find(l.cursor)]
	p.Epoch = l.epoch
	if l.cursor < l.sent {
		l.Resends++
	}
	if !l.streaming {
		p.Data = p.Data[(l.cursor-p.Seq)*pieceSize:]
		p.Seq = l.cursor
		if len(p.Data) > pieceSize {
			p.Kind, p.Data = Piece, p.Data[:pieceSize]
		}
	}
	l.cursor = p.Seq + span(len(p.Data))
	l.sent = max(l.sent, l.cursor)
	return p
}

// GiveBack moves a channel's lent data, as far as it is not acknowledged, into its buffers.
func (l *Link) GiveBack(channel uint64) {
	for i := range l.queue {
		if p := &l.queue[i]; p.Lent && p.Channel == channel {
			copy(p.Buffer.Bytes(), p.Data)
			p.Data, p.Lent = p.Buffer.Bytes(), false
		}
	}
}

// Reclaim frees the buffers of acknowledged packets. No carrier may be reading one.
func (l *Link) Reclaim() {
	for _, buffer := range l.unneeded {
		buffer.free()
	}
	clear(l.unneeded)
	l.unneeded = l.unneeded[:0]
}

// Delivered reports whether everything sent is acknowledged.
func (l *Link) Delivered() bool { return len(l.queue) == 0 }

// Idle reports whether ticks would change nothing.
func (l *Link) Idle() bool { return l.Delivered() && l.reported == l.received }

// Stalled returns for how many ticks nothing has been acknowledged.
func (l *Link) Stalled() int { return l.stalled }
