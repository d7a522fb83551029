// Package reliable is the lanes between ranks that share no memory, whatever carries their packets.
//
// There are two carriers. The [Relay], which is NATS, reaches every peer but may lose any message.
// A [Stream], which is a TCP connection, reaches one peer, and may come and go. One [Link] to each
// peer numbers the packets of both and repairs their losses, so a change of carrier never shows.
//
// Over a link, every lane has its own credit, so a team that does not read holds up no other.
// A link never waits for the program: early.go keeps senders from sending what there is no room for.
package reliable

import (
	"context"
	"maps"
	"sync"
	"sync/atomic"
	"time"

	"github.com/rankfold/rankfold/internal/control/recent"
	"github.com/rankfold/rankfold/internal/lane"
	"github.com/rankfold/rankfold/transport/internal/backoff"
)

// Config is what a transport needs to know of its job.
type Config struct {
	Rank, Size     int
	Frame          int           // the job's frame size
	Patience       time.Duration // how long a peer may acknowledge nothing before it is gone
	StreamPatience time.Duration // how long it may do so before its stream is broken
	Load           backoff.Load
	Events         lane.Events
}

// A Transport is a lane.Transport.
type Transport struct {
	config  Config
	relay   Relay
	work    lane.Bell     // wakes the goroutine that feeds the relay
	drained lane.Bell     // wakes Close
	stopped chan struct{} // closed when the former has ended

	mu        sync.Mutex // released by unlock wherever a link may have changed
	linker    Linker     // nil if this rank makes no streams
	peers     []*peer    // by rank; nil until needed
	ready     []*peer    // with something for the relay
	unflushed []Stream   // with something to write
	busy      []*peer    // in need of ticks
	ticker    *time.Timer
	dropped   recent.Map[lane.Channel, struct{}]
	holding   map[route]*linkLane // the lanes with held frames, dropped or not
	sent      map[lane.Path]int64 // bytes of frames
	closing   bool                // acknowledge at once
	closed    bool
}

// A peer is all that a transport knows of another rank. The transport's lock guards it.
type peer struct {
	Link
	rank    int
	lanes   map[lane.Channel]*linkLane
	partial *Buffer // the pieces so far of the frame that is arriving
	allowance

	stream     atomic.Pointer[attachment] // nil while the relay carries the link; read without the lock
	sleepers   atomic.Int32               // the lanes whose users sleep
	lostStream uint64                     // the ID of the last stream that broke
	challenge  *challenge                 // the last one, or nil
	path       lane.Path                  // it stays as it was when the peer left
	used       bool                       // a frame has gone one way or the other

	inReady, inBusy bool
}

// New starts a transport. The relay's messages must be passed to [Transport.ReceiveMessage].
func New(relay Relay, config Config) *Transport {
	t := &Transport{
		config: config, relay: relay, work: lane.NewBell(), drained: lane.NewBell(), stopped: make(chan struct{}),
		peers: make([]*peer, config.Size), holding: make(map[route]*linkLane), sent: make(map[lane.Path]int64),
	}
	go t.feedRelay()
	return t
}

// peerAt returns a peer, new if need be. The caller holds t.mu.
func (t *Transport) peerAt(rank int) *peer {
	if t.peers[rank] == nil {
		// Probes are a quarter of a second apart in a small job, and a second in a large one.
		link := Link{Frame: t.config.Frame, ProbeSkips: min(t.config.Size/16, 3)}
		t.peers[rank] = &peer{Link: link, rank: rank, path: lane.NATS, lanes: make(map[lane.Channel]*linkLane)}
	}
	return t.peers[rank]
}

// laneAt returns a lane, new if need be. The caller holds t.mu.
func (t *Transport) laneAt(p *peer, channel lane.Channel) *linkLane {
	if p.lanes[channel] == nil {
		p.lanes[channel] = &linkLane{transport: t, peer: p, channel: channel, pacer: backoff.For(t.config.Load)}
	}
	return p.lanes[channel]
}

// changed gives a link that has just changed the attention that it needs. The caller holds t.mu.
func (t *Transport) changed(p *peer) {
	if t.closing {
		p.Acknowledge()
		t.drained.Ring()
	}
	stream := p.stream.Load()
	if stream == nil || !stream.writing {
		p.Reclaim()
	}
	if p.Ready() {
		if stream != nil {
			t.unflushed = append(t.unflushed, stream.Stream)
		} else {
			t.queueForRelay(p)
		}
	}
	if !p.inBusy && !p.Idle() {
		t.startTicking(p)
	}
}

