// Package nvml reports on a GPU's health and links, through NVIDIA's management library.
// Importing it also makes the errors of a failed GPU, from any rankfold package, tell
// of that GPU's health.
//
// It needs Linux and cgo; elsewhere it builds, and [Query] returns [ErrUnavailable].
// The library is bound lazily, so a program linked with -z now, as some hardened
// toolchains do, must pass -ldflags=-extldflags=-Wl,-z,lazy in order to start.
package nvml

import (
	"errors"
	"fmt"
	"strings"

	"github.com/rankfold/rankfold/internal/device/cuda"
)

// ErrUnavailable is wrapped by errors that mean that the management library is not in
// this build or on this host.
var ErrUnavailable = errors.New("NVML is not available")

// Info is a GPU's state at one moment. Numbers that the card does not report are 0.
type Info struct {
	Name   string
	Driver string // the driver's version

	Memory, MemoryUsed int // bytes, over all processes

	Celsius int
	// ECC is whether memory is error-corrected. If it is, Corrected and Uncorrected count
	// its errors since the driver was loaded.
	ECC                    bool
	Corrected, Uncorrected int
	// Throttled lists what is holding the clocks down, such as "power cap".
	Throttled []string

	// PCIe is the link to the host as it is now, and MaxPCIe at its best. An idle card
	// may slow its link down.
	PCIe, MaxPCIe PCIeLink
	NVLinks       int // the number of links that are up
}

// A PCIeLink is the speed and width of a PCI Express link.
type PCIeLink struct{ Generation, Lanes int }

// Query returns the state of the GPU of a UUID, as gpu.Device.UUID gives it. NVML numbers
// GPUs in its own way and ignores CUDA_VISIBLE_DEVICES, so an ordinal would not do.
func Query(uuid string) (Info, error) { return query(uuid) }

// Health returns a line such as "41 °C, ECC errors: 0 corrected, 0 uncorrected".
func (i Info) Health() string {
	var parts []string
	if i.Celsius != 0 {
		parts = append(parts, fmt.Sprintf("%d °C", i.Celsius))
	}
	if i.ECC {
		parts = append(parts, fmt.Sprintf("ECC errors: %d corrected, %d uncorrected", i.Corrected, i.Uncorrected))
	} else {
		parts = append(parts, "no ECC")
	}
	if len(i.Throttled) > 0 {
		parts = append(parts, "throttled by "+strings.Join(i.Throttled, " and "))
	}
	return strings.Join(parts, ", ")
}

func init() {
	cuda.Describe = func(uuid string) string {
		info, err := Query(uuid)
		switch {
		case errors.Is(err, ErrUnavailable):
			return ""
		case err != nil:
			return err.Error() // that a GPU is lost is news too
		default:
			return info.Name + ", " + info.Health()
		}
	}
}
