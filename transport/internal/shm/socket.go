package shm

import (
	"errors"
	"fmt"
	"io"
	"net"
	"os"
	"sync"
	"syscall"

	"golang.org/x/sys/unix"

	"github.com/rankfold/rankfold/internal/memory/mapping"
	"github.com/rankfold/rankfold/internal/memory/view"
)

const network = "unixpacket"

// addressOf is an abstract address: it has no file, so a killed rank leaves none behind.
func addressOf(instance uint64) *net.UnixAddr {
	return &net.UnixAddr{Net: network, Name: fmt.Sprintf("@rankfold-%x", instance)}
}

type noteKind uint32

const (
	noteOffer   noteKind = iota + 1 // here is the ring that I write on channel key
	noteWake                        // look at channel key
	noteFetch                       // send me the memory exported as key
	noteGrant                       // here it is, or with no file, there is none
	noteClosing                     // I hang up on purpose
)

// A note is one message on a socket. A file may come with it.
type note struct {
	kind    noteKind
	rank    uint32
	key     uint64
	session uint64
}

// A socket connects two processes of one user. Reading and writing a note without a file
// allocate nothing, which is why the arguments and results of system calls are fields.
type socket struct {
	conn *net.UnixConn
	raw  syscall.RawConn

	in          note
	control     []byte
	got, gotAux int // the bytes of in and of control that were filled
	readErr     error
	receive     func(fd uintptr) (done bool)

	writing  sync.Mutex
	out      note
	rights   []byte
	writeErr error
	transmit func(fd uintptr)
}

// dial does not wait: it fails with EAGAIN if the peer's queue is full.
func dial(instance uint64) (*socket, error) {
	conn, err := net.DialUnix(network, nil, addressOf(instance))
	if err != nil {
		return nil, mapping.Explain(err)
	}
	return newSocket(conn)
}

func newSocket(conn *net.UnixConn) (*socket, error) {
	s := &socket{conn: conn, control: make([]byte, unix.CmsgSpace(4))}
	s.receive, s.transmit = s.receiveOn, s.transmitOn
	if err := s.prepare(); err != nil {
		return nil, errors.Join(err, conn.Close())
	}
	return s, nil
}

func (s *socket) prepare() (err error) {
	if s.raw, err = s.conn.SyscallConn(); err != nil {
		return err
	}
	user, err := peerUser(s.raw)
	if err != nil {
		return err
	}
	if user != os.Geteuid() {
		return fmt.Errorf("the peer belongs to user %d", user)
	}
	// The smallest buffer holds about six notes. All processes of a user share one allowance
	// of descriptors in flight, and a stopped peer must not use it up.
	return s.conn.SetWriteBuffer(1)
}

// write never waits: it fails with EAGAIN if the socket is full.
func (s *socket) write(n note, file *os.File) error {
	s.writing.Lock()
	defer s.writing.Unlock()
	s.out, s.rights = n, nil
	if file != nil {
		s.rights = unix.UnixRights(int(file.Fd()))
	}
	if err := s.raw.Control(s.transmit); err != nil { // Write would queue behind whileFull
		return err
	}
	return s.writeErr
}

func (s *socket) transmitOn(fd uintptr) {
	s.writeErr = unix.Sendmsg(int(fd), view.Of(&s.out), s.rights, nil, 0)
}

// whileFull calls try, and again whenever there is room, until it returns anything but EAGAIN.
func (s *socket) whileFull(try func() error) (err error) {
	closed := s.raw.Write(func(uintptr) bool {
		err = try()
		return !errors.Is(err, unix.EAGAIN)
	})
	if closed != nil {
		return try() // which now finds the hang-up
	}
	return err
}

// read waits for a note. Its file is nil also if this process has no descriptor to spare.
func (s *socket) read() (note, *os.File, error) {
	s.in = note{}
	if err := s.raw.Read(s.receive); err != nil {
		return note{}, nil, err
	}
	switch {
	case s.readErr != nil:
		return note{}, nil, s.readErr
	case s.got == 0:
		return note{}, nil, io.EOF
	case s.gotAux == 0:
		return s.in, nil, nil
	}
	file, err := fileIn(s.control[:s.gotAux])
	return s.in, file, err
}

func (s *socket) receiveOn(fd uintptr) (done bool) {
	for {
		s.got, s.gotAux, s.readErr = receiveMessage(fd, view.Of(&s.in), s.control)
		// A reset is reported ahead of what the peer sent before it hung up.
		if !errors.Is(s.readErr, unix.ECONNRESET) {
			return !errors.Is(s.readErr, unix.EAGAIN)
		}
	}
}

func fileIn(control []byte) (*os.File, error) {
	header, data, _, err := unix.ParseOneSocketControlMessage(control)
	if err != nil {
		return nil, err
	}
	fds, err := unix.ParseUnixRights(&unix.SocketControlMessage{Header: header, Data: data})
	if err != nil || len(fds) == 0 {
		return nil, err
	}
	return os.NewFile(uintptr(fds[0]), "shared memory"), nil
}

// close sends a last note, for which it makes room, and hangs up.
func (s *socket) close(last note) {
	_ = s.conn.SetWriteBuffer(1 << 20) // the peer may have hung up first
	_ = s.write(last, nil)
	_ = s.conn.Close()
}

func isHangUp(err error) bool {
	return errors.Is(err, unix.ECONNREFUSED) || errors.Is(err, unix.EPIPE) || errors.Is(err, unix.ECONNRESET) ||
		errors.Is(err, unix.ENOTCONN) || errors.Is(err, net.ErrClosed)
}
