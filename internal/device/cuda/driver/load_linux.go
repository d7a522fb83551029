//go:build linux && !nogpu

package driver

import (
	"fmt"
	"runtime"
	"sync"

	"github.com/ebitengine/purego"
)

func load() error {
	// The reason for a failure is kept by thread, and fetched by a second call.
	runtime.LockOSThread()
	defer runtime.UnlockOSThread()

	library, err := purego.Dlopen("libcuda.so.1", purego.RTLD_NOW|purego.RTLD_LOCAL)
	if err != nil {
		return fmt.Errorf("cannot load the NVIDIA driver: %w", err)
	}
	for _, f := range functions {
		f.addr, err = purego.Dlsym(library, f.name)
		if err != nil && !f.optional {
			return fmt.Errorf("the NVIDIA driver is older than CUDA 11.4: %w", err)
		}
	}
	purego.RegisterFunc(&openIPC, cuIpcOpenMemHandle.addr)
	return nil
}

// argLists lends memory for arguments, which SyscallN would otherwise move to the heap
// on every call.
var argLists = sync.Pool{New: func() any { return new([12]uintptr) }}

func invoke(addr uintptr, args []uintptr) uintptr {
	list := argLists.Get().(*[12]uintptr)
	status, _, _ := purego.SyscallN(addr, list[:copy(list[:], args)]...)
	argLists.Put(list)
	return status
}
