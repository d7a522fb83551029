package bus

import (
	"errors"
	"net"
	"os"
	"testing"
	"testing/synctest"
	"time"
)

func TestASocketGivesUpAfterItsPatienceWhateverDeadlinesAreCleared(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		conn, server := net.Pipe()
		s, p := &socket{Conn: conn, patience: time.Second, release: func() bool { return true }}, make([]byte, 1)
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
