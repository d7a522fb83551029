package tcp

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"math/rand/v2"
	"net"
	"net/netip"
	"slices"
	"sync"
	"syscall"
	"time"

	"github.com/rankfold/rankfold/internal/control/env"
	"github.com/rankfold/rankfold/internal/memory/mapping"
)

// An endpoint is this rank's side of the links to some peers.
type endpoint struct {
	sources   []netip.Addr     // the addresses that those links may use
	listening []netip.AddrPort // those of them that take connections
	err       error            // why there are none of those
}

// listenLocally listens on one loopback address.
func (l *linker) listenLocally() endpoint {
	e := endpoint{sources: []netip.Addr{netip.AddrFrom4([4]byte{127, 0, 0, 1}), netip.IPv6Loopback()}}
	for _, ip := range e.sources {
		address, err := l.listen(ip)
		if err == nil {
			return endpoint{sources: e.sources, listening: []netip.AddrPort{address}}
		}
		e.err = err
		if !errors.Is(err, syscall.EADDRNOTAVAIL) && !errors.Is(err, syscall.EAFNOSUPPORT) {
			break
		}
	}
	return e
}

// listenOnInterfaces listens on each address that the settings allow.
func (l *linker) listenOnInterfaces() endpoint {
	var e endpoint
	e.sources, e.err = allowedAddresses(l.Settings)
	for _, ip := range e.sources[:min(len(e.sources), maxAddresses)] {
		address, err := l.listen(ip)
		if err != nil {
			e.err = err
			continue
		}
		e.listening = append(e.listening, address)
	}
	if len(e.listening) > 0 {
		e.err = nil
	}
	return e
}

// allowedAddresses returns at least one address of this host, or an error.
func allowedAddresses(settings env.Links) (allowed []netip.Addr, err error) {
	interfaces, err := net.Interfaces()
	if err != nil {
		return nil, err
	}
	for _, i := range interfaces {
		addresses, _ := i.Addrs() // an interface that has just gone has none
		for _, address := range addresses {
			block, _ := netip.ParsePrefix(address.String()) // anything else is not valid below
			ip := block.Addr()
			// An IPv6 link-local address means nothing without the peer's name for the interface.
			usable := ip.IsValid() && i.Flags&net.FlagUp != 0 && (ip.Is4() || !ip.IsLinkLocalUnicast())
			if usable && settings.Allows(i.Name, ip) {
				allowed = append(allowed, ip)
			}
		}
	}
	switch {
	case len(allowed) > 0:
		return allowed, nil
	case settings.Interfaces != "":
		return nil, fmt.Errorf("no address of this host is among RANKFOLD_INTERFACES=%s", settings.Interfaces)
	default:
		return nil, errors.New("this host has only loopback addresses")
	}
}

// listen takes connections at a free port of ip, until the linker closes.
func (l *linker) listen(ip netip.Addr) (netip.AddrPort, error) {
	var config net.ListenConfig
	config.SetMultipathTCP(false)
	first, last := l.Settings.PortRange()
	count := last - first + 1
	start := rand.IntN(count) // so that the ranks of a host do not all try the same ports
	for i := range count {
		port := first + (start+i)%count
		listener, err := config.Listen(l.ctx, "tcp", netip.AddrPortFrom(ip, uint16(port)).String())
		if errors.Is(err, syscall.EADDRINUSE) && first != 0 {
			continue
		}
		if err != nil {
			return netip.AddrPort{}, mapping.Explain(err)
		}
		l.running.Go(func() {
			<-l.ctx.Done()
			_ = listener.Close() // it fails only if it is closed
		})
		l.running.Go(func() { l.acceptAll(listener.(*net.TCPListener)) })
		return netip.AddrPortFrom(ip, uint16(listener.Addr().(*net.TCPAddr).Port)), nil
	}
	return netip.AddrPort{}, fmt.Errorf("no port of RANKFOLD_PORTS=%s is free on %v", l.Settings.Ports, ip)
}

func (l *linker) acceptAll(listener *net.TCPListener) {
	for l.ctx.Err() == nil {
		conn, err := listener.AcceptTCP()
		if err != nil {
			sleep(l.ctx, firstRetry) // the process may be out of descriptors for now
			continue
		}
		l.strangers.add(conn)
		l.running.Go(func() { l.answer(conn) })
	}
}

// answer hands a connection to the pair that its greeting names, or else resets it without a word.
func (l *linker) answer(conn *net.TCPConn) {
	stop := context.AfterFunc(l.ctx, func() { reset(conn) })
	p := l.readGreeting(conn)
	stop()
	l.strangers.remove(conn)
	if p == nil {
		reset(conn)
		return
	}
	if err := p.establish(conn); err != nil {
		l.Log(slog.LevelDebug, "a connection did not become a link", "peer", p.rank, "cause", err)
	}
}

// maxStrangers bounds the descriptors that connections can hold before they have greeted.
const maxStrangers = 64

// strangers are those connections. A peer greets at once, so it is the oldest that makes room.
type strangers struct {
	mu    sync.Mutex
	conns []*net.TCPConn
}

func (s *strangers) add(conn *net.TCPConn) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if len(s.conns) == maxStrangers {
		reset(s.conns[0])
		s.conns = slices.Delete(s.conns, 0, 1)
	}
	s.conns = append(s.conns, conn)
}

func (s *strangers) remove(conn *net.TCPConn) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.conns = slices.DeleteFunc(s.conns, func(other *net.TCPConn) bool { return other == conn })
}

// reset closes a connection in a way that its other end cannot take for the end of this process.
func reset(conn *net.TCPConn) {
	_ = conn.SetLinger(0) // both fail only if it is closed
	_ = conn.Close()
}

// sleep waits for a time, unless ctx ends first.
func sleep(ctx context.Context, d time.Duration) {
	select {
	case <-time.After(d):
	case <-ctx.Done():
	}
}
