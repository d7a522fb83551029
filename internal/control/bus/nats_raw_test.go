package bus

import (
	"bytes"
	"errors"
	"io"
	"math/rand/v2"
	"net"
	"os"
	"syscall"
	"testing"
	"time"
)

// withTwins runs a test on a connection with raw calls and on a plain one, each with a plain peer.
func withTwins(t *testing.T, test func(t *testing.T, conn net.Conn, peer *net.TCPConn)) {
	plain := func(conn *net.TCPConn) (net.Conn, error) { return conn, nil }
	for name, wrap := range map[string]func(*net.TCPConn) (net.Conn, error){"raw": withRawCalls, "plain": plain} {
		t.Run(name, func(t *testing.T) {
			check := func(err error) {
				t.Helper()
				if err != nil {
					t.Fatal(err)
				}
			}
			listener, err := net.ListenTCP("tcp", &net.TCPAddr{IP: net.IPv4(127, 0, 0, 1)})
			check(err)
			dialed, err := net.DialTCP("tcp", nil, listener.Addr().(*net.TCPAddr))
			check(err)
			peer, err := listener.AcceptTCP()
			check(errors.Join(err, listener.Close()))
			t.Cleanup(func() { _, _ = dialed.Close(), peer.Close() })
			conn, err := wrap(dialed)
			check(errors.Join(err, dialed.SetDeadline(time.Now().Add(time.Minute))))
			test(t, conn, peer)
		})
	}
}

// overfull is more than sockets hold, so that writes of it are partial and must wait.
const overfull = 64 << 20

func TestConnEchoesUntilTheEnd(t *testing.T) {
	sent := make([]byte, overfull)
	_, _ = rand.NewChaCha8([32]byte{}).Read(sent)
	withTwins(t, func(t *testing.T, conn net.Conn, peer *net.TCPConn) {
		go func() {
			_, _ = io.CopyN(peer, peer, overfull)
			_ = peer.Close()
		}()
		written := make(chan int)
		go func() {
			n, _ := conn.Write(sent)
			written <- n
		}()
		got, err := io.ReadAll(conn)
		if n := <-written; err != nil || n != overfull || !bytes.Equal(got, sent) {
			t.Errorf("%d bytes went, and %d came back, or others: %v", n, len(got), err)
		}
	})
}

func TestConnKeepsDeadlines(t *testing.T) {
	withTwins(t, func(t *testing.T, conn net.Conn, _ *net.TCPConn) {
		_ = conn.SetDeadline(time.Now().Add(50 * time.Millisecond))
		if n, err := conn.Write(make([]byte, overfull)); n == overfull || !errors.Is(err, os.ErrDeadlineExceeded) {
			t.Errorf("Write: %d, %v", n, err)
		}
		if n, err := conn.Read(make([]byte, 1)); n != 0 || !errors.Is(err, os.ErrDeadlineExceeded) {
			t.Errorf("Read: %d, %v", n, err)
		}
	})
}

func TestConnReportsAReset(t *testing.T) {
	withTwins(t, func(t *testing.T, conn net.Conn, peer *net.TCPConn) {
		_, _ = peer.SetLinger(0), peer.Close()
		if n, err := conn.Read(make([]byte, 1)); n != 0 || !errors.Is(err, syscall.ECONNRESET) || !mayPass(err) {
			t.Errorf("Read: %d, %v", n, err)
		}
		if n, err := conn.Write(make([]byte, 1)); n != 0 || !errors.Is(err, syscall.EPIPE) {
			t.Errorf("Write: %d, %v", n, err)
		}
	})
}
