//go:build linux && !nogpu

package driver

import (
	"testing"

	"github.com/ebitengine/purego"
)

// replace puts a Go function in the place of an entry point, until the test ends.
func replace(t *testing.T, f *function, with any) {
	original := f.addr
	f.addr = purego.NewCallback(with)
	t.Cleanup(func() { f.addr = original })
}

// Intercept asks refuse before each call of the loaded driver, until the test ends. If the
// answer is not 0, the call returns that and does nothing.
func Intercept(t *testing.T, refuse func(call string) Code) {
	for _, f := range functions {
		original := f.addr
		if original == 0 || f == cuGetErrorString || f == cuCtxPushCurrent || f == cuCtxPopCurrent {
			continue
		}
		replace(t, f, func(a0, a1, a2, a3, a4, a5, a6, a7, a8, a9, a10 uintptr) uintptr {
			if code := refuse(f.name); code != 0 {
				return uintptr(code)
			}
			return invoke(original, []uintptr{a0, a1, a2, a3, a4, a5, a6, a7, a8, a9, a10})
		})
	}
}
