// Package cpu is the device that does arithmetic on host memory, and the home of every
// operator's host arithmetic.
//
// It is for the runtime: apart from [Path], its functions deal in internal types. To
// fold values in a program, use package collective, whose RunLocal needs no server and
// gives the same bits.
//
// An operator is a set of loops over bytes, its kernels. Plain Go supplies all of them,
// and generated assembly takes over the whole cache lines of those that matter. The
// device cuts spans into pieces that suit the caches, shares them among goroutines, and
// joins the pieces' totals in covers, which package tree defines. The device never asks
// what type it is working on.
package cpu

import (
	"errors"
	"fmt"
	"sync"

	"github.com/rankfold/rankfold/internal/arith/op"
	"github.com/rankfold/rankfold/internal/device"
)

//go:generate go run -C gen . -bits 256 -pkg cpu -out ../avx2_amd64.s -stubs ../avx2_stubs_amd64.go -table ../avx2_table_amd64.go
//go:generate go run -C gen . -bits 512 -pkg cpu -out ../avx512_amd64.s -stubs ../avx512_stubs_amd64.go -table ../avx512_table_amd64.go

// processor is the device. Its methods finish their work before they return.
type processor struct {
	threads int
	job     job
	workers []*worker // made when first needed; the first runs on the caller's goroutine
	running sync.WaitGroup
	finder  finder
}

// New returns a device that uses up to the given number of goroutines on large spans.
// It takes the operators of Builtin and Func, and holds no memory until it is used.
func New(threads int) device.Device { return &processor{threads: max(threads, 1)} }

func (p *processor) Wait() error { return nil }

func (p *processor) Close() error {
	p.workers, p.finder = nil, finder{}
	return nil
}

var errNotOnHost = errors.New("cpu: a span is not in host memory")

// kernelsOf returns the kernels of o, after checking that there are whole elements of
// it in each span, and as many as in the first.
func kernelsOf(o *op.Op, spans ...device.Span) (*kernels, error) {
	k, ok := o.Arithmetic.(*kernels)
	if !ok || k.ElemSize == 0 {
		return nil, fmt.Errorf("cpu: %v on %v is not an operator of this device", o.Kind, o.Type)
	}
	if len(spans) == 0 || spans[0].Size()%k.ElemSize != 0 {
		return nil, device.ErrSizes
	}
	return k, checkSpans(spans[0].Size(), spans...)
}

// plainKernelsOf is kernelsOf for the calls that have only the Plain form.
func plainKernelsOf(o *op.Op, spans ...device.Span) (*kernels, error) {
	if o.Form != op.Plain {
		return nil, errors.New("cpu: only a fold has locations and dot products")
	}
	return kernelsOf(o, spans...)
}

func checkSpans(size int, spans ...device.Span) error {
	for i := range spans {
		if !spans[i].OnHost() {
			return errNotOnHost
		}
		if spans[i].Size() != size {
			return device.ErrSizes
		}
	}
	return nil
}
