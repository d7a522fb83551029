package shm

import (
	"errors"
	"syscall"
	"unsafe"

	"golang.org/x/sys/unix"
)

func peerUser(raw syscall.RawConn) (user int, err error) {
	var peer *unix.Ucred
	controlErr := raw.Control(func(fd uintptr) { peer, err = unix.GetsockoptUcred(int(fd), unix.SOL_SOCKET, unix.SO_PEERCRED) })
	if err = errors.Join(controlErr, err); err != nil {
		return 0, err
	}
	return int(peer.Uid), nil
}

// receiveMessage is unix.Recvmsg without the sender's address, which that allocates.
func receiveMessage(fd uintptr, data, control []byte) (n, controlLen int, err error) {
	vector := unix.Iovec{Base: &data[0]}
	vector.SetLen(len(data))
	message := unix.Msghdr{Iov: &vector, Iovlen: 1, Control: &control[0]}
	message.SetControllen(len(control))
	got, _, errno := unix.Syscall(unix.SYS_RECVMSG, fd, uintptr(unsafe.Pointer(&message)), unix.MSG_CMSG_CLOEXEC)
	if errno != 0 {
		return 0, 0, errno
	}
	return int(got), int(message.Controllen), nil
}
