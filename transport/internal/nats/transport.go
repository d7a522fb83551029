// Package nats is the transport over NATS, which may lose any message and drops
// them by design under load. A reliable link to each peer repairs losses, and keeps
// what is in flight far below the server's limits. Over each link, every lane has its
// own credit, so a team that does not read holds up no other. A link never waits for
// the program: early.go keeps senders from sending what there is no room for.
package nats

import (
	"context"
	"maps"
	"sync"
	"time"

	"github.com/rankfold/rankfold/internal/control/bus"
	"github.com/rankfold/rankfold/internal/control/recent"
	"github.com/rankfold/rankfold/internal/lane"
	"github.com/rankfold/rankfold/transport/internal/reliable"
)

// Overhead is how much larger a message is than its piece of a frame.
const Overhead = reliable.HeaderSize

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

	mu      sync.Mutex
	peers   []*peer     // by rank; nil until needed
	ready   []*peer     // with something to transmit
	busy    []*peer     // in need of ticks
	ticker  *time.Timer // runs while any peer is busy
	dropped recent.Map[lane.Channel, struct{}]
	holding map[route]*natsLane // those with held frames, dropped or not
	closing bool                // acknowledge at once
	closed  bool
}

type peer struct {
	reliable.Link
	rank    int
	subject string
	lanes   map[lane.Channel]*natsLane
	partial *[]byte // the pieces so far of the frame that is arriving
	allowance

	inReady, inBusy bool
}

// lullOf spaces probes a quarter of a second apart in a small job, and a second in a large one.
func lullOf(ranks int) int { return min(ranks/16, 3) }

// New starts a transport on b, which it does not close.
func New(b bus.Bus, config Config) (*Transport, error) {
	t := &Transport{
		config: config, bus: b, work: lane.NewBell(), drained: lane.NewBell(), stopped: make(chan struct{}),
		peers: make([]*peer, config.Size), holding: make(map[route]*natsLane),
	}
	t.buffers.frame = config.Frame
	var err error
	if t.unsubscribe, err = b.Subscribe(config.Subject(config.Rank), t.receive); err != nil {
		return nil, err
	}
	go t.pump()
	return t, nil
}

// peerAt, laneAt and take need t.mu.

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

// take acts on a peer's next packet, and reports whether it is the first sign of a lane that is not open.
func (t *Transport) take(p *peer, h reliable.Header, data []byte) (knock bool) {
	channel, a := lane.Channel(h.Channel), t.assemble(p, h.Kind, data)
	switch {
	case h.Kind == reliable.Piece:
		return false
	case h.Kind == reliable.Room:
		p.returned = h.Released
		return false
	case h.Kind == reliable.Knock:
		knock = p.lanes[channel] == nil && !t.isClaimed(p, channel)
		t.answerKnock(p, channel)
	case h.Kind == reliable.Frame && h.Early:
		knock = p.lanes[channel] == nil && !t.isClaimed(p, channel)
		if !t.lodge(p, channel, len(a.frame)) {
			return false
		}
	case h.Kind != reliable.Admit && !t.isClaimed(p, channel): // no other packet is for a lane that is not open
		return false
	}
	l := p.lanes[channel]
	if l == nil || !l.admitted {
		t.admit(p, channel) // whatever a peer says of a channel shows that its end is not waiting to be opened
	}
	if l != nil && (h.Kind == reliable.Frame || h.Kind == reliable.Credit) {
		l.deliver(h, a)
	}
	return knock
}

func (t *Transport) receive(packet []byte) {
	h, ok := reliable.Parse(packet)
	if !ok || int(h.From) >= t.config.Size || len(packet) > Overhead+t.config.Frame {
		return
	}
	rank, channel := int(h.From), lane.Channel(h.Channel)
	t.mu.Lock()
	p := t.peerAt(rank)
	knock := false
	if p.Receive(h) {
		knock = t.take(p, h, packet[Overhead:])
	}
	if h.Kind == reliable.Finish {
		t.abandon(p)
	}
	t.changed(p)
	t.mu.Unlock()
	if knock {
		t.config.Events.Incoming(rank, channel)
	}
}

// Open implements lane.Transport.
func (t *Transport) Open(rank int, channel lane.Channel, bell lane.Bell) (lane.Lane, error) {
	bus.TakeBallast()
	t.mu.Lock()
	defer t.mu.Unlock()
	p := t.peerAt(rank)
	t.claim(p, channel)
	l := t.laneAt(p, channel)
	l.bell = bell
	return l, nil
}

// Drop implements lane.Transport.
func (t *Transport) Drop(channel lane.Channel) {
	t.mu.Lock()
	defer t.mu.Unlock()
	for _, p := range t.peers {
		if p != nil {
			t.claim(p, channel)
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
	t.abandon(p)
	t.changed(p)
}

// abandon discards all that is for p, now and later. The caller holds t.mu.
func (t *Transport) abandon(p *peer) {
	p.Abandon()
	maps.DeleteFunc(t.holding, func(r route, _ *natsLane) bool { return r.to == p })
}

// Close implements lane.Transport.
func (t *Transport) Close(ctx context.Context) {
	for !t.drain() && ctx.Err() == nil && t.bus.Usable().Err() == nil {
		select {
		case <-t.drained:
		case <-t.bus.Usable().Done():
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
	first, delivered := !t.closing, len(t.holding) == 0
	t.closing = true
	for _, p := range t.busy {
		delivered = delivered && p.Delivered()
		if first {
			t.changed(p)
		}
	}
	return delivered
}
