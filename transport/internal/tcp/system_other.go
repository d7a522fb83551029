//go:build !linux

package tcp

import (
	"context"
	"errors"

	"golang.org/x/sys/unix"
)

// Supported reports whether this system has direct links.
const Supported = false

func (socket) receive([]byte) (int, unix.Errno)   { return 0, unix.ENOSYS }
func (socket) send(_, _ []byte) (int, unix.Errno) { return 0, unix.ENOSYS }

type poller struct{ leases leases }

func newPoller() (*poller, error)                  { return nil, errors.ErrUnsupported }
func (*poller) run(context.Context)                {}
func (*poller) add(socket, func()) (*watch, error) { return nil, errors.ErrUnsupported }
func (*poller) arm(socket, interest)               {}
func (*poller) remove(*watch)                      {}