// unlock releases t.mu, and then has the streams write what has become ready for them. So a frame
// leaves on the goroutine that commits it.
func (t *Transport) unlock() {
	for len(t.unflushed) > 0 {
		last := len(t.unflushed) - 1
		stream := t.unflushed[last]
		t.unflushed[last] = nil
		t.unflushed = t.unflushed[:last]
		t.mu.Unlock()
		stream.Flush()
		if last == 0 {
			return
		}
		t.mu.Lock()
	}
	t.mu.Unlock()
}

// Open implements lane.Transport.
func (t *Transport) Open(rank int, channel lane.Channel, bell lane.Bell) (lane.Lane, error) {
	t.mu.Lock()
	defer t.unlock()
	p := t.peerAt(rank)
	t.claim(p, channel)
	l := t.laneAt(p, channel)
	l.bell = bell
	return l, nil
}

// Drop implements lane.Transport.
func (t *Transport) Drop(channel lane.Channel) {
	t.mu.Lock()
	defer t.unlock()
	for _, p := range t.peers {
		if p == nil {
			continue
		}
		t.claim(p, channel)
		if l := p.lanes[channel]; l != nil {
			l.setSleeping(false)
		}
		delete(p.lanes, channel)
	}
	t.dropped.Add(channel, struct{}{})
}

// Abandon stops sending to a rank that is gone.
func (t *Transport) Abandon(rank int) {
	t.mu.Lock()
	defer t.unlock()
	p := t.peerAt(rank)
	t.abandon(p)
	t.changed(p)
}

// abandon discards all that is for p, now and later. The caller holds t.mu.
func (t *Transport) abandon(p *peer) {
	p.Abandon()
	maps.DeleteFunc(t.holding, func(r route, _ *linkLane) bool { return r.to == p })
	if t.linker != nil {
		t.linker.Abandon(p.rank)
	}
}

// Path returns what carries the frames to and from a rank.
func (t *Transport) Path(rank int) lane.Path {
	t.mu.Lock()
	defer t.mu.Unlock()
	p := t.peers[rank]
	if p == nil || !p.used {
		return lane.Unused
	}
	return p.path
}

// count notes a packet that a carrier takes. The caller holds t.mu.
func (t *Transport) count(path lane.Path, p Packet) {
	if p.Kind == Frame || p.Kind == Piece {
		t.sent[path] += int64(len(p.Data))
	}
}

// Sent returns what the carriers have taken so far.
func (t *Transport) Sent() lane.Sent {
	t.mu.Lock()
	defer t.mu.Unlock()
	sent := lane.Sent{Bytes: maps.Clone(t.sent)}
	for _, p := range t.peers {
		if p != nil {
			sent.Resends += p.Resends
		}
	}
	return sent
}

// Close implements lane.Transport.
func (t *Transport) Close(ctx context.Context) {
	usable := t.relay.Usable()
	for !t.drain() && ctx.Err() == nil && usable.Err() == nil {
		select {
		case <-t.drained:
		case <-usable.Done():
		case <-ctx.Done():
		}
	}
	linker, needsRelay := t.stop()
	if linker != nil {
		linker.Close()
	}
	select {
	case <-t.stopped:
	case <-ctx.Done():
	}
	// A server that is behind drops what it has not read of a closed connection. A peer that lost its
	// Finish so would wait out its patience.
	if needsRelay && t.relay.Trouble() == nil {
		_ = t.relay.Flush(ctx) // a failure is as good as a loss on the way
	}
}

// drain reports whether all peers have acknowledged everything.
func (t *Transport) drain() bool {
	t.mu.Lock()
	defer t.unlock()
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

// stop has every carrier send Finish and nothing more. It returns the linker, if there is one, and
// whether a peer that is still there can get its Finish only from the relay.
func (t *Transport) stop() (linker Linker, needsRelay bool) {
	t.mu.Lock()
	defer t.unlock()
	t.closed = true
	if t.ticker != nil {
		t.ticker.Stop()
	}
	for _, p := range t.peers {
		if p == nil {
			continue
		}
		if stream := p.stream.Load(); stream != nil {
			t.unflushed = append(t.unflushed, stream.Stream)
		} else if !p.Abandoned() {
			needsRelay = true
		}
	}
	t.work.Ring()
	return t.linker, needsRelay
}
