//go:build !linux

package shm

import (
	"errors"
	"syscall"
)

func peerUser(syscall.RawConn) (int, error) { return 0, errors.ErrUnsupported }

func receiveMessage(uintptr, []byte, []byte) (n, controlLen int, err error) {
	return 0, 0, errors.ErrUnsupported
}
