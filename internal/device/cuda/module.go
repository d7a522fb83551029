package cuda

import (
	"cmp"
	"errors"
	"fmt"
	"slices"
	"sync"

	"github.com/rankfold/rankfold/internal/device/cuda/driver"
	"github.com/rankfold/rankfold/internal/memory/view"
)

var errUnloaded = errors.New("the module has been unloaded")

// A Module is a user's PTX, loaded on a GPU.
type Module struct {
	gpu    *GPU
	mu     sync.RWMutex
	handle driver.Module // 0 once unloaded
}

// Load compiles a user's PTX.
func (g *GPU) Load(ptx string) (*Module, error) {
	handle, err := g.driver.Load(ptx)
	if err != nil {
		return nil, fmt.Errorf("loading PTX: %w", g.explain(err))
	}
	return &Module{gpu: g, handle: handle}, nil
}

// Unload waits for m's kernels, and frees it.
func (m *Module) Unload() error {
	m.mu.Lock()
	defer m.mu.Unlock()
	if m.handle == 0 {
		return errUnloaded
	}
	handle := m.handle
	m.handle = 0
	return cmp.Or(m.gpu.Wait(), m.gpu.explain(m.gpu.driver.Unload(handle)))
}

// A Kernel is an entry point of a user's module.
type Kernel struct {
	module     *Module
	name       string
	handle     driver.Kernel
	sizes      []int // of its parameters
	sizesKnown bool
}

// Kernel finds an entry point by name.
func (m *Module) Kernel(name string) (*Kernel, error) {
	m.mu.RLock()
	defer m.mu.RUnlock()
	if m.handle == 0 {
		return nil, errUnloaded
	}
	handle, err := m.gpu.driver.Kernel(m.handle, name)
	if errors.Is(err, driver.NotFound) {
		return nil, fmt.Errorf(`the module has no kernel %q; in CUDA C++, declare it extern "C"`, name)
	}
	if err != nil {
		return nil, m.gpu.explain(err)
	}
	k := &Kernel{module: m, name: name, handle: handle}
	k.sizes, k.sizesKnown = m.gpu.driver.ParamSizes(handle)
	return k, nil
}

// An Arg is an argument of a user's kernel: a scalar if Size is set, otherwise a buffer.
type Arg struct {
	Buffer Buffer
	Scalar [8]byte
	Size   int
}

// Launch queues k on the default stream.
func (k *Kernel) Launch(shape driver.Shape, args []Arg) error {
	if err := k.launch(shape, args); err != nil {
		return fmt.Errorf("launching %s: %w", k.name, err)
	}
	return nil
}

func (k *Kernel) launch(shape driver.Shape, args []Arg) (err error) {
	g := k.module.gpu
	var params []byte
	var sizes []int
	for i, arg := range args {
		value := arg.Scalar[:arg.Size]
		if arg.Size == 0 {
			value = view.Bytes([]uint64{arg.Buffer.addr})
		}
		if a := arg.Buffer.allocation; a != nil {
			if a.gpu != g {
				return fmt.Errorf("argument %d is on GPU %d, and the kernel on GPU %d", i+1, a.gpu.Ordinal(), g.Ordinal())
			}
			if err := a.hold(arg.Buffer.addr, arg.Buffer.size); err != nil {
				return fmt.Errorf("argument %d: %w", i+1, err)
			}
			defer func() { err = cmp.Or(err, a.release()) }()
		}
		padding := -len(params) & (len(value) - 1)
		params = append(append(params, make([]byte, padding)...), value...)
		sizes = append(sizes, len(value))
	}
	if k.sizesKnown && !slices.Equal(sizes, k.sizes) {
		return fmt.Errorf("its parameters have %v bytes, and the arguments %v", k.sizes, sizes)
	}
	if len(params) > driver.MaxParams {
		return fmt.Errorf("the arguments have %d bytes, and the limit is %d", len(params), driver.MaxParams)
	}

	k.module.mu.RLock()
	defer k.module.mu.RUnlock()
	if k.module.handle == 0 {
		return errUnloaded
	}
	if err := g.driver.DefaultStream().Launch(k.handle, shape, params); err != nil {
		return fmt.Errorf("grid %v, block %v: %w", shape.Grid, shape.Block, g.explain(err))
	}
	g.launched.Add(1)
	return nil
}
