// Package driver calls the CUDA driver, which it loads at run time: building needs
// neither cgo nor a toolkit. Drivers from CUDA 11.4 on will do.
//
// Everything here may be called from any goroutine, and leaves the thread's current
// context as it found it, since other libraries may share the thread.
package driver

import (
	"errors"
	"fmt"
	"sync"
	"unsafe"

	"golang.org/x/sys/unix"
)

// ErrNoGPU is wrapped by errors that mean that there is no driver or no visible GPU.
var ErrNoGPU = errors.New("no GPU")

// A function is an entry point of the driver.
type function struct {
	name     string
	addr     uintptr
	optional bool
}

var functions []*function

// need declares an entry point. Where cuda.h renames one by macro, the name must be
// the versioned one: the bare name has 32-bit sizes.
func need(name string) *function {
	f := &function{name: name}
	functions = append(functions, f)
	return f
}

// want declares an entry point that older drivers lack.
func want(name string) *function {
	f := need(name)
	f.optional = true
	return f
}

var (
	cuInit           = need("cuInit")
	cuGetErrorString = need("cuGetErrorString")
)

var start = sync.OnceValue(func() error {
	if err := load(); err != nil {
		return fmt.Errorf("%w: %w", ErrNoGPU, err)
	}
	if err := cuInit.call(0); err != nil {
		return fmt.Errorf("%w: %w", ErrNoGPU, err)
	}
	return nil
})

// call calls f. Arguments may be Go pointers converted within the call expression.
//
//go:uintptrescapes
func (f *function) call(args ...uintptr) error { return f.check(invoke(f.addr, args)) }

func (f *function) check(status uintptr) error {
	if code := Code(status); code != 0 {
		return &Error{Call: f.name, Code: code}
	}
	return nil
}

// A Code is a CUresult.
type Code uint32

// The codes that callers tell apart.
const (
	InvalidValue Code = 1
	OutOfMemory  Code = 2
	NotFound     Code = 500
)

func (c Code) Error() string {
	var text *byte
	if cuGetErrorString.call(uintptr(c), uintptr(unsafe.Pointer(&text))) != nil {
		return fmt.Sprintf("CUDA error %d", uint32(c))
	}
	return fmt.Sprintf("%s (CUDA error %d)", unix.BytePtrToString(text), uint32(c))
}

// IsFault reports whether c means that the GPU, or code on it, has failed, rather than
// that a call was refused. The process cannot use that GPU again.
func (c Code) IsFault() bool {
	switch c {
	case 214, 220: // uncorrectable memory and NVLink errors
		return true
	case 700, 702, 710, 714, 715, 716, 717, 718, 719, 999: // failed kernels, and unknown causes
		return true
	default:
		return false
	}
}

// An Error is a call that the driver failed.
type Error struct {
	Call string
	Code Code
}

func (e *Error) Error() string { return e.Call + ": " + e.Code.Error() }

func (e *Error) Unwrap() error { return e.Code }
