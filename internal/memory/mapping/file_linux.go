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
	err = unix.Ftruncate(fd, int64(size))
	if err == nil {
		_, err = unix.FcntlInt(uintptr(fd), unix.F_ADD_SEALS, unix.F_SEAL_SHRINK|unix.F_SEAL_GROW|unix.F_SEAL_SEAL)
	}
	if err != nil {
		_ = unix.Close(fd)
		return nil, err
	}
	return os.NewFile(uintptr(fd), "shared memory"), nil
}

func preferHugePages(data []byte) {
	if len(data) >= leastHuge {
		_ = unix.Madvise(data, unix.MADV_HUGEPAGE) // only advice
	}
}

// makeHugePages puts shared memory on huge pages, which it does not get by advice. A sum from
// memory then takes 0.92 of the time, and a prefix 0.82. It also makes the pages real at
// once, so it leaves alone what is a large part of the machine, and may be meant to stay sparse.
func makeHugePages(data []byte) {
	var machine unix.Sysinfo_t
	if len(data) < leastHuge || unix.Sysinfo(&machine) != nil || uint64(len(data)) > machine.Totalram*uint64(machine.Unit)/8 {
		return
	}
	for ; len(data) >= hugePage; data = data[hugePage:] {
		data[0] = 0 // the kernel collapses only what has a page
		if unix.Madvise(data[:hugePage], unix.MADV_COLLAPSE) != nil {
			return // an old kernel, or none to be had
		}
	}
}
