package tcp

import (
	"crypto/tls"
	"errors"
	"net"
	"os"
	"sync"
)

// A cipher is a TLS connection. Its handshake runs on a socket. After that it only turns bytes into
// records and back, and never waits: a stream moves the records.
type cipher struct {
	tls     *tls.Conn
	records *records
}

func newCipher(conn net.Conn, config *tls.Config, isServer bool) *cipher {
	r := &records{Conn: conn}
	if isServer {
		return &cipher{tls.Server(r, config), r}
	}
	return &cipher{tls.Client(r, config), r}
}

// leaveSocket ends the handshake's use of the socket.
func (c *cipher) leaveSocket() { c.records.inMemory = true }

// seal returns the records for one slice and then another. They are valid until it is called again.
func (c *cipher) seal(first, second []byte) (sealed []byte, err error) {
	if len(first) > 0 {
		_, err = c.tls.Write(first)
	}
	if err == nil {
		_, err = c.tls.Write(second)
	}
	return c.records.takeWritten(), err
}

// open passes what some received bytes hold to a packet reader. TLS keeps an incomplete record.
func (c *cipher) open(received []byte, to *packetReader) error {
	c.records.unread = received
	for {
		n, err := c.tls.Read(to.room())
		if bad := to.advance(n); bad != nil {
			return bad
		}
		if errors.Is(err, os.ErrDeadlineExceeded) {
			return nil
		}
		if err != nil {
			return err
		}
	}
}

// records is the net.Conn under TLS.
type records struct {
	net.Conn
	inMemory bool
	unread   []byte

	mu      sync.Mutex // TLS also writes while it reads: an alert, or its answer to a new key
	written []byte
	taken   []byte // the memory that takeWritten last returned
}

// Read says that there is nothing more with the one kind of error after which TLS can go on.
func (r *records) Read(p []byte) (int, error) {
	if !r.inMemory {
		return r.Conn.Read(p)
	}
	if len(r.unread) == 0 {
		return 0, os.ErrDeadlineExceeded
	}
	n := copy(p, r.unread)
	r.unread = r.unread[n:]
	return n, nil
}

func (r *records) Write(p []byte) (int, error) {
	if !r.inMemory {
		return r.Conn.Write(p)
	}
	r.mu.Lock()
	defer r.mu.Unlock()
	r.written = append(r.written, p...)
	return len(p), nil
}

func (r *records) takeWritten() []byte {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.taken, r.written = r.written, r.taken[:0]
	return r.taken
}
