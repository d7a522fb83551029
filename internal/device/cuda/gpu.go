// Package cuda is the GPU below the engine: its memory, that memory's sharing between
// processes, users' kernels, and the device that runs the kernels of kernels/cuda.
package cuda

import (
	"errors"
	"fmt"
	"os"
	"sync"
	"sync/atomic"

	"github.com/rankfold/rankfold/internal/device"
	"github.com/rankfold/rankfold/internal/device/cuda/driver"
)

// ErrNoGPU is wrapped by errors that mean that there is no driver or no visible GPU.
var ErrNoGPU = driver.ErrNoGPU

// A GPU is one card. A process has one GPU value for each, which is never closed.
type GPU struct {
	driver *driver.Device

	// Launches on the default stream are counted, so that Wait can leave an idle GPU
	// alone.
	launched, finished atomic.Uint64

	builtins builtins

	mu       sync.Mutex
	owned    []*allocation          // by address
	borrowed map[uint64]*allocation // other libraries' allocations on loan, by ID
	imports  map[device.Allocation]*mapping
}

var _ device.GPU = (*GPU)(nil)

var opened = struct {
	sync.Mutex
	gpus map[int]*GPU
}{gpus: map[int]*GPU{}}

// Count returns the number of visible GPUs, or an error that wraps ErrNoGPU and says
// why there are none.
func Count() (int, error) {
	count, err := driver.Count()
	if err == nil && count == 0 {
		err = ErrNoGPU
	}
	if err != nil {
		return 0, fmt.Errorf("%w%s", err, visibility())
	}
	return count, nil
}

func visibility() string {
	if visible, set := os.LookupEnv("CUDA_VISIBLE_DEVICES"); set {
		return fmt.Sprintf("; CUDA_VISIBLE_DEVICES is %q", visible)
	}
	return ""
}

// Open returns a visible GPU. None of its memory is taken until it is used.
func Open(ordinal int) (*GPU, error) {
	count, err := Count()
	if err != nil {
		return nil, err
	}
	if ordinal < 0 || ordinal >= count {
		return nil, fmt.Errorf("%w %d: the visible ones are 0 to %d%s", ErrNoGPU, ordinal, count-1, visibility())
	}
	opened.Lock()
	defer opened.Unlock()
	if g := opened.gpus[ordinal]; g != nil {
		return g, nil
	}
	d, err := driver.Open(ordinal)
	if err != nil {
		return nil, fmt.Errorf("opening GPU %d: %w", ordinal, err)
	}
	g := &GPU{driver: d, borrowed: map[uint64]*allocation{}, imports: map[device.Allocation]*mapping{}}
	opened.gpus[ordinal] = g
	return g, nil
}

// Ordinal returns g's index among the visible GPUs.
func (g *GPU) Ordinal() int { return g.driver.Ordinal }

// Name returns g's model.
func (g *GPU) Name() string { return g.driver.Name }

// UUID implements device.GPU.
func (g *GPU) UUID() [16]byte { return g.driver.UUID }

// Memory returns the size of g's memory in bytes.
func (g *GPU) Memory() int { return g.driver.Memory }

// Wait returns once the users' kernels launched so far are done.
func (g *GPU) Wait() error {
	launched := g.launched.Load()
	if g.finished.Load() == launched {
		return nil
	}
	if err := g.driver.DefaultStream().Wait(); err != nil {
		return g.explain(err)
	}
	// Racing with another Wait may lower the count, which only costs a wait later.
	g.finished.Store(launched)
	return nil
}

// FormatUUID returns a UUID as nvidia-smi and CUDA_VISIBLE_DEVICES spell a GPU's.
func FormatUUID(u [16]byte) string {
	return fmt.Sprintf("GPU-%x-%x-%x-%x-%x", u[:4], u[4:6], u[6:8], u[8:10], u[10:])
}

// Describe returns what is known of a GPU's health, or "", for the errors of a failed
// GPU to carry. It is nil unless a package sets it while being initialised.
var Describe func(uuid string) string

// explain names g in an error of the driver.
func (g *GPU) explain(err error) error {
	if err == nil {
		return nil
	}
	code, fromDriver := errors.AsType[driver.Code](err)
	if !fromDriver {
		return err
	}
	if code.IsFault() && Describe != nil {
		if health := Describe(FormatUUID(g.UUID())); health != "" {
			return fmt.Errorf("GPU %d (%s): %w", g.Ordinal(), health, err)
		}
	}
	return fmt.Errorf("GPU %d: %w", g.Ordinal(), err)
}
