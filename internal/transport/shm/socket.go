package shm

import (
	"errors"
	"fmt"
	"net"
	"os"
	"time"

	"golang.org/x/sys/unix"

	"github.com/rankfold/rankfold/internal/view"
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

// A note is one message on a socket. It may come with a file.
type note struct {
	kind    noteKind
	rank    uint32
	key     uint64
	session uint64
}

// A socket connects two processes of one user.
type socket struct {
	conn    *net.UnixConn
	in      note
	control []byte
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
	var rights []byte
	if file != nil {
		rights = unix.UnixRights(int(file.Fd()))
	}
	if err := s.conn.SetWriteDeadline(time.Now().Add(10 * time.Second)); err != nil {
		return err
	}
	_, _, err := s.conn.WriteMsgUnix(view.Of(&n), rights, nil)
	return err
}

func (s *socket) read() (note, *os.File, error) {
	s.in = note{}
	_, controlLen, _, _, err := s.conn.ReadMsgUnix(view.Of(&s.in), s.control)
	if errors.Is(err, unix.ECONNRESET) {
		return s.read() // it is reported ahead of the notes that the peer sent before
	}
	if err != nil || controlLen == 0 {
		return s.in, nil, err
	}
	header, data, _, err := unix.ParseOneSocketControlMessage(s.control[:controlLen])
	if err != nil {
		return s.in, nil, err
	}
	fds, err := unix.ParseUnixRights(&unix.SocketControlMessage{Header: header, Data: data})
	if err != nil || len(fds) == 0 {
		return s.in, nil, err
	}
	return s.in, os.NewFile(uintptr(fds[0]), "shared memory"), nil
}

func (s *socket) close(last note) {
	_ = s.write(last, nil) // the peer may have hung up first
	_ = s.conn.Close()
}

func isHangUp(err error) bool {
	return errors.Is(err, unix.ECONNREFUSED) || errors.Is(err, unix.EPIPE) || errors.Is(err, unix.ECONNRESET) ||
		errors.Is(err, unix.ENOTCONN) || errors.Is(err, net.ErrClosed)
}
