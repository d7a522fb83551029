package cuda

import (
	"cmp"
	"errors"
	"fmt"
	"slices"
	"sync"
	"sync/atomic"

	"github.com/rankfold/rankfold/internal/cuda/driver"
	"github.com/rankfold/rankfold/internal/device"
)

// ErrFreed is the error of using memory that has been freed.
var ErrFreed = errors.New("the GPU memory has been freed")

// An allocation is device memory, ours or another library's.
type allocation struct {
	driver.Region
	gpu     *GPU
	foreign bool
	freed   atomic.Bool

	// Guarded by gpu.mu.
	holds int       // loans, and copies and launches under way; they put off freeing
	ipc   *[64]byte // once exported
}

// Alloc implements device.GPU.
func (g *GPU) Alloc(size int) (device.Span, func() error, error) {
	b, err := g.NewBuffer(size)
	if err != nil {
		return device.Span{}, nil, err
	}
	return b.span(), sync.OnceValue(b.allocation.free), nil
}

func (g *GPU) allocate(size int) (*allocation, error) {
	if size == 0 {
		return &allocation{gpu: g}, nil
	}
	if size < 0 {
		return nil, errors.New("the size is negative")
	}
	addr, err := g.driver.Alloc(size)
	if err != nil {
		return nil, err
	}
	stream := g.driver.DefaultStream()
	region, _, err := g.driver.Region(addr)
	if err = cmp.Or(err, stream.Clear(addr, size), stream.Wait()); err != nil {
		return nil, cmp.Or(err, g.driver.Free(addr))
	}
	a := &allocation{Region: driver.Region{ID: region.ID, Addr: addr, Size: uint64(size)}, gpu: g}
	g.mu.Lock()
	defer g.mu.Unlock()
	i, _ := g.search(addr)
	g.owned = slices.Insert(g.owned, i, a)
	return a, nil
}

// search finds the index of our allocation that holds addr. The caller holds g.mu.
func (g *GPU) search(addr uint64) (int, bool) {
	return slices.BinarySearchFunc(g.owned, addr, func(a *allocation, addr uint64) int {
		if addr-a.Addr < a.Size {
			return 0
		}
		return cmp.Compare(a.Addr, addr)
	})
}

// find returns the live allocation that holds size bytes at addr. The caller holds g.mu.
func (g *GPU) find(addr uint64, size int) (*allocation, error) {
	var a *allocation
	if i, ours := g.search(addr); ours {
		a = g.owned[i]
	} else {
		region, ok, err := g.driver.Region(addr)
		if err != nil {
			return nil, g.explain(err)
		}
		if !ok {
			return nil, fmt.Errorf("address %#x is not in the memory of GPU %d", addr, g.Ordinal())
		}
		if a = g.borrowed[region.ID]; a == nil {
			a = &allocation{Region: region, gpu: g, foreign: true}
		}
	}
	if a.freed.Load() {
		return nil, ErrFreed
	}
	if room := a.Addr + a.Size - addr; uint64(size) > room {
		return nil, fmt.Errorf("the allocation ends %d bytes after address %#x, not %d", room, addr, size)
	}
	return a, nil
}

// check returns an error once the program, or the library that owns a, has freed it.
func (a *allocation) check() error {
	if a.freed.Load() {
		return ErrFreed
	}
	if !a.foreign {
		return nil
	}
	region, ok, err := a.gpu.driver.Region(a.Addr)
	if err == nil && (!ok || region.ID != a.ID) {
		return ErrFreed
	}
	return a.gpu.explain(err)
}

// hold puts off freeing until release.
func (a *allocation) hold() error {
	a.gpu.mu.Lock()
	defer a.gpu.mu.Unlock()
	if err := a.check(); err != nil {
		return err
	}
	a.holds++
	return nil
}

func (a *allocation) release() error {
	a.gpu.mu.Lock()
	if a.holds == 0 {
		a.gpu.mu.Unlock()
		return errors.New("the loan of GPU memory has already ended")
	}
	a.holds--
	return a.unlockAndReap()
}

func (a *allocation) free() error {
	a.gpu.mu.Lock()
	if a.freed.Swap(true) {
		a.gpu.mu.Unlock()
		return ErrFreed
	}
	return a.unlockAndReap()
}

// unlockAndReap unlocks a.gpu.mu, and returns a to the driver if nothing needs it.
// The driver waits for running kernels then, so the lock must not be held.
func (a *allocation) unlockAndReap() error {
	g := a.gpu
	if a.holds == 0 && g.borrowed[a.ID] == a {
		delete(g.borrowed, a.ID)
	}
	dead := a.holds == 0 && a.freed.Load() && !a.foreign && a.Size > 0
	if dead {
		i, _ := g.search(a.Addr)
		g.owned = slices.Delete(g.owned, i, i+1)
	}
	g.mu.Unlock()
	if !dead {
		return nil
	}
	return g.explain(g.driver.Free(a.Addr))
}
