package cuda

import (
	"cmp"
	"errors"
	"fmt"
	"slices"
	"sync"
	"sync/atomic"

	"github.com/rankfold/rankfold/internal/device"
	"github.com/rankfold/rankfold/internal/device/cuda/driver"
)

// ErrFreed is the error of using memory that has been freed.
var ErrFreed = errors.New("the GPU memory has been freed")

// An allocation is device memory, ours or another library's.
type allocation struct {
	driver.Region
	gpu    *GPU
	chunks []driver.Region // another library's, in order: several only if it used cuMemMap
	freed  atomic.Bool

	// Guarded by gpu.mu.
	holds int       // loans, and copies and launches under way; they put off freeing
	ipc   *[64]byte // once exported
}

func (a *allocation) isForeign() bool { return a.chunks != nil }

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
	i, ours := g.search(addr)
	if !ours {
		return g.findForeign(addr, size)
	}
	a := g.owned[i]
	if a.freed.Load() {
		return nil, ErrFreed
	}
	return a, checkRoom(a.End(), addr, size)
}

// findForeign is find for another library's memory. The addresses that it has reserved
// may be mapped chunk by chunk, with gaps, so it takes the chunks under the bytes asked for.
func (g *GPU) findForeign(addr uint64, size int) (*allocation, error) {
	reserved, ok, err := g.driver.Region(addr)
	if err != nil {
		return nil, g.explain(err)
	}
	var chunks []driver.Region
	end := addr
	for ok && end-addr < uint64(size) && end < reserved.End() {
		var chunk driver.Region
		if chunk, ok, err = g.driver.Chunk(end); err != nil {
			return nil, g.explain(err)
		}
		if ok {
			chunks, end = append(chunks, chunk), chunk.End()
		}
	}
	if len(chunks) == 0 {
		return nil, fmt.Errorf("address %#x is not in the memory of GPU %d", addr, g.Ordinal())
	}
	if err := checkRoom(end, addr, size); err != nil {
		return nil, err
	}
	first := chunks[0]
	if a := g.borrowed[first.ID]; a != nil && len(chunks) == 1 {
		return a, nil
	}
	return &allocation{Region: driver.Region{ID: first.ID, Addr: first.Addr, Size: end - first.Addr}, gpu: g, chunks: chunks}, nil
}

func checkRoom(end, addr uint64, size int) error {
	if room := end - addr; uint64(size) > room {
		return fmt.Errorf("the allocation ends %d bytes after address %#x, not %d", room, addr, size)
	}
	return nil
}

// check returns an error once the program, or the library that owns a, has freed any of the
// size bytes at addr.
func (a *allocation) check(addr uint64, size int) error {
	if a.freed.Load() {
		return ErrFreed
	}
	for _, chunk := range a.chunks {
		if chunk.End() <= addr || chunk.Addr >= addr+uint64(max(size, 1)) {
			continue
		}
		now, ok, err := a.gpu.driver.Region(chunk.Addr)
		if err != nil {
			return a.gpu.explain(err)
		}
		if !ok || now.ID != chunk.ID {
			return ErrFreed
		}
	}
	return nil
}

// hold checks the size bytes at addr, and puts off freeing until release.
func (a *allocation) hold(addr uint64, size int) error {
	a.gpu.mu.Lock()
	defer a.gpu.mu.Unlock()
	if err := a.check(addr, size); err != nil {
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
	dead := a.holds == 0 && a.freed.Load() && !a.isForeign() && a.Size > 0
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
