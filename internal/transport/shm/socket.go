package shm

import (
	"errors"
	"fmt"
	"net"
	"os"
	"sync"
	"time"

	"golang.org/x/sys/unix"

	"github.com/rankfold/rankfold/internal/view"
)

const network = "unixpacket"

// addressOf is an abstract address: it has no file, so a killed rank leaves none behind.
func addressOf(instance uint64) *net.UnixAddr {
	return &net.UnixAddr{Net: network, Name: fmt.Sprintf("@rankfold-%x", instance)}
}

type noteKind uint16

const (
	noteOffer   noteKind = iota + 1 // here is the ring that I write on channel key
	noteWake                        // look at channel key
	noteFetch                       // send me the memory exported as key
	noteGrant                       // here it is, or with no file, there is none
	noteClosing                     // I hang up on purpose
)

// A note is one message on a socket. A file travels in a message of its own after it, since
// reading one that might hold a file allocates, and waking a rank must not.
type note struct {
	kind    noteKind
	files   uint16 // 0 or 1
	rank    uint32
	key     uint64
	session uint64
}

// A socket connects two processes of one user.
type socket struct {
	conn    *net.UnixConn
	in      note
	control []byte

	writing sync.Mutex
	out     note
}

func dial(instance uint64) (*socket, error) {
	conn, err := net.DialUnix(network, nil, addressOf(instance))
	if err != nil {
		return nil, err
	}
	return newSocket(conn)
}

func newSocket(conn *net.UnixConn) (*socket, error) {
	user, err := peerUser(conn)
	if err == nil && user != os.Geteuid() {
		err = fmt.Errorf("the peer belongs to user %d", user)
	}
	if err != nil {
		return nil, errors.Join(err, conn.Close())
	}
	return &socket{conn: conn, control: make([]byte, unix.CmsgSpace(4))}, nil
}

// write blocks only if hundreds of notes are unread, and so the peer is stopped.
func (s *socket) write(n note, file *os.File) error {
	s.writing.Lock()
	defer s.writing.Unlock()
	s.out = n
	if file != nil {
		s.out.files = 1
	}
	if err := s.conn.SetWriteDeadline(time.Now().Add(10 * time.Second)); err != nil {
		return err
	}
	_, err := s.conn.Write(view.Of(&s.out))
	if err == nil && file != nil {
		_, _, err = s.conn.WriteMsgUnix([]byte{0}, unix.UnixRights(int(file.Fd())), nil)
	}
	return err
}

// isEarlyReset is for the reset that is reported ahead of what the peer sent before it hung up.
func isEarlyReset(err error) bool { return errors.Is(err, unix.ECONNRESET) }

func (s *socket) read() (note, *os.File, error) {
	s.in = note{}
	_, err := s.conn.Read(view.Of(&s.in))
	if isEarlyReset(err) {
		return s.read()
	}
	if err != nil || s.in.files == 0 {
		return s.in, nil, err
	}
	file, err := s.readFile()
	return s.in, file, err
}

// readFile returns nil if this process has no descriptor to spare.
func (s *socket) readFile() (*os.File, error) {
	_, controlLen, _, _, err := s.conn.ReadMsgUnix(make([]byte, 1), s.control)
	if isEarlyReset(err) {
		return s.readFile()
	}
	if err != nil || controlLen == 0 {
		return nil, err
	}
	header, data, _, err := unix.ParseOneSocketControlMessage(s.control[:controlLen])
	if err != nil {
		return nil, err
	}
	fds, err := unix.ParseUnixRights(&unix.SocketControlMessage{Header: header, Data: data})
	if err != nil || len(fds) == 0 {
		return nil, err
	}
	return os.NewFile(uintptr(fds[0]), "shared memory"), nil
}

func (s *socket) close(last note) {
	_ = s.write(last, nil) // the peer may have hung up first
	_ = s.conn.Close()
}

func isHangUp(err error) bool {
	return errors.Is(err, unix.ECONNREFUSED) || errors.Is(err, unix.EPIPE) || errors.Is(err, unix.ECONNRESET) ||
		errors.Is(err, unix.ENOTCONN) || errors.Is(err, net.ErrClosed)
}
