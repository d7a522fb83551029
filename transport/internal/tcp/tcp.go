// Package tcp makes direct links between ranks: TCP connections that take over the packets of
// package reliable from NATS, for as long as they work.
//
// When two ranks first talk, each offers the other its addresses and its public key through NATS
// (offer.go, listen.go). Both dial all addresses of the other (pair.go). A connection counts once each
// end has proved its key (handshake.go). The first becomes the stream, which carries the packets
// (stream.go). The second becomes the lifeline, which carries nothing, and so ends in an orderly way
// only when the peer's process does. Whichever is lost is dialled again.
package tcp

import (
	"context"
	"log/slog"
	"maps"
	"slices"
	"sync"

	"github.com/rankfold/rankfold/internal/control/env"
	"github.com/rankfold/rankfold/transport/internal/reliable"
)

// Config is what a linker needs to know of its job.
type Config struct {
	Rank     int
	Frame    int // the job's frame size
	Settings env.Links
	Accepts  func(peer int) bool                                 // whether a peer takes direct links
	IsLocal  func(peer int) bool                                 // whether it is on this host
	Log      func(level slog.Level, message string, args ...any) // must not block
}

// A linker is a reliable.Linker. It holds no key, socket or goroutine until a peer is asked for.
type linker struct {
	Config
	transport *reliable.Transport
	ctx       context.Context // ends at Close
	cancel    context.CancelFunc
	running   sync.WaitGroup

	resources     func() (*resources, error)
	local, remote func() endpoint // for the peers on this host, and on others
	strangers     strangers

	mu    sync.Mutex
	pairs map[int]*pair
}

// resources are what all of a rank's links share.
type resources struct {
	identity identity
	poller   *poller
}

// Start has a transport use direct links wherever it can.
func Start(transport *reliable.Transport, config Config) {
	transport.SetLinker(newLinker(transport, config))
}

func newLinker(transport *reliable.Transport, config Config) *linker {
	l := &linker{Config: config, transport: transport, pairs: make(map[int]*pair)}
	l.ctx, l.cancel = context.WithCancel(context.Background())
	l.resources = sync.OnceValues(l.newResources)
	l.local = sync.OnceValue(l.listenLocally)
	l.remote = sync.OnceValue(l.listenOnInterfaces)
	return l
}

func (l *linker) newResources() (*resources, error) {
	identity, err := newIdentity()
	if err != nil {
		return nil, err
	}
	poller, err := newPoller()
	if err != nil {
		return nil, err
	}
	l.running.Go(func() { poller.run(l.ctx) })
	return &resources{identity, poller}, nil
}

// Connect implements reliable.Linker.
func (l *linker) Connect(peer int) { l.startPair(peer) }

// Offered implements reliable.Linker.
func (l *linker) Offered(peer int, data []byte) {
	if p := l.startPair(peer); p != nil {
		p.takeOffer(data)
	}
}

// startPair returns the pair with a peer, started if need be, or nil if there can be none.
func (l *linker) startPair(peer int) *pair {
	l.mu.Lock()
	defer l.mu.Unlock()
	if l.pairs[peer] == nil && l.ctx.Err() == nil && peer != l.Rank {
		l.pairs[peer] = newPair(l, peer)
		l.running.Go(l.pairs[peer].run)
	}
	return l.pairs[peer]
}

// pair returns the pair with a peer, or nil.
func (l *linker) pair(peer int) *pair {
	l.mu.Lock()
	defer l.mu.Unlock()
	return l.pairs[peer]
}

// Abandon implements reliable.Linker.
func (l *linker) Abandon(peer int) {
	if p := l.pair(peer); p != nil {
		p.cancel()
	}
}

// Close implements reliable.Linker.
func (l *linker) Close() {
	l.mu.Lock()
	l.cancel()
	pairs := slices.Collect(maps.Values(l.pairs))
	l.mu.Unlock()
	for _, p := range pairs {
		p.close()
	}
	l.running.Wait()
}
