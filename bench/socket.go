package main

import (
	"crypto/ed25519"
	"crypto/rand"
	"crypto/tls"
	"crypto/x509"
	"errors"
	"fmt"
	"io"
	"net"
	"os"
	"os/exec"
	"strconv"
	"syscall"
	"time"

	"github.com/rankfold/rankfold/internal/memory/view"
)

// The peers of direct links are two processes and one loopback connection, with no framing, no
// acknowledgements and no signatures. They show what Go and the system cost by themselves.
const (
	roundTripChild = "round-trip"
	tlsSumChild    = "tls-sum"
)

// socketRoundTrip times 8 bytes there and back, with both sides waiting in Go's poller.
func socketRoundTrip() probe { return socketPeer(roundTripChild, 8).called("bare socket") }

// socketTLSSum times an elementwise float32 sum through crypto/tls, with both sides polling.
func socketTLSSum(size int) probe { return socketPeer(tlsSumChild, size).called("bare TLS") }

func socketPeer(kind string, size int) probe {
	return probe{key: fmt.Sprint(kind, size), run: func(m *machine) (sample, error) {
		return m.printedTime(m.self, childCommand, kind, strconv.Itoa(size))
	}}
}

// leadSocketPeer is side 0, which starts side 1 with the address to dial.
func leadSocketPeer(kind string, size int) error {
	listener, err := net.ListenTCP("tcp", &net.TCPAddr{IP: net.IPv4(127, 0, 0, 1)})
	if err != nil {
		return err
	}
	other := exec.Command(os.Args[0], childCommand, kind, strconv.Itoa(size), listener.Addr().String())
	other.Stderr = os.Stderr
	if err := errors.Join(listener.SetDeadline(time.Now().Add(patience)), other.Start()); err != nil {
		return err
	}
	conn, err := listener.AcceptTCP()
	if err != nil {
		return err
	}
	if err := runSocketSide(kind, size, conn, 0); err != nil {
		return err // side 1 ends with the connection
	}
	return other.Wait()
}

func followSocketPeer(kind string, size int, address string) error {
	conn, err := net.Dial("tcp", address)
	if err != nil {
		return err
	}
	return runSocketSide(kind, size, conn.(*net.TCPConn), 1)
}

func runSocketSide(kind string, size int, conn *net.TCPConn, side int) error {
	switch {
	case kind == tlsSumChild:
		return timeTLSSum(conn, side, size/4)
	case kind != roundTripChild:
		return fmt.Errorf("no child is called %q", kind)
	case side == 0:
		return errors.Join(timeRoundTrips(conn, size), conn.Close())
	default:
		return echo(conn, size)
	}
}

func timeRoundTrips(conn net.Conn, size int) error {
	message := make([]byte, size)
	return printTime(func() error {
		if _, err := conn.Write(message); err != nil {
			return err
		}
		_, err := io.ReadFull(conn, message)
		return err
	}, alone)
}

func echo(conn net.Conn, size int) error {
	message := make([]byte, size)
	for {
		_, err := io.ReadFull(conn, message)
		if errors.Is(err, io.EOF) {
			return nil
		}
		if err == nil {
			_, err = conn.Write(message)
		}
		if err != nil {
			return err
		}
	}
}

// A polledConn never sleeps. It gathers what is written, and sends it while it is being read.
type polledConn struct {
	net.Conn
	fd      int
	written []byte
	sent    int
}

func (c *polledConn) Write(p []byte) (int, error) {
	c.written = append(c.written, p...)
	return len(p), nil
}

func (c *polledConn) Read(p []byte) (int, error) {
	for {
		if err := c.sendSome(); err != nil {
			return 0, err
		}
		n, err := withoutWaiting(syscall.SYS_RECVFROM, c.fd, p)
		if n > 0 || err != nil {
			return n, err
		}
	}
}

func (c *polledConn) sendSome() error {
	if len(c.written) == 0 {
		return nil
	}
	n, err := withoutWaiting(syscall.SYS_SENDTO, c.fd, c.written[c.sent:])
	c.sent += n
	if c.sent == len(c.written) {
		c.written, c.sent = c.written[:0], 0
	}
	return err
}

func (c *polledConn) flush() (err error) {
	for len(c.written) > 0 && err == nil {
		err = c.sendSome()
	}
	return err
}

