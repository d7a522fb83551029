package nvml_test

import (
	"errors"
	"strings"
	"testing"

	"github.com/rankfold/rankfold/gpu/nvml"
	"github.com/rankfold/rankfold/internal/device/cuda"
	"github.com/rankfold/rankfold/internal/testing/gputest"
)

func TestQueryMatchesCUDA(t *testing.T) {
	dev := gputest.Open(t)
	info, err := nvml.Query(dev.UUID())
	if errors.Is(err, nvml.ErrUnavailable) {
		t.Skip(err)
	}
	if err != nil {
		t.Fatal(err)
	}
	t.Logf("%+v", info)
	// CUDA does not count the memory that the driver keeps.
	if info.Name != dev.Name() || info.Memory < dev.Memory() || info.Driver == "" {
		t.Errorf("NVML has %+v for the %s of %d bytes", info, dev.Name(), dev.Memory())
	}
	if health := cuda.Describe(dev.UUID()); !strings.Contains(health, "ECC") {
		t.Errorf("a failure would be described as %q", health)
	}
}

func TestUnknownGPUIsAnError(t *testing.T) {
	if _, err := nvml.Query(cuda.FormatUUID([16]byte{})); err == nil || !strings.Contains(err.Error(), "NVML") {
		t.Errorf("the error is %v", err)
	}
}

func TestHealth(t *testing.T) {
	for want, info := range map[string]nvml.Info{
		"no ECC": {},
		"88 °C, ECC errors: 3 corrected, 1 uncorrected, throttled by power cap and heat": {
			Celsius: 88, ECC: true, Corrected: 3, Uncorrected: 1, Throttled: []string{"power cap", "heat"},
		},
	} {
		if got := info.Health(); got != want {
			t.Errorf("got %q, want %q", got, want)
		}
	}
}
