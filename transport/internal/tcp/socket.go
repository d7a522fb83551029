package tcp

import (
	"errors"
	"net"
	"os"

	"golang.org/x/sys/unix"
)

// A socket is a connection that Go's poller does not know of, and whose calls never wait.
type socket int

var (
	errHungUp = errors.New("the other end closed the connection")
	errClosed = errors.New("this end closed the connection")
)

// takeSocket closes conn, unless it fails, and returns its socket.
func takeSocket(conn *net.TCPConn) (socket, error) {
	raw, err := conn.SyscallConn()
	if err != nil {
		return 0, err
	}
	var copied int
	controlErr := raw.Control(func(fd uintptr) { copied, err = unix.FcntlInt(fd, unix.F_DUPFD_CLOEXEC, 0) })
	if err := errors.Join(controlErr, err); err != nil {
		return 0, err
	}
	_ = conn.Close() // the copy keeps it open
	return socket(copied), nil
}

// read returns 0 and no error if nothing has arrived.
func (s socket) read(p []byte) (int, error) {
	n, errno := s.receive(p)
	if errno == 0 && n == 0 {
		return 0, errHungUp
	}
	return outcome("read", n, errno)
}

// write sends one slice and then another. It returns less than their length and no error if the socket is full.
func (s socket) write(first, second []byte) (int, error) {
	n, errno := s.send(first, second)
	return outcome("write", n, errno)
}

func outcome(call string, n int, errno unix.Errno) (int, error) {
	switch errno {
	case 0:
		return n, nil
	case unix.EAGAIN, unix.EINTR:
		return 0, nil
	default:
		return 0, os.NewSyscallError(call, errno)
	}
}

// shutDown makes reads end after what has arrived.
func (s socket) shutDown() { _ = unix.Shutdown(int(s), unix.SHUT_RDWR) } // it fails if they do already

// close resets the connection if abort is set, and otherwise lets it deliver what was written.
func (s socket) close(abort bool) {
	if abort {
		_ = unix.SetsockoptLinger(int(s), unix.SOL_SOCKET, unix.SO_LINGER, &unix.Linger{Onoff: 1})
	}
	_ = unix.Close(int(s)) // nothing could be done about either
}
