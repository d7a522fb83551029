//go:build !linux

package atomicfile

import (
	"os"

	"golang.org/x/sys/unix"
)

// lock takes a lock that lasts until file is closed. Only Linux has one that covers part of a file
// and also keeps out the rest of its own process.
func lock(file *os.File, wait bool) error {
	how := unix.LOCK_EX
	if !wait {
		how |= unix.LOCK_NB
	}
	return unix.Flock(int(file.Fd()), how)
}
