//go:build !linux

package arrayio

import "os"

// holdStill needs Linux's leases.
func holdStill(*os.File) {}