// withoutWaiting reads or writes p, which is on the heap, and returns 0 if the socket is not ready.
func withoutWaiting(call uintptr, fd int, p []byte) (int, error) {
	n, _, errno := syscall.RawSyscall6(call, uintptr(fd), view.Address(p), uintptr(len(p)), 0, 0, 0)
	switch {
	case errno == syscall.EAGAIN || errno == syscall.EINTR:
		return 0, nil
	case errno != 0:
		return 0, errno
	case n == 0:
		return 0, io.EOF
	}
	return int(n), nil
}

// A summer is one side of the sum.
type summer struct {
	side    int
	raw     *polledConn
	secure  *tls.Conn
	scratch []float32
}

const (
	wholeFloats = 64 * kib / 4  // up to so many, both sides add everything
	chunkFloats = 256 * kib / 4 // beyond that, each adds half, in chunks of so many
)

func newSummer(conn *net.TCPConn, side int) (*summer, error) {
	s := &summer{side: side, raw: &polledConn{Conn: conn}, scratch: make([]float32, chunkFloats)}
	control, err := conn.SyscallConn()
	if err != nil {
		return nil, err
	}
	// Only a copy stays open. While Go's poller watches a socket, each packet may wake a thread.
	controlErr := control.Control(func(fd uintptr) { s.raw.fd, err = syscall.Dup(int(fd)) })
	if err := errors.Join(controlErr, err, conn.Close()); err != nil {
		return nil, err
	}
	key := ed25519.NewKeyFromSeed(make([]byte, ed25519.SeedSize)) // there is nothing to protect
	var template x509.Certificate
	certificate, err := x509.CreateCertificate(rand.Reader, &template, &template, key.Public(), key)
	if err != nil {
		return nil, err
	}
	config := &tls.Config{
		Certificates:       []tls.Certificate{{Certificate: [][]byte{certificate}, PrivateKey: key}},
		InsecureSkipVerify: true, SessionTicketsDisabled: true, DynamicRecordSizingDisabled: true,
	}
	wrap := [...]func(net.Conn, *tls.Config) *tls.Conn{tls.Server, tls.Client}[side]
	s.secure = wrap(s.raw, config)
	return s, errors.Join(s.secure.Handshake(), s.raw.flush())
}

// swap sends out while it fills in.
func (s *summer) swap(in, out []byte) error {
	if _, err := s.secure.Write(out); err != nil {
		return err
	}
	if _, err := io.ReadFull(s.secure, in); err != nil {
		return err
	}
	return s.raw.flush()
}

// addTheirs sets dst to mine plus the other side's values, for which it gives theirs.
func (s *summer) addTheirs(dst, mine, theirs []float32) error {
	got := s.scratch[:len(dst)]
	err := s.swap(view.Bytes(got), view.Bytes(theirs))
	add(dst, mine, got)
	return err
}

// add takes four elements at a time, which Go does not do by itself.
func add(dst, x, y []float32) {
	i := 0
	for ; i+4 <= len(dst); i += 4 {
		sum, a, b := (*[4]float32)(dst[i:]), (*[4]float32)(x[i:]), (*[4]float32)(y[i:])
		*sum = [4]float32{a[0] + b[0], a[1] + b[1], a[2] + b[2], a[3] + b[3]}
	}
	for ; i < len(dst); i++ {
		dst[i] = x[i] + y[i]
	}
}

// sum takes slices of an even length.
func (s *summer) sum(dst, src []float32) error {
	if len(src) <= wholeFloats {
		return s.addTheirs(dst, src, src)
	}
	half := len(src) / 2
	for at := 0; at < half; at += chunkFloats {
		part := func(of []float32, side int) []float32 { return of[side*half+at:][:min(chunkFloats, half-at)] }
		if err := s.addTheirs(part(dst, s.side), part(src, s.side), part(src, 1-s.side)); err != nil {
			return err
		}
		if err := s.swap(view.Bytes(part(dst, 1-s.side)), view.Bytes(part(dst, s.side))); err != nil {
			return err
		}
	}
	return nil
}

func (s *summer) largest(mine float64) (float64, error) {
	var theirs float64
	err := s.swap(view.Of(&theirs), view.Of(&mine))
	return max(mine, theirs), err
}

func timeTLSSum(conn *net.TCPConn, side, count int) error {
	s, err := newSummer(conn, side)
	if err != nil {
		return err
	}
	dst, src := make([]float32, count), make([]float32, count)
	for i := range src {
		src[i] = float32(i % 1000 << side)
	}
	if err := printTime(func() error { return s.sum(dst, src) }, s.largest); err != nil {
		return err
	}
	for i, got := range dst {
		if got != float32(i%1000*3) {
			return fmt.Errorf("element %d of the sum is wrong", i)
		}
	}
	return nil
}
