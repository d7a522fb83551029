package cuda

import (
	"errors"

	"github.com/rankfold/rankfold/internal/device"
)

// NewDevice implements device.GPU.
func (g *GPU) NewDevice(device.Device) (device.Device, error) {
	return nil, errors.New("this build has no GPU kernels")
}
