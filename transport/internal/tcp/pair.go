package tcp

import (
	"context"
	"errors"
	"fmt"
	"io"
	"log/slog"
	"net"
	"net/netip"
	"slices"
	"sync"
	"time"

	"github.com/rankfold/rankfold/internal/lane"
	"github.com/rankfold/rankfold/internal/memory/mapping"
	"github.com/rankfold/rankfold/transport/internal/reliable"
)

const (
	// An address that fails is tried again after a time that doubles between these.
	firstRetry = 50 * time.Millisecond
	lastRetry  = 10 * time.Second

	// headStart is how long the higher rank leaves dialling to the lower, which spares both
	// the handshakes of surplus connections.
	headStart = 100 * time.Millisecond

	// explainAfter is how long a pair may be without a stream before it logs why.
	explainAfter = 500 * time.Millisecond
)

// A pair keeps this rank linked to one peer.
type pair struct {
	linker  *linker
	rank    int             // the peer's
	ctx     context.Context // ends when no new connection is wanted
	cancel  context.CancelFunc
	changed lane.Bell // a connection was gained or lost

	firstOffer sync.Once
	offered    chan struct{} // closed once the two below are set
	theirs     offer
	offerErr   error

	stalls stalls

	mu       sync.Mutex // never taken with the transport locked
	stream   *stream    // the last one, which may be detached
	lifeline *net.TCPConn
}

func newPair(l *linker, rank int) *pair {
	p := &pair{linker: l, rank: rank, changed: lane.NewBell(), offered: make(chan struct{})}
	p.ctx, p.cancel = context.WithCancel(l.ctx)
	return p
}

func (p *pair) isLower() bool { return p.linker.Rank < p.rank }

func (p *pair) takeOffer(data []byte) {
	p.firstOffer.Do(func() {
		p.theirs, p.offerErr = decodeOffer(data)
		close(p.offered)
	})
}

func (p *pair) explain(cause error) {
	p.linker.Log(slog.LevelInfo, "no direct link; using NATS", "peer", p.rank, "cause", cause)
}

// run exchanges offers, and then dials whenever a connection is missing.
func (p *pair) run() {
	mine, err := p.exchangeOffers()
	if err != nil && p.ctx.Err() == nil {
		p.explain(err)
	}
	if err != nil {
		p.cancel()
	}
	var pause time.Duration // grows while links break as soon as they are made
	for p.ctx.Err() == nil {
		p.search(mine, pause)
		linked := time.Now()
		for p.missing() == surplus && p.ctx.Err() == nil {
			select {
			case <-p.changed:
			case <-p.ctx.Done():
			}
		}
		pause = min(max(2*pause, firstRetry), lastRetry)
		if time.Since(linked) > pause {
			pause = 0
		}
	}
}

// exchangeOffers returns this rank's endpoint for the peer, once the peer's offer has come.
func (p *pair) exchangeOffers() (endpoint, error) {
	l := p.linker
	if !l.Accepts(p.rank) {
		return endpoint{}, errors.New("that rank has chosen NATS")
	}
	shared, err := l.resources()
	if err != nil {
		return endpoint{}, mapping.Explain(err)
	}
	listen := l.remote
	if l.IsLocal(p.rank) {
		listen = l.local
	}
	mine := listen()
	l.transport.SendOffer(p.rank, offer{shared.identity.key, l.Settings.AllowsPlain(), mine.listening}.encode())
	select {
	case <-p.offered:
		return mine, p.offerErr
	case <-p.ctx.Done():
		return mine, p.ctx.Err()
	}
}

// missing returns the role that the next connection would get.
func (p *pair) missing() role {
	p.mu.Lock()
	defer p.mu.Unlock()
	return p.missingLocked()
}

func (p *pair) missingLocked() role {
	switch {
	case p.stream == nil || p.stream.detached.Load():
		return asStream
	case p.lifeline == nil:
		return asLifeline
	default:
		return surplus
	}
}

// search dials all of the peer's addresses together, after a pause, until nothing is missing.
func (p *pair) search(mine endpoint, pause time.Duration) {
	ctx, cancel := context.WithCancel(p.ctx)
	defer cancel()
	if !p.isLower() {
		pause += headStart
	}
	failures := &failures{byAddress: make(map[netip.AddrPort]error)}
	for _, address := range p.theirs.addresses {
		p.linker.running.Go(func() {
			sleep(ctx, pause)
			p.keepDialling(ctx, mine, address, failures)
		})
	}
	overdue := time.After(pause + explainAfter)
	for p.missing() != surplus && ctx.Err() == nil {
		select {
		case <-p.changed:
		case <-ctx.Done():
		case <-overdue:
			if p.missing() == asStream {
				p.explain(failures.summary(mine, p.theirs.addresses))
			}
		}
	}
}

