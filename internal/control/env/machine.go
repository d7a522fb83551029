package env

import "os"

// machine returns a text that is the same for the processes of one host, and different on another.
// Clones may share a name, and containers a kernel, so it has both. Either may be missing.
func machine() string {
	name, _ := os.Hostname()
	boot, _ := os.ReadFile("/proc/sys/kernel/random/boot_id")
	return name + " " + string(boot)
}
