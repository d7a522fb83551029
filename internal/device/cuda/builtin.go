package cuda

import (
	"fmt"
	"sync"
	"sync/atomic"

	"github.com/rankfold/rankfold/internal/arith/op"
	"github.com/rankfold/rankfold/internal/device/cuda/driver"
	"github.com/rankfold/rankfold/internal/device/cuda/kernels"
)

// A builtin is a loaded kernel, set up as one operator.
type builtin struct {
	handle        driver.Kernel // 0 if the operator has no kernel in that shape
	mode          kernels.Mode
	threads, tile int
}

// builtins loads kernels on first use, and keeps them.
type builtins struct {
	ready   [kernels.ShapeCount][op.KindCount][op.TypeCount][op.FormCount]atomic.Pointer[builtin]
	copiers [kernels.MaxWordBits + 1]atomic.Pointer[builtin]

	named sync.Map // from a kernel's name to its *builtin

	mu     sync.Mutex
	loaded map[string]driver.Kernel
}

// builtin returns the kernel for an operator, or nil if the work is the host's.
func (g *GPU) builtin(shape kernels.Shape, o *op.Op) (*builtin, error) {
	ready := &g.builtins.ready[shape][o.Kind][o.Type][o.Form]
	b := ready.Load()
	if b == nil {
		b = new(builtin)
		if kernel, mode, ok := kernels.For(shape, o.Kind, o.Type, o.Form); ok {
			handle, err := g.loadBuiltin(kernel)
			if err != nil {
				return nil, fmt.Errorf("loading kernel %s: %w", kernel.Name, err)
			}
			*b = builtin{handle: handle, mode: mode, threads: kernel.Threads, tile: kernel.Tile}
		}
		ready.Store(b)
	}
	if b.handle == 0 || o.Order == op.Sequential && !o.Kind.IsExact(o.Type) {
		return nil, nil
	}
	return b, nil
}

// blockCopier returns the kernel that copies blocks in words of 2^wordBits bytes.
func (g *GPU) blockCopier(wordBits int) (*builtin, error) {
	ready := &g.builtins.copiers[wordBits]
	if b := ready.Load(); b != nil {
		return b, nil
	}
	kernel := kernels.BlockCopier(wordBits)
	handle, err := g.loadBuiltin(kernel)
	if err != nil {
		return nil, fmt.Errorf("loading kernel %s: %w", kernel.Name, err)
	}
	b := &builtin{handle: handle, threads: kernel.Threads, tile: kernel.Tile}
	ready.Store(b)
	return b, nil
}

// named returns a kernel that is no operator's, by its file and name.
func (q *queue) named(file, name string) (*builtin, error) {
	if q.closed {
		return nil, errClosed
	}
	if b, ok := q.gpu.builtins.named.Load(name); ok {
		return b.(*builtin), nil
	}
	kernel := kernels.Named(file, name)
	handle, err := q.gpu.loadBuiltin(kernel)
	if err != nil {
		return nil, fmt.Errorf("loading kernel %s: %w", name, err)
	}
	b := &builtin{handle: handle, threads: kernel.Threads, tile: kernel.Tile}
	q.gpu.builtins.named.Store(name, b)
	return b, nil
}

func (g *GPU) loadBuiltin(kernel kernels.Kernel) (driver.Kernel, error) {
	b := &g.builtins
	b.mu.Lock()
	defer b.mu.Unlock()
	if handle, ok := b.loaded[kernel.Name]; ok {
		return handle, nil
	}
	module, err := g.driver.Load(kernel.PTX)
	if err != nil {
		return 0, err
	}
	handle, err := g.driver.Kernel(module, kernel.Name)
	if err != nil {
		return 0, err
	}
	if b.loaded == nil {
		b.loaded = map[string]driver.Kernel{}
	}
	b.loaded[kernel.Name] = handle
	return handle, nil
}