func (p *pair) keepDialling(ctx context.Context, mine endpoint, address netip.AddrPort, failures *failures) {
	for retry := firstRetry; ctx.Err() == nil; {
		if p.missing() != surplus {
			err := p.dial(ctx, mine, address)
			if err == nil {
				continue
			}
			failures.note(address, err)
		}
		sleep(ctx, retry)
		retry = min(2*retry, lastRetry)
	}
}

func (p *pair) dial(ctx context.Context, mine endpoint, address netip.AddrPort) error {
	if err := mine.checkRoute(address); err != nil {
		return err
	}
	dialer := net.Dialer{Timeout: handshakeTime}
	conn, err := dialer.DialTCP(ctx, "tcp", netip.AddrPort{}, address)
	if err != nil {
		return mapping.Explain(err)
	}
	if _, err := conn.Write(greeting(p.theirs.key, p.linker.Rank)); err != nil {
		reset(conn)
		return err
	}
	return p.establish(conn)
}

// checkRoute refuses an address that the system would reach from one that the settings rule out.
// Connecting a UDP socket looks the route up, and sends nothing.
func (e endpoint) checkRoute(to netip.AddrPort) error {
	conn, err := net.DialUDP("udp", nil, net.UDPAddrFromAddrPort(to))
	if err != nil {
		return mapping.Explain(err)
	}
	from := conn.LocalAddr().(*net.UDPAddr).AddrPort().Addr().Unmap()
	_ = conn.Close() // it was never used
	if !slices.Contains(e.sources, from) {
		return fmt.Errorf("the route to it is from %v, which RANKFOLD_INTERFACES does not name", from)
	}
	return nil
}

// adopt gives a proven connection its role: the one told, or on the lower rank the one that is missing.
// The lower rank never gives a role twice, so one that the higher still has is stale.
func (p *pair) adopt(c proven, r role) error {
	p.mu.Lock()
	defer p.mu.Unlock()
	defer p.changed.Ring()
	if err := p.ctx.Err(); err != nil {
		return err
	}
	if p.isLower() {
		r = p.missingLocked()
	}
	if r != asStream && r != asLifeline {
		return errors.New("the connection is not needed")
	}
	if p.isLower() {
		if _, err := c.Write([]byte{byte(r)}); err != nil {
			return err
		}
	}
	if r == asStream {
		return p.startStream(c)
	}
	if p.lifeline != nil {
		reset(p.lifeline)
	}
	conn := c.TCPConn
	p.lifeline = conn
	p.linker.running.Go(func() { p.watchLifeline(conn) })
	p.linker.Log(slog.LevelDebug, "holding a lifeline", "peer", p.rank)
	return nil
}

// startStream moves the peer's packets to a connection. The caller holds p.mu.
func (p *pair) startStream(c proven) error {
	l := p.linker
	shared, err := l.resources()
	if err != nil {
		return err
	}
	if p.stream != nil {
		p.stream.close(errors.New("the other rank has replaced it"))
	}
	if l.Settings.AllowsPlain() && p.theirs.plain {
		c.cipher = nil
	}
	address, began := c.RemoteAddr(), time.Now()
	s, err := newStream(c, l.transport, p.rank, l.Frame, shared.poller, func(cause error) { p.streamEnded(cause, began) })
	if err != nil {
		return err
	}
	p.stream = s
	l.Log(slog.LevelDebug, "linked directly", "peer", p.rank, "path", s.Path(), "address", address)
	return nil
}

// streamEnded is told of a stream that has been detached, and why if that is a loss.
func (p *pair) streamEnded(cause error, began time.Time) {
	if errors.Is(cause, reliable.ErrStalled) {
		p.stalls.note(began, time.Now())
	}
	if cause != nil {
		p.linker.Log(slog.LevelInfo, "a direct link broke; using NATS", "peer", p.rank, "cause", cause)
	}
	p.changed.Ring()
}

// watchLifeline waits for the lifeline's end. A rank closes one only by a reset, and so does a
// firewall. But the system ends it in an orderly way when its process is gone, for nothing is unread.
func (p *pair) watchLifeline(conn *net.TCPConn) {
	_, err := conn.Read(make([]byte, 1))
	if errors.Is(err, io.EOF) {
		p.linker.transport.Suspect(p.rank)
	}
	reset(conn)
	p.mu.Lock()
	defer p.mu.Unlock()
	if p.lifeline == conn {
		p.lifeline = nil
	}
	p.changed.Ring()
}

// close ends the pair's connections. Its context has ended, so there will be no others.
func (p *pair) close() {
	p.mu.Lock()
	defer p.mu.Unlock()
	if p.stream != nil {
		p.stream.close(nil)
	}
	if p.lifeline != nil {
		reset(p.lifeline)
	}
}
