package tcp

import (
	"cmp"
	"sync"
	"sync/atomic"

	"github.com/rankfold/rankfold/internal/lane"
	"github.com/rankfold/rankfold/internal/tuning"
	"github.com/rankfold/rankfold/transport/internal/reliable"
)

// A stream is a reliable.Stream. Whoever has a packet writes the socket, and whoever waits for one
// reads it, so a call needs no other goroutine. The poller does both when nobody else does.
// Locks are taken in this order: reading, writing, and then the transport's or the watch's.
type stream struct {
	transport *reliable.Transport
	peer      int
	id        uint64
	socket    socket
	cipher    *cipher // nil if the link is not encrypted
	watch     *watch
	ended     func(cause error)

	breaking atomic.Bool
	closing  sync.Once
	detached atomic.Bool

	reading  sync.Mutex
	reader   packetReader
	received []byte // room for records
	readErr  error

	writing  sync.Mutex
	unsealed []byte // the rest of the packet that is being written
	unsent   []byte // what the socket is to take before that
	writeErr error
	blocked  atomic.Bool // the socket has had no room for it
}

// newStream takes over a connection, unless it fails, and attaches it to a transport.
// ended is called once it is detached again, with the cause if that is a loss.
func newStream(c proven, transport *reliable.Transport, peer, frame int, poller *poller, ended func(error)) (*stream, error) {
	socket, err := takeSocket(c.TCPConn)
	if err != nil {
		return nil, err
	}
	s := &stream{transport: transport, peer: peer, id: c.id, socket: socket, cipher: c.cipher, ended: ended}
	s.reader.frame = frame
	s.reader.deliver = func(h reliable.Header, data *reliable.Buffer) { transport.ReceivePacket(peer, h, data) }
	if s.cipher != nil {
		s.cipher.leaveSocket()
		s.received = make([]byte, min(2*frame, tuning.CipherChunk))
	}
	s.reading.Lock() // a failure must not be found before the stream is attached
	defer s.reading.Unlock()
	if s.watch, err = poller.add(socket, s.serve); err != nil {
		socket.close(true)
		return nil, err
	}
	transport.Attach(peer, s)
	return s, nil
}

func (s *stream) ID() uint64 { return s.id }

func (s *stream) Path() lane.Path {
	if s.cipher != nil {
		return lane.TLS
	}
	return lane.TCP
}

func (s *stream) Watch() { s.watch.wake() }

func (s *stream) Poll(alone bool) {
	s.watch.lease(alone)
	if s.blocked.Load() {
		s.Flush()
	}
	if s.reading.TryLock() {
		s.read()
		s.reading.Unlock()
	}
}

// serve is the poller's turn with the socket.
func (s *stream) serve() {
	if s.blocked.Load() {
		s.Flush()
	}
	s.reading.Lock()
	defer s.reading.Unlock()
	s.read()
}

// read takes in some of what has arrived, and leaves the rest in the socket. The caller holds s.reading.
func (s *stream) read() {
	if s.readErr != nil {
		return
	}
	if s.cipher != nil {
		s.readErr = s.readRecords()
	} else {
		s.readErr = s.readPlain()
	}
	if s.readErr != nil {
		s.watch.remove()
		s.Break(s.readErr)
	}
}

// readPlain stops at the end of a packet, so that a frame is used while it is in the cache.
func (s *stream) readPlain() error {
	for {
		room := s.reader.room()
		n, err := s.socket.read(room)
		if n == 0 {
			return err
		}
		if err := s.reader.advance(n); err != nil {
			return err
		}
		if n < len(room) || !s.reader.isMidway() {
			return nil
		}
	}
}

func (s *stream) readRecords() error {
	n, err := s.socket.read(s.received)
	if n == 0 {
		return err
	}
	return s.cipher.open(s.received[:n], &s.reader)
}

func (s *stream) Flush() {
	s.writing.Lock()
	defer s.writing.Unlock()
	if s.writeErr != nil {
		return
	}
	s.writeErr = s.write()
	if s.writeErr != nil {
		s.socket.shutDown() // the reader breaks the stream, after the peer's last packets
	}
	if blocked := s.writeErr == nil && len(s.unsent) > 0; blocked != s.blocked.Load() {
		s.blocked.Store(blocked)
		s.watch.setBlocked(blocked)
	}
}

// write goes on until the transport has nothing more, or the socket no more room.
func (s *stream) write() error {
	for {
		if err := s.refill(); err != nil || len(s.unsent) == 0 {
			return err
		}
		n, err := s.socket.write(s.unsent)
		s.unsent = s.unsent[n:]
		if len(s.unsent) > 0 {
			return err
		}
	}
}

// refill finds the next bytes to send, if all earlier ones are gone. A large packet is encrypted a
// chunk at a time, so that the peer decrypts one while this rank encrypts the next.
func (s *stream) refill() (err error) {
	if len(s.unsent) > 0 {
		return nil
	}
	if s.cipher == nil {
		s.unsent = s.transport.NextPacket(s.peer)
		return nil
	}
	if len(s.unsealed) == 0 {
		s.unsealed = s.transport.NextPacket(s.peer)
	}
	chunk := s.unsealed
	if len(chunk) > tuning.CipherChunk*3/2 { // a short tail is not worth a write of its own
		chunk = chunk[:tuning.CipherChunk]
	}
	if len(chunk) > 0 {
		s.unsealed = s.unsealed[len(chunk):]
		s.unsent, err = s.cipher.seal(chunk)
	}
	return err
}

func (s *stream) Break(cause error) {
	if !s.breaking.Swap(true) {
		go s.close(cause)
	}
}

// close returns once the stream is detached. With no cause, what it has written is still delivered.
func (s *stream) close(cause error) {
	s.closing.Do(func() {
		cause = s.closeSocket(cause)
		if !s.transport.Detach(s.peer) {
			cause = nil
		}
		s.detached.Store(true)
		s.ended(cause)
	})
}

// closeSocket stops all reading and writing, and returns the first reason for that.
func (s *stream) closeSocket(cause error) error {
	s.reading.Lock()
	defer s.reading.Unlock()
	s.writing.Lock()
	defer s.writing.Unlock()
	s.watch.remove()
	s.socket.close(cause != nil)
	cause = cmp.Or(s.writeErr, cause)
	s.readErr, s.writeErr = errClosed, errClosed
	s.unsent, s.unsealed = nil, nil
	return cause
}
