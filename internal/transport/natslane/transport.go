// Package natslane is the transport over NATS, which may lose any message and drops
// them by design under load. A reliable link to each peer repairs losses, and keeps
// what is in flight far below the server's limits. Over each link, every lane has its
// own credit, so a team that does not read holds up no other.
package natslane

import (
	"context"
	"sync"
	"time"

	"github.com/rankfold/rankfold/internal/ballast"
	"github.com/rankfold/rankfold/internal/bus"
	"github.com/rankfold/rankfold/internal/lane"
	"github.com/rankfold/rankfold/internal/recent"
	"github.com/rankfold/rankfold/internal/transport/reliable"
)

// Overhead is how much larger a message is than its piece of a frame.
const Overhead = reliable.HeaderSize

// maxUnclaimed bounds the bytes kept for lanes that this rank has not opened.
const maxUnclaimed = 32 << 20

// Config is what a transport needs to know of its job.
type Config struct {
	Rank, Size int
	Frame      int                   // the job's frame size
	Subject    func(rank int) string // on which a rank receives
	Patience   time.Duration         // how long a peer may acknowledge nothing
	Events     lane.Events
}

// A Transport is a lane.Transport.
type Transport struct {
	config      Config
	bus         bus.Bus
	unsubscribe func()
	buffers     buffers
	work        lane.Bell     // for the pump
	drained     lane.Bell     // for Close
	stopped     chan struct{} // closed when the pump has ended

	mu        sync.Mutex
	peers     []*peer     // by rank; nil until needed
	ready     []*peer     // with something to transmit
	busy      []*peer     // in need of ticks
	ticker    *time.Timer // runs while any peer is busy
	dropped   recent.Map[lane.Channel, struct{}]
	unclaimed int
	closing   bool // acknowledge at once
	closed    bool
}

type peer struct {
	reliable.Link
	rank    int
	subject string
	lanes   map[lane.Channel]*natsLane
	partial *[]byte // the pieces so far of the frame that is arriving

	inReady, inBusy bool
}

// lullOf spaces probes a quarter of a second apart in a small job, and a second in a large one.
func lullOf(ranks int) int { return min(ranks/16, 3) }

// New starts a transport on b, which it does not close.
func New(b bus.Bus, config Config) (*Transport, error) {
	t := &Transport{
		config: config, bus: b, work: lane.NewBell(), drained: lane.NewBell(), stopped: make(chan struct{}),
		peers: make([]*peer, config.Size),
	}
	t.buffers.frame = config.Frame
	var err error
	if t.unsubscribe, err = b.Subscribe(config.Subject(config.Rank), t.receive); err != nil {
		return nil, err
	}
	go t.pump()
	return t, nil
}

// The methods down to receive need t.mu.

func (t *Transport) peerAt(rank int) *peer {
	if t.peers[rank] == nil {
		link := reliable.Link{Lull: lullOf(t.config.Size), Cuts: (t.config.Frame - 1) / pieceSize}
		t.peers[rank] = &peer{Link: link, rank: rank, subject: t.config.Subject(rank), lanes: make(map[lane.Channel]*natsLane)}
	}
	return t.peers[rank]
}

func (t *Transport) laneAt(p *peer, channel lane.Channel) *natsLane {
	if p.lanes[channel] == nil {
		p.lanes[channel] = &natsLane{transport: t, peer: p, channel: channel}
	}
	return p.lanes[channel]
}

// claim stops counting what a lane received before it was opened.
func (t *Transport) claim(l *natsLane) {
	t.unclaimed -= l.unclaimed
	l.unclaimed = 0
}

func (t *Transport) receive(packet []byte) {
	h, ok := reliable.Parse(packet)
	if !ok || int(h.From) >= t.config.Size || len(packet) > Overhead+t.config.Frame {
		return
	}
	rank, channel := int(h.From), lane.Channel(h.Channel)
	t.mu.Lock()
	p := t.peerAt(rank)
	l, late, knock := p.lanes[channel], false, false
	if l == nil {
		_, late = t.dropped.Get(channel)
	}
	opened := l != nil && l.bell != nil
	if p.Receive(h, opened || late || t.unclaimed < maxUnclaimed) {
		a := t.assemble(p, h.Kind, packet[Overhead:])
		if knock = l == nil && !late && h.Kind == reliable.Frame; knock {
			l = t.laneAt(p, channel)
		}
		if l != nil && h.Kind != reliable.Piece {
			l.deliver(h, a)
		}
	}
	t.changed(p)
	t.mu.Unlock()
	if knock {
		t.config.Events.Knock(rank, channel)
	}
}

// Open implements lane.Transport.
func (t *Transport) Open(rank int, channel lane.Channel, bell lane.Bell) (lane.Lane, error) {
	ballast.Take()
	t.mu.Lock()
	defer t.mu.Unlock()
	l := t.laneAt(t.peerAt(rank), channel)
	l.bell = bell
	t.claim(l)
	return l, nil
}

// Drop implements lane.Transport.
func (t *Transport) Drop(channel lane.Channel) {
	t.mu.Lock()
	defer t.mu.Unlock()
	for _, p := range t.peers {
		if p != nil && p.lanes[channel] != nil {
			t.claim(p.lanes[channel])
			delete(p.lanes, channel)
		}
	}
	t.dropped.Add(channel, struct{}{})
}

// Abandon stops sending to a rank that is gone.
func (t *Transport) Abandon(rank int) {
	t.mu.Lock()
	defer t.mu.Unlock()
	p := t.peerAt(rank)
	p.Abandon()
	t.changed(p)
}

// Close implements lane.Transport.
func (t *Transport) Close(ctx context.Context) {
	for !t.drain() && ctx.Err() == nil {
		select {
		case <-t.drained:
		case <-ctx.Done():
		}
	}
	t.unsubscribe()
	t.mu.Lock()
	t.closed = true
	if t.ticker != nil {
		t.ticker.Stop()
	}
	t.mu.Unlock()
	t.work.Ring()
	select {
	case <-t.stopped:
	case <-ctx.Done():
	}
}

// drain reports whether all peers have acknowledged everything.
func (t *Transport) drain() bool {
	t.mu.Lock()
	defer t.mu.Unlock()
	first, delivered := !t.closing, true
	t.closing = true
	for _, p := range t.busy {
		delivered = delivered && p.Delivered()
		if first {
			t.changed(p)
		}
	}
	return delivered
}
