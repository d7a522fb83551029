//go:build !linux || !cgo || nogpu

package nvml

import "fmt"

func query(string) (Info, error) {
	return Info{}, fmt.Errorf("%w: it needs a build for Linux, with cgo and no nogpu tag", ErrUnavailable)
}
