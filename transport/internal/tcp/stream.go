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
	unsent   []byte // what the socket is to take next
	rest     []byte // what follows that in its packet: it is lent, or not yet encrypted
	kept     []byte // room for the rest, once it has been given back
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
	s.reader.placeFor = func(h reliable.Header) []byte { return transport.PlaceFor(peer, h) }
	s.reader.deliver = func(h reliable.Header, buffer *reliable.Buffer, place []byte) {
		transport.ReceivePacket(peer, h, buffer, place)
	}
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
	if s.cipher != nil {
		s.writeErr = s.writeRecords()
	} else {
		s.writeErr = s.writePlain()
	}
	if s.writeErr != nil {
		s.socket.shutDown() // the reader breaks the stream, after the peer's last packets
	}
	if blocked := s.writeErr == nil && s.isWriting(); blocked != s.blocked.Load() {
		s.blocked.Store(blocked)
		s.watch.setBlocked(blocked)
	}
}

// writePlain goes on until the transport has nothing more, or the socket no more room.
func (s *stream) writePlain() error {
	for {
		if !s.isWriting() {
			s.unsent, s.rest = s.transport.NextPacket(s.peer)
		}
		if !s.isWriting() {
			return nil
		}
		n, err := s.socket.write(s.unsent, s.rest)
		ofUnsent := min(n, len(s.unsent))
		s.unsent, s.rest = s.unsent[ofUnsent:], s.rest[n-ofUnsent:]
		if s.isWriting() {
			return err
		}
	}
}

// writeRecords does the same through the cipher.
func (s *stream) writeRecords() error {
	for {
		if len(s.unsent) == 0 {
			if err := s.sealNext(); err != nil || len(s.unsent) == 0 {
				return err
			}
		}
		n, err := s.socket.write(s.unsent, nil)
		s.unsent = s.unsent[n:]
		if len(s.unsent) > 0 {
			return err
		}
	}
}

// sealNext encrypts the next bytes, if there are any. A large packet goes a chunk at a time, so that
// the peer decrypts one while this rank encrypts the next.
func (s *stream) sealNext() (err error) {
	var header []byte
	if len(s.rest) == 0 {
		header, s.rest = s.transport.NextPacket(s.peer)
	}
	if len(s.rest) == 0 { // nothing is lent, so that was the whole packet
		header, s.rest = nil, header
	}
	chunk := s.rest
	if len(chunk) > tuning.CipherChunk*3/2 { // a short tail is not worth a write of its own
		chunk = chunk[:tuning.CipherChunk]
	}
	if len(chunk) > 0 {
		s.rest = s.rest[len(chunk):]
		s.unsent, err = s.cipher.seal(header, chunk)
	}
	return err
}

// isWriting reports whether some of a packet has yet to go. The caller holds s.writing.
func (s *stream) isWriting() bool { return len(s.unsent)+len(s.rest) > 0 }

func (s *stream) GiveBack() {
	s.writing.Lock()
	defer s.writing.Unlock()
	s.kept = append(s.kept[:0], s.rest...)
	s.rest = s.kept
}

func (s *stream) Withdraw() {
	s.reading.Lock()
	defer s.reading.Unlock()
	s.reader.withdraw()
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
	s.unsent, s.rest = nil, nil
	return cause
}
