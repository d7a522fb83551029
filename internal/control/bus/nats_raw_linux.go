package bus

import (
	"io"
	"net"
	"os"
	"syscall"

	"github.com/rankfold/rankfold/internal/memory/view"
)

// withRawCalls returns conn with reads and writes that Go's scheduler does not hear of. They never block,
// so it need not. Told of one after an idle spell, it wakes its monitor thread, which then polls
// every 20 µs: a tenth of the time of a small call.
//
// One goroutine may read at a time, and one write.
func withRawCalls(conn *net.TCPConn) (net.Conn, error) {
	raw, err := conn.SyscallConn()
	if err != nil {
		return nil, err
	}
	return &rawConn{
		Conn:  conn,
		read:  rawCall("read", syscall.SYS_READ, raw.Read),
		write: rawCall("write", syscall.SYS_WRITE, raw.Write),
	}, nil
}

type rawConn struct {
	net.Conn
	read, write func([]byte) (int, error)
}

func (c *rawConn) Read(p []byte) (int, error) {
	n, err := c.read(p)
	if n == 0 && err == nil && len(p) > 0 {
		return 0, io.EOF
	}
	return n, err
}

func (c *rawConn) Write(p []byte) (written int, err error) {
	for n := 0; written < len(p) && err == nil; written += n {
		n, err = c.write(p[written:])
	}
	return written, err
}

// rawCall returns a function that makes one system call succeed, leaving the waits to whenReady.
func rawCall(name string, trap uintptr, whenReady func(try func(fd uintptr) bool) error) func([]byte) (int, error) {
	var (
		buffer []byte // being kept here puts it on the heap, where its address holds
		n      uintptr
		errno  syscall.Errno
	)
	try := func(fd uintptr) bool {
		for errno = syscall.EINTR; errno == syscall.EINTR; {
			n, _, errno = syscall.RawSyscall(trap, fd, view.Address(buffer), uintptr(len(buffer)))
		}
		return errno != syscall.EAGAIN
	}
	return func(p []byte) (int, error) {
		buffer = p
		if err := whenReady(try); err != nil {
			return 0, err
		}
		if errno != 0 {
			return 0, &net.OpError{Op: name, Net: "tcp", Err: os.NewSyscallError(name, errno)}
		}
		return int(n), nil
	}
}
