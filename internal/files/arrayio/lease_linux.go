package arrayio

import (
	"os"

	"golang.org/x/sys/unix"
)

// holdStill makes a program that would rewrite or shorten file wait until it is closed here, since
// touching a mapped page that is gone ends the process. Only the file's owner may ask that, and
// the kernel makes nobody wait longer than 45 s.
func holdStill(file *os.File) { _, _ = unix.FcntlInt(file.Fd(), unix.F_SETLEASE, unix.F_RDLCK) }
