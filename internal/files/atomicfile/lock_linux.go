package atomicfile

import (
	"os"

	"golang.org/x/sys/unix"
)

// lock takes a lock that lasts until file is closed. It covers one byte far beyond any contents,
// because on SMB a lock, flock's too, denies others' writes to what it covers.
func lock(file *os.File, wait bool) error {
	command := unix.F_OFD_SETLK
	if wait {
		command = unix.F_OFD_SETLKW
	}
	return unix.FcntlFlock(file.Fd(), command, &unix.Flock_t{Type: unix.F_WRLCK, Start: 1 << 62, Len: 1})
}
