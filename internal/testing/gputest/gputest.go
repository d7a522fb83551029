// Package gputest gives tests a GPU, where there is one.
package gputest

import (
	"errors"
	"os"
	"testing"

	"github.com/rankfold/rankfold/gpu"
)

// Open returns the first visible GPU. Without one it skips the test, or fails it if
// RANKFOLD_TEST_GPU is 1. Convert the result to *cuda.GPU for a device.GPU.
func Open(t testing.TB) *gpu.Device {
	t.Helper()
	dev, err := gpu.Open(0)
	if errors.Is(err, gpu.ErrNoGPU) && os.Getenv("RANKFOLD_TEST_GPU") != "1" {
		t.Skip(err)
	}
	if err != nil {
		t.Fatal(err)
	}
	return dev
}
