package bus

import (
	"errors"
	"io"
	"net"
	"os"
	"testing"
	"testing/synctest"
	"time"
)

// pipedSocket returns a socket with a second of patience, and its server's end.
func pipedSocket() (*socket, net.Conn) {
	conn, server := net.Pipe()
	return &socket{Conn: conn, patience: time.Second, release: func() bool { return true }}, server
}

func TestAReadGivesUpWhateverDeadlinesAreCleared(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		s, server := pipedSocket()
		p := make([]byte, 1)
		go func() { _, _ = server.Write([]byte{1}) }()
		if _, err := s.Read(p); err != nil {
			t.Fatal(err)
		}
		_, _ = s.SetDeadline(time.Time{}), s.SetReadDeadline(time.Time{}) // as nats.go does after a handshake
		began := time.Now()
		if _, err := s.Read(p); !errors.Is(err, os.ErrDeadlineExceeded) || time.Since(began).Truncate(100*time.Millisecond) != s.patience {
			t.Errorf("after %v: %v", time.Since(began), err)
		}
	})
}

func TestAWriteOutlastsASlowServerButNotAFrozenOne(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		const taken = 10
		s, server := pipedSocket()
		froze := make(chan time.Time, 1)
		go func() {
			for range taken {
				time.Sleep(s.patience * 9 / 10)
				_, _ = server.Read(make([]byte, 1))
			}
			froze <- time.Now()
		}()
		n, err := s.Write(make([]byte, taken+1))
		if waited := time.Since(<-froze); n != taken || !errors.Is(err, os.ErrDeadlineExceeded) || waited > s.patience*5/4 {
			t.Errorf("wrote %d bytes, and waited %v more: %v", n, waited, err)
		}
		if _, err := server.Read(make([]byte, 1)); !errors.Is(err, io.EOF) {
			t.Errorf("the socket is still open: %v", err)
		}
	})
}
