package bus

import (
	"context"
	"errors"
	"net"
	"os"
	"sync/atomic"
	"time"
)

var errMute = errors.New("the server sent no greeting")

// sockets dials for one NATS connection. nats.go holds its lock while it dials or writes, deaf to
// pings and to Close; closing the socket under it is the only way to end such a wait.
type sockets struct {
	patience time.Duration
	hurry    atomic.Bool // the next socket waits only greetingWait for the server's first word
	open     context.Context
	close    context.CancelFunc // closes the current socket and refuses to make another
}

func newSockets(patience time.Duration) *sockets {
	s := &sockets{patience: patience}
	s.open, s.close = context.WithCancel(context.Background())
	return s
}

// Dial implements nats.CustomDialer.
func (s *sockets) Dial(network, address string) (net.Conn, error) {
	hurried := s.hurry.Swap(false)
	dialer := net.Dialer{Timeout: s.patience}
	tcp, err := dialer.DialContext(s.open, network, address)
	if err != nil {
		return nil, err
	}
	conn, err := withRawCalls(tcp.(*net.TCPConn))
	if err != nil {
		return nil, errors.Join(err, tcp.Close())
	}
	release := context.AfterFunc(s.open, func() { _ = conn.Close() })
	return &socket{Conn: conn, patience: s.patience, hurried: hurried, release: release}, nil
}

// A socket closes itself when nothing has arrived for too long, or nothing could be sent.
type socket struct {
	net.Conn
	patience time.Duration
	deadline time.Time // for reading
	hurried  bool      // until the first Read
	release  func() bool
}

// Read and Write keep their own deadlines.
func (*socket) SetDeadline(time.Time) error      { return nil }
func (*socket) SetReadDeadline(time.Time) error  { return nil }
func (*socket) SetWriteDeadline(time.Time) error { return nil }

func (s *socket) Read(p []byte) (int, error) {
	if s.hurried {
		return s.readGreeting(p)
	}
	if time.Until(s.deadline) < s.patience { // with some to spare, few reads need to move it
		s.deadline = time.Now().Add(s.patience + s.patience/32)
		_ = s.Conn.SetReadDeadline(s.deadline) // if it is closed, Read says so
	}
	n, err := s.Conn.Read(p)
	if err != nil {
		_ = s.Close()
	}
	return n, err
}

func (s *socket) readGreeting(p []byte) (int, error) {
	s.hurried = false
	_ = s.Conn.SetReadDeadline(time.Now().Add(min(greetingWait, s.patience))) // if it is closed, Read says so
	n, err := s.Conn.Read(p)
	if errors.Is(err, os.ErrDeadlineExceeded) {
		return 0, errMute
	}
	return n, err
}

// Write goes on for as long as the server takes anything. It cannot leave a frozen server to Read,
// whose goroutine may be waiting for the lock that this one holds.
func (s *socket) Write(p []byte) (written int, err error) {
	const tries = 4 // Linux wakes a writer only when much room is free, but a new try takes any
	for fruitless := 0; fruitless < tries; {
		_ = s.Conn.SetWriteDeadline(time.Now().Add(s.patience / tries)) // if it is closed, Write says so
		var n int
		n, err = s.Conn.Write(p[written:])
		written += n
		if !errors.Is(err, os.ErrDeadlineExceeded) {
			return written, err
		}
		fruitless++
		if n > 0 {
			fruitless = 0
		}
	}
	_ = s.Close()
	return written, err
}

func (s *socket) Close() error {
	s.release()
	return s.Conn.Close()
}
