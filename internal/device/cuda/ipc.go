package cuda

import (
	"errors"
	"fmt"
	"math/rand/v2"
	"sync"

	"github.com/rankfold/rankfold/internal/device"
)

// process tells this process's allocations from others'. It is never 0.
var process = rand.Uint64() | 1

// A loan is a hold on an allocation, or on nothing for an empty span.
type loan struct{ allocation *allocation }

func (l loan) Recalled() bool {
	a := l.allocation
	return a != nil && a.check(a.Addr, int(a.Size)) != nil
}

func (l loan) End() error {
	if l.allocation == nil {
		return nil
	}
	return l.allocation.release()
}

// Export implements device.GPU. Another library's memory can be exported if it came
// from cuMemAlloc or cudaMalloc, but a loan cannot stop that library from freeing it.
func (g *GPU) Export(s device.Span) (device.Handle, device.Loan, error) {
	if s.Size() == 0 {
		return device.Handle{}, loan{}, nil
	}
	if s.OnHost() {
		return device.Handle{}, nil, errors.New("host memory cannot be exported as GPU memory")
	}
	g.mu.Lock()
	defer g.mu.Unlock()
	a, err := g.find(s.Addr(), s.Size())
	if err != nil {
		return device.Handle{}, nil, err
	}
	if len(a.chunks) > 1 {
		return device.Handle{}, nil, errors.New("CUDA IPC cannot share memory from cuMemMap")
	}
	if a.ipc == nil {
		ipc, err := g.driver.ExportIPC(a.Addr)
		if err != nil {
			return device.Handle{}, nil, fmt.Errorf("sharing memory with other processes: %w", g.explain(err))
		}
		a.ipc = &ipc
	}
	if a.isForeign() {
		g.borrowed[a.ID] = a
	}
	a.holds++
	return device.Handle{
		Allocation: device.Allocation{Process: process, Serial: a.ID, Addr: a.Addr, Size: a.Size, IPC: *a.ipc},
		Offset:     s.Addr() - a.Addr,
		Length:     uint64(s.Size()),
	}, loan{a}, nil
}

// A mapping is another process's allocation in this one.
type mapping struct {
	addr  uint64
	users int
}

// Import implements device.GPU.
func (g *GPU) Import(a device.Allocation) (device.Span, func() error, error) {
	if a.Size == 0 {
		return device.Span{}, unmapNothing, nil
	}
	if a.Process == process {
		return g.importOwn(a)
	}
	g.mu.Lock()
	defer g.mu.Unlock()
	m := g.imports[a]
	if m == nil {
		addr, err := g.driver.OpenIPC(a.IPC)
		if err != nil {
			return device.Span{}, nil, fmt.Errorf("mapping another process's memory: %w", g.explain(err))
		}
		m = &mapping{addr: addr}
		g.imports[a] = m
	}
	m.users++
	return device.GPUSpan(m.addr, int(a.Size)), sync.OnceValue(func() error { return g.unmap(a) }), nil
}

// importOwn serves ranks of one process: CUDA refuses a process its own handles.
func (g *GPU) importOwn(a device.Allocation) (device.Span, func() error, error) {
	region, ok, err := g.driver.Region(a.Addr)
	if err != nil {
		return device.Span{}, nil, g.explain(err)
	}
	if !ok || region.ID != a.Serial {
		return device.Span{}, nil, fmt.Errorf("the exported memory has been freed, or is not on GPU %d", g.Ordinal())
	}
	return device.GPUSpan(a.Addr, int(a.Size)), unmapNothing, nil
}

func unmapNothing() error { return nil }

func (g *GPU) unmap(a device.Allocation) error {
	g.mu.Lock()
	defer g.mu.Unlock()
	m := g.imports[a]
	m.users--
	if m.users > 0 {
		return nil
	}
	delete(g.imports, a)
	return g.explain(g.driver.CloseIPC(m.addr))
}
