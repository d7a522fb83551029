//go:build linux && !nogpu

package driver

import (
	"errors"
	"strings"
	"testing"
)

// Setting a GPU's compute mode takes its administrator, so a stand-in driver plays the part.
func TestARefusedContextNamesTheComputeModeAndIsTriedAgain(t *testing.T) {
	const deviceUnavailable Code = 46
	var mode int32
	var refusal Code
	for _, f := range []*function{cuDeviceGet, cuDeviceGetName, cuDeviceGetUUID, cuDeviceTotalMem, cuCtxPushCurrent, cuCtxPopCurrent, cuMemAlloc} {
		replace(t, f, func() Code { return 0 })
	}
	replace(t, cuGetErrorString, func() Code { return InvalidValue })
	replace(t, cuDeviceGetAttribute, func(answer *int32, attribute int32) Code {
		const computeMode = 20
		if attribute == computeMode {
			*answer = mode
		}
		return 0
	})
	replace(t, cuDevicePrimaryCtxRetain, func(context *uintptr) Code {
		*context = 1
		return refusal
	})

	for number, name := range map[int32]string{0: "", 2: "prohibited compute mode", 3: "exclusive-process compute mode"} {
		d, err := Open(0)
		if err != nil {
			t.Fatal(err)
		}
		mode, refusal = number, deviceUnavailable
		_, err = d.Alloc(1)
		if !errors.Is(err, refusal) || !strings.Contains(err.Error(), name) || strings.Contains(err.Error(), "mode") != (name != "") {
			t.Errorf("in mode %d the error is %v, want one with %q", mode, err, name)
		}
		refusal = 0
		if _, err = d.Alloc(1); err != nil {
			t.Errorf("in mode %d, once the GPU is free: %v", mode, err)
		}
	}
}
