package cuda

import (
	"errors"
	"math"
	"math/rand/v2"
	"os"
	"testing"

	"github.com/rankfold/rankfold/internal/arith/half"
	"github.com/rankfold/rankfold/internal/arith/op"
	"github.com/rankfold/rankfold/internal/arith/tree"
	"github.com/rankfold/rankfold/internal/device"
	"github.com/rankfold/rankfold/internal/memory/view"
	"github.com/rankfold/rankfold/kernels/cpu"
)

// openGPU is gputest.Open, which this package cannot import.
func openGPU(t testing.TB) *GPU {
	t.Helper()
	g, err := Open(0)
	if errors.Is(err, ErrNoGPU) && os.Getenv("RANKFOLD_TEST_GPU") != "1" {
		t.Skip(err)
	}
	must(t, err)
	return g
}

func must(t testing.TB, err error) {
	if err != nil {
		t.Helper()
		t.Fatal(err)
	}
}

// A rig is a device whose memory is freed when the test ends.
type rig struct {
	testing.TB
	*queue
}

func newRig(t testing.TB) rig {
	d, err := openGPU(t).NewDevice(cpu.New(1))
	must(t, err)
	t.Cleanup(func() { must(t, d.Close()) })
	return rig{t, d.(*queue)}
}

func (r rig) alloc(size int) device.Span {
	s, free, err := r.gpu.Alloc(size)
	must(r, err)
	r.Cleanup(func() { must(r, free()) })
	return s
}

// filled returns size bytes that repeat pattern.
func (r rig) filled(size int, pattern []byte) device.Span {
	s, done := r.alloc(size), min(len(pattern), size)
	must(r, r.Copy(s.Slice(0, done), device.HostSpan(pattern[:done])))
	for ; done < size; done *= 2 {
		n := min(done, size-done)
		must(r, r.Copy(s.Slice(done, done+n), s.Slice(0, n)))
	}
	must(r, r.Wait())
	return s
}

func (r rig) download(s device.Span) []byte {
	b := make([]byte, s.Size())
	must(r, r.Copy(device.HostSpan(b), s))
	must(r, r.Wait())
	return b
}

func builtinOp(kind op.Kind, t op.Type) *op.Op {
	if kind.IsExact(t) {
		return cpu.Builtin(kind, t, op.Plain, op.Any)
	}
	return cpu.Builtin(kind, t, op.Plain, op.Tree)
}

func coverAt(o *op.Op, at int) *tree.Cover {
	c := new(tree.Cover)
	c.Reset(o.Rule(1), at)
	return c
}

// randomFloats returns size bytes of values of both signs, over 30 binary orders where
// the type has them.
func randomFloats(t op.Type, size int) []byte {
	random, b := rand.New(rand.NewPCG(1, 2)), make([]byte, (size+7)&^7)
	for i := range len(b) / t.Size() {
		x := math.Ldexp(random.Float64()-0.5, random.IntN(30)-15)
		switch t {
		case op.Float64:
			view.As[float64](b)[i] = x
		case op.Float16:
			view.As[uint16](b)[i] = half.Narrow16(float32(x))
		case op.BFloat16:
			view.As[uint16](b)[i] = half.NarrowB16(float32(x))
		default:
			view.As[float32](b)[i] = float32(x)
		}
	}
	return b[:size]
}
