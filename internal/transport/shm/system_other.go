//go:build !linux

package shm

import (
	"errors"
	"net"
	"runtime"
)

func yieldProcessor() { runtime.Gosched() }

func peerUser(*net.UnixConn) (int, error) { return 0, errors.ErrUnsupported }
