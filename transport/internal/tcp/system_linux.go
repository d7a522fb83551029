package tcp

import (
	"context"
	"os"
	"sync"
	"unsafe"

	"golang.org/x/sys/unix"
)

// Supported reports whether this system has direct links.
const Supported = true

// receive and send never block, so Go's scheduler need not hear of them.

func (s socket) receive(p []byte) (int, unix.Errno) {
	n, _, errno := unix.RawSyscall6(unix.SYS_RECVFROM, uintptr(s), uintptr(unsafe.Pointer(&p[0])), uintptr(len(p)), unix.MSG_DONTWAIT, 0, 0)
	return int(n), errno
}

func (s socket) send(first, second []byte) (int, unix.Errno) {
	const flags = unix.MSG_DONTWAIT | unix.MSG_NOSIGNAL
	if len(second) == 0 {
		n, _, errno := unix.RawSyscall6(unix.SYS_SENDTO, uintptr(s), uintptr(unsafe.Pointer(&first[0])), uintptr(len(first)), flags, 0, 0)
		return int(n), errno
	}
	parts := [2]unix.Iovec{{Base: unsafe.SliceData(first)}, {Base: &second[0]}}
	parts[0].SetLen(len(first))
	parts[1].SetLen(len(second))
	message := unix.Msghdr{Iov: &parts[0], Iovlen: 2}
	n, _, errno := unix.RawSyscall(unix.SYS_SENDMSG, uintptr(s), uintptr(unsafe.Pointer(&message)), flags)
	return int(n), errno
}

// A poller serves a rank's sockets while no caller does. It is an epoll instance that itself waits
// in Go's poller. Go's alone would not do, for it cannot be told to ignore a socket for a while.
type poller struct {
	file   *os.File
	leases leases

	mu      sync.Mutex
	fd      int // -1 once it is closed
	watches map[socket]*watch
}

func newPoller() (*poller, error) {
	fd, err := unix.EpollCreate1(unix.EPOLL_CLOEXEC)
	if err != nil {
		return nil, os.NewSyscallError("epoll_create1", err)
	}
	_ = unix.SetNonblock(fd, true) // which has os add it to Go's poller; it cannot fail for an open descriptor
	return &poller{file: os.NewFile(uintptr(fd), "epoll"), fd: fd, watches: make(map[socket]*watch)}, nil
}

// run serves until ctx ends.
func (p *poller) run(ctx context.Context) {
	context.AfterFunc(ctx, p.close)
	defer p.close()
	raw, _ := p.file.SyscallConn() // it fails only for a nil file
	var events [32]unix.EpollEvent
	_ = raw.Read(func(fd uintptr) (done bool) { // it fails once the file is closed
		for ctx.Err() == nil {
			n, err := unix.EpollWait(int(fd), events[:], 0)
			if n <= 0 && err != unix.EINTR {
				return false
			}
			for _, event := range events[:max(n, 0)] {
				if w := p.watchOf(socket(event.Fd)); w != nil {
					w.fire()
				}
			}
		}
		return true
	})
}

func (p *poller) close() {
	p.mu.Lock()
	p.fd = -1
	p.mu.Unlock()
	_ = p.file.Close() // it may be closed already
}

func (p *poller) watchOf(s socket) *watch {
	p.mu.Lock()
	defer p.mu.Unlock()
	return p.watches[s]
}

// add has serve called whenever the socket is readable, or writable if that is asked for.
func (p *poller) add(s socket, serve func()) (*watch, error) {
	w := &watch{poller: p, socket: s, serve: serve, armed: interest{readable: true}}
	p.mu.Lock()
	defer p.mu.Unlock()
	if err := p.control(unix.EPOLL_CTL_ADD, s, w.armed); err != nil {
		return nil, os.NewSyscallError("epoll_ctl", err)
	}
	p.watches[s] = w
	return w, nil
}

func (p *poller) arm(s socket, wanted interest) {
	p.mu.Lock()
	defer p.mu.Unlock()
	_ = p.control(unix.EPOLL_CTL_MOD, s, wanted) // it fails only once the poller is closed
}

func (p *poller) remove(w *watch) {
	p.mu.Lock()
	defer p.mu.Unlock()
	_ = p.control(unix.EPOLL_CTL_DEL, w.socket, interest{}) // it fails only once the poller is closed
	delete(p.watches, w.socket)
}

// control is epoll_ctl. The caller holds p.mu.
func (p *poller) control(operation int, s socket, wanted interest) error {
	event := unix.EpollEvent{Events: unix.EPOLLONESHOT, Fd: int32(s)}
	if wanted.readable {
		event.Events |= unix.EPOLLIN
	}
	if wanted.writable {
		event.Events |= unix.EPOLLOUT
	}
	return unix.EpollCtl(p.fd, operation, int(s), &event)
}
