package mapping

import (
	"errors"
	"fmt"
	"math"
	"os"

	"golang.org/x/sys/unix"
)

// limit returns this process's limit on a resource. Go has raised that on descriptors as far as it may.
func limit(resource int) int {
	var current unix.Rlimit
	if unix.Getrlimit(resource, &current) != nil {
		return math.MaxInt
	}
	return int(min(current.Cur, math.MaxInt))
}

// IsScarce reports whether half of this process's descriptors were taken when file was
// opened. The system hands out the lowest free number, so there is no need to count.
func IsScarce(file *os.File) bool { return IsScarceDescriptor(int(file.Fd())) }

// IsScarceDescriptor is [IsScarce] for a bare descriptor.
func IsScarceDescriptor(fd int) bool { return fd >= limit(unix.RLIMIT_NOFILE)/2 }

// Explain adds to an error of the system the setting behind it, if there is one.
func Explain(err error) error {
	switch {
	case errors.Is(err, unix.EMFILE):
		return fmt.Errorf("%w (ulimit -n is %d)", err, limit(unix.RLIMIT_NOFILE))
	case errors.Is(err, unix.EFBIG):
		return fmt.Errorf("%w (ulimit -f is %d bytes)", err, limit(unix.RLIMIT_FSIZE))
	case errors.Is(err, unix.ENOMEM) && limit(unix.RLIMIT_AS) < math.MaxInt:
		return fmt.Errorf("%w (ulimit -v is %d KiB)", err, limit(unix.RLIMIT_AS)>>10)
	}
	return err
}
