package mapping

import (
	"os"

	"golang.org/x/sys/unix"
)

// newFile returns a memory file, which unlike one in /dev/shm has no name and no quota.
// It is sealed, so that no peer can shrink it under a mapping.
func newFile(size int) (*os.File, error) {
	fd, err := unix.MemfdCreate("rankfold", unix.MFD_CLOEXEC|unix.MFD_ALLOW_SEALING)
	if err != nil {
		return nil, err
	}
	if err = unix.Ftruncate(fd, int64(size)); err == nil {
		_, err = unix.FcntlInt(uintptr(fd), unix.F_ADD_SEALS, unix.F_SEAL_SHRINK|unix.F_SEAL_GROW|unix.F_SEAL_SEAL)
	}
	if err != nil {
		_ = unix.Close(fd)
		return nil, err
	}
	return os.NewFile(uintptr(fd), "shared memory"), nil
}

func preferHugePages(data []byte) {
	const hugePage = 2 << 20
	if len(data) >= 2*hugePage {
		_ = unix.Madvise(data, unix.MADV_HUGEPAGE) // only advice
	}
}
