//go:build !linux || nogpu

package driver

import "errors"

func load() error {
	return errors.New("this program was built without the NVIDIA driver, which needs Linux and no nogpu build tag")
}

// invoke answers as an uninitialised driver would.
func invoke(uintptr, []uintptr) uintptr {
	const notInitialized = 3
	return notInitialized
}
