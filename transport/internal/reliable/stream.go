package reliable

import (
	"errors"
	"time"

	"github.com/rankfold/rankfold/internal/lane"
)

// A Stream carries whole packets to and from one peer, in order, until it breaks. It takes them from
// [Transport.NextPacket], and brings them to [Transport.ReceivePacket] whether or not it is polled.
// No method waits for the peer. Only ID, Path and Break are called with the transport locked.
type Stream interface {
	// ID returns a number other than 0 that both ends know, and that no other stream has.
	ID() uint64
	// Path returns what kind of stream it is.
	Path() lane.Path
	// Flush writes the packets that are ready, now or as soon as there is room.
	Flush()
	// Poll reads what has arrived. alone says that no caller sleeps on any of the peer's lanes.
	Poll(alone bool)
	// Watch says that a caller has stopped polling, and will sleep until a packet arrives.
	Watch()
	// GiveBack copies what it has still to write of a lent frame.
	GiveBack()
	// Withdraw moves a frame that is arriving in place into its buffer.
	Withdraw()
	// Break has the stream close and detach itself, soon.
	Break(cause error)
}

// A Linker makes streams, and attaches them to its transport. All its methods but Close are called
// with the transport locked, and so leave their work to other goroutines.
type Linker interface {
	// Connect asks for a stream to a peer, for as long as that stays.
	Connect(peer int)
	// Offered brings what the peer's linker has given to [Transport.SendOffer].
	Offered(peer int, offer []byte)
	// Abandon says that a peer needs no new stream.
	Abandon(peer int)
	// Close closes all streams.
	Close()
}

// An attachment is a stream and, under the transport's lock, what the transport knows of it.
type attachment struct {
	Stream
	header   [HeaderSize]byte // of the packet that is being written, if that has no buffer to lie in
	writing  bool             // the stream may still be reading the last packet that it took
	finished bool             // it has taken Finish
	ticks    int              // since it was attached
}

// SetLinker lets a transport use streams. No lane may have been used yet, here or by a peer.
func (t *Transport) SetLinker(linker Linker) {
	t.mu.Lock()
	defer t.mu.Unlock()
	t.linker = linker
}

// use notes a frame to or from a peer. The first asks for a stream. The caller holds t.mu.
func (t *Transport) use(p *peer) {
	if !p.used && t.linker != nil && !t.closing && !p.Abandoned() {
		t.linker.Connect(p.rank)
	}
	p.used = true
}

// SendOffer passes some bytes, at most lane.MinFrame, to a peer's [Linker].
func (t *Transport) SendOffer(rank int, offer []byte) {
	t.mu.Lock()
	defer t.unlock()
	if t.closing {
		return
	}
	p := t.peerAt(rank)
	buffer := NewBuffer(len(offer))
	copy(buffer.Bytes(), offer)
	p.Send(Packet{Header: Header{Kind: Offer}, Data: buffer.Bytes(), Buffer: buffer})
	t.changed(p)
}

// Attach moves a peer's link to a stream. Any earlier one must have been detached.
func (t *Transport) Attach(rank int, stream Stream) {
	t.mu.Lock()
	defer t.unlock()
	p := t.peerAt(rank)
	p.stream.Store(&attachment{Stream: stream})
	p.path = stream.Path()
	p.UseStream()
	t.changed(p)
}

// Detach moves a peer's link back to the relay, once its stream has stopped reading and writing.
// It reports whether that is a loss, which it is not if either rank is leaving.
func (t *Transport) Detach(rank int) (missed bool) {
	t.mu.Lock()
	defer t.unlock()
	p := t.peerAt(rank)
	p.lostStream = p.stream.Swap(nil).ID()
	p.UseRelay()
	t.changed(p)
	if t.closed || p.Abandoned() {
		return false
	}
	p.path = lane.NATS
	return true
}

// NextPacket returns what a peer's attached stream is to write next, or nil: a packet, or a header
// and the lent frame that follows it. The bytes are valid until the stream calls this again, or is
// detached. Lent ones are also valid only until it is told to GiveBack.
func (t *Transport) NextPacket(rank int) (packet, lent []byte) {
	t.mu.Lock()
	defer t.mu.Unlock()
	p := t.peers[rank]
	stream := p.stream.Load()
	p.Reclaim()
	var next Packet
	switch {
	case t.closed && !stream.finished:
		next.Kind = Finish
		stream.finished = true
	case !t.closed && p.Ready():
		next = p.next()
		t.count(p.path, next)
	default:
		stream.writing = false
		return nil, nil
	}
	stream.writing = true
	packet = stream.header[:]
	if next.Lent {
		lent = next.Data
	} else if next.Buffer != nil {
		packet = next.Buffer.packet()
	}
	next.Prefix = uint32(len(next.Data))
	next.Put(packet)
	return packet, lent
}

// ReceivePacket takes a well-formed packet of a peer's stream, and keeps its buffer, which may be nil.
// The data is in there, unless the stream has read it into a place from [Transport.PlaceFor].
func (t *Transport) ReceivePacket(rank int, h Header, buffer *Buffer, place []byte) {
	a := arrival{data: buffer.Bytes(), buffer: buffer}
	if place != nil {
		a.data, a.inPlace = place, true
	}
	t.receive(rank, h, a, true)
}

// next is Link.Next, with a probe that names the last stream that was lost. Otherwise a peer that
// has seen nothing wrong would go on sending its acknowledgements there.
func (p *peer) next() Packet {
	packet := p.Next()
	if packet.Kind == Probe {
		packet.Channel = p.lostStream
	}
	return packet
}

var errLostByPeer = errors.New("the other rank has given it up")

// noteLostStream breaks the stream that a peer's probe names, if this rank still uses it.
func (p *peer) noteLostStream(id uint64) {
	if stream := p.stream.Load(); stream != nil && stream.ID() == id {
		stream.Break(errLostByPeer)
	}
}

// answerTime is how long a peer that seems to have ended has to show otherwise. It is counted in
// ticks, so that a pause of this rank does not use it up.
const answerTime = 300 * time.Millisecond

// A challenge is a packet that such a peer has been sent.
type challenge struct {
	number uint64
	ticks  int
}

// Suspect says that a peer's process seems to have ended. A proxy can fake that, so the peer is
// first sent a packet to acknowledge, and is reported only if it does not.
func (t *Transport) Suspect(rank int) {
	t.mu.Lock()
	defer t.unlock()
	p := t.peerAt(rank)
	p.challenge = &challenge{number: p.end}
	p.tell(Refund, 0, p.reportedFreed) // which repeats what the peer knows
	t.changed(p)
}

// failsChallenge counts a tick, and reports whether that was the peer's last chance.
func (p *peer) failsChallenge() bool {
	c := p.challenge
	if c == nil || p.acked > c.number {
		return false
	}
	c.ticks++
	return c.ticks == int(answerTime/tickPeriod)
}
