//go:build linux && cgo && !nogpu

package nvml

import (
	"fmt"
	"strings"
	"sync"

	"github.com/NVIDIA/go-nvml/pkg/nvml"
)

// start loads the library for good. Every function called here is in all the drivers that
// package gpu accepts, which matters because calling a missing one ends the process.
var start = sync.OnceValue(func() error {
	if status := nvml.Init(); status != nvml.SUCCESS {
		return fmt.Errorf("%w: %w", ErrUnavailable, status)
	}
	return nil
})

var throttles = []struct {
	bit  uint64
	name string
}{
	{nvml.ClocksThrottleReasonSwPowerCap, "power cap"},
	{nvml.ClocksThrottleReasonSwThermalSlowdown | nvml.ClocksThrottleReasonHwThermalSlowdown, "heat"},
	{nvml.ClocksThrottleReasonHwPowerBrakeSlowdown, "power brake"},
	{nvml.ClocksThrottleReasonHwSlowdown, "hardware slowdown"},
}

func query(uuid string) (Info, error) {
	if err := start(); err != nil {
		return Info{}, err
	}
	device, status := nvml.DeviceGetHandleByUUID(uuid)
	card := device
	if status == nvml.ERROR_NOT_FOUND {
		// CUDA does not say whether a UUID is a card's or a MIG instance's.
		device, status = nvml.DeviceGetHandleByUUID(strings.Replace(uuid, "GPU-", "MIG-", 1))
		if status == nvml.SUCCESS {
			card, status = device.GetDeviceHandleFromMigDeviceHandle()
		}
	}
	var info Info
	if status == nvml.SUCCESS {
		info.Name, status = device.GetName()
	}
	if status != nvml.SUCCESS {
		return Info{}, fmt.Errorf("asking NVML about %q: %w", uuid, status)
	}
	memory := orZero(device.GetMemoryInfo())
	info.Driver = orZero(nvml.SystemGetDriverVersion())
	info.Memory, info.MemoryUsed = int(memory.Total), int(memory.Used)
	info.readHealth(card)
	info.readLinks(card)
	return info, nil
}

func (i *Info) readHealth(card nvml.Device) {
	i.Celsius = int(orZero(card.GetTemperature(nvml.TEMPERATURE_GPU)))
	mode, _, status := card.GetEccMode()
	i.ECC = orZero(mode, status) == nvml.FEATURE_ENABLED
	i.Corrected = int(orZero(card.GetTotalEccErrors(nvml.MEMORY_ERROR_TYPE_CORRECTED, nvml.VOLATILE_ECC)))
	i.Uncorrected = int(orZero(card.GetTotalEccErrors(nvml.MEMORY_ERROR_TYPE_UNCORRECTED, nvml.VOLATILE_ECC)))
	reasons := orZero(card.GetCurrentClocksThrottleReasons())
	for _, throttle := range throttles {
		if reasons&throttle.bit != 0 {
			i.Throttled = append(i.Throttled, throttle.name)
		}
	}
}

func (i *Info) readLinks(card nvml.Device) {
	i.PCIe = PCIeLink{orZero(card.GetCurrPcieLinkGeneration()), orZero(card.GetCurrPcieLinkWidth())}
	i.MaxPCIe = PCIeLink{orZero(card.GetMaxPcieLinkGeneration()), orZero(card.GetMaxPcieLinkWidth())}
	for link := range nvml.NVLINK_MAX_LINKS {
		if orZero(card.GetNvLinkState(link)) == nvml.FEATURE_ENABLED {
			i.NVLinks++
		}
	}
}

func orZero[T any](value T, status nvml.Return) T {
	if status != nvml.SUCCESS {
		var zero T
		return zero
	}
	return value
}
