package reliable

import (
	"context"

	"github.com/rankfold/rankfold/internal/lane"
	"github.com/rankfold/rankfold/internal/tuning"
)

// A Relay carries messages to every peer. It may lose, repeat or delay any of them.
type Relay interface {
	// Send copies a message. It may block, and only one goroutine calls it.
	Send(peer int, message []byte)
	// Flush returns once the messages so far no longer depend on this process.
	Flush(ctx context.Context) error
	// Trouble returns what currently keeps this rank's messages from leaving, or nil.
	Trouble() error
	// Usable returns a context that ends when waiting for the relay cannot help any more.
	Usable() context.Context
}

// ReceiveMessage takes a message of the relay, which is aligned to 8 bytes, and keeps it.
// A malformed one is ignored.
func (t *Transport) ReceiveMessage(message []byte) {
	if len(message) < HeaderSize {
		return
	}
	h, data := ParseHeader(message), message[HeaderSize:]
	if h.Allows(len(data)) && len(data) <= min(pieceSize, t.config.Frame) && int(h.Prefix) < t.config.Size {
		t.receive(int(h.Prefix), h, arrival{data: data}, false)
	}
}

// queueForRelay gives a peer a turn in feedRelay. The caller holds t.mu.
func (t *Transport) queueForRelay(p *peer) {
	if !p.inReady {
		p.inReady = true
		t.ready = append(t.ready, p)
		t.work.Ring()
	}
}

// feedRelay does all sending on the relay, so that nobody else ever waits for a congested
// connection. It serves the ready peers in turn, a packet each.
func (t *Transport) feedRelay() {
	defer close(t.stopped)
	header := make([]byte, HeaderSize, tuning.NATSMessage)
	send := func(to *peer, p Packet) {
		p.Prefix = uint32(t.config.Rank)
		p.Put(header)
		t.count(lane.NATS, p)
		message := append(header, p.Data...) // under the lock, which keeps its buffer from being freed
		t.mu.Unlock()
		t.relay.Send(to.rank, message)
		t.mu.Lock()
	}

	t.mu.Lock()
	defer t.mu.Unlock()
	var turn []*peer
	for !t.closed {
		if len(t.ready) == 0 {
			t.mu.Unlock()
			<-t.work
			t.mu.Lock()
		}
		turn, t.ready = t.ready, turn[:0]
		for _, p := range turn {
			p.inReady = false
			if p.isReadyForRelay() {
				send(p, p.next())
			}
			if p.isReadyForRelay() {
				t.queueForRelay(p)
			}
		}
	}
	for _, p := range t.peers {
		if p != nil {
			send(p, Packet{Header: Header{Kind: Finish}})
		}
	}
}

func (p *peer) isReadyForRelay() bool { return p.stream.Load() == nil && p.Ready() }
