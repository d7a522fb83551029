package mesh

import (
	"cmp"
	"hash/fnv"
	"os"
)

// identify returns numbers that are equal for processes on one host, and for processes
// that compete for the same cores. Containers with their own names are different hosts
// on the same cores. Either is only a hint: shared memory is verified by using it.
func identify(hostOverride string) (host uint64, cores coreClaim) {
	name, _ := os.Hostname()
	boot, _ := os.ReadFile("/proc/sys/kernel/random/boot_id")
	machine := cmp.Or(string(boot), name)
	return hash(machine + cmp.Or(hostOverride, name)), claimCores(machine)
}

func hash(s string) uint64 {
	h := fnv.New64a()
	_, _ = h.Write([]byte(s))
	return h.Sum64()
}
