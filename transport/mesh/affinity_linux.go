package mesh

import (
	"fmt"

	"golang.org/x/sys/unix"
)

// affinity describes the cores that this process may run on.
func affinity() string {
	var cores unix.CPUSet
	_ = unix.SchedGetaffinity(0, &cores) // if unknown, the same as everyone's
	return fmt.Sprint(cores)
}
