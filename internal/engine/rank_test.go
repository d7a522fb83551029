package engine_test

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"math"
	"math/bits"
	"math/rand/v2"
	"sync"
	"testing"

	"github.com/rankfold/rankfold/collective"
	"github.com/rankfold/rankfold/internal/arith/op"
	"github.com/rankfold/rankfold/internal/device"
	"github.com/rankfold/rankfold/internal/engine"
	"github.com/rankfold/rankfold/internal/memory/view"
	"github.com/rankfold/rankfold/internal/testing/jobtest"
	"github.com/rankfold/rankfold/kernels/cpu"
	"github.com/rankfold/rankfold/spec/reference"
)

// A rank runs scenarios with its operands on a GPU, or if that is nil on the host.
type rank struct {
	*engine.Team
	ctx    context.Context
	gpu    device.GPU
	copier device.Device
	frees  []func() error
}

// A scenario is a seeded case, which all ranks make alike and run together.
type scenario func(r *rank) error

// play runs scenarios in turn, each rank on the GPU that gpuOf gives it.
func play(gpuOf func(rank int) device.GPU, scenarios []scenario) jobtest.Func {
	return func(ctx context.Context, team *collective.Team) (err error) {
		r := &rank{Team: (*engine.Team)(team), ctx: ctx, gpu: gpuOf(team.Rank()), copier: cpu.New(1)}
		if r.gpu != nil {
			if r.copier, err = r.gpu.NewDevice(r.copier); err != nil {
				return err
			}
		}
		defer func() { err = errors.Join(err, r.copier.Close()) }()
		for i, s := range scenarios {
			err = s(r)
			for _, free := range r.frees {
				err = errors.Join(err, free())
			}
			if r.frees = nil; err != nil {
				return fmt.Errorf("scenario %d: %w", i, err)
			}
		}
		return nil
	}
}

func onHost(int) device.GPU { return nil }

// standInsOf puts each rank on the stand-in GPU of that number, or for 0 on the host.
func standInsOf(memory *standInMemory, numberOf func(rank int) int) func(rank int) device.GPU {
	return func(rank int) device.GPU {
		if numberOf(rank) == 0 {
			return nil
		}
		return standInGPU{memory, byte(numberOf(rank))}
	}
}

// forEachStandInPlacement plays scenarios on one stand-in GPU, on two, and beside CPU ranks, on several
// rank counts, and then audits the GPUs' memory.
func forEachStandInPlacement(t *testing.T, scenariosOf func(seed uint64, ranks int) []scenario) {
	t.Helper()
	for name, numberOf := range map[string]func(rank int) int{
		"one GPU":     func(int) int { return 1 },
		"two GPUs":    func(rank int) int { return 1 + rank%2 },
		"CPU and GPU": func(rank int) int { return rank % 2 },
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			memory := newStandInMemory()
			for _, ranks := range standInRankCounts() {
				jobtest.Run(t, jobtest.InProcess, ranks, play(standInsOf(memory, numberOf), scenariosOf(uint64(len(name)), ranks)), jobtest.SmallFrames)
			}
			if err := memory.audit(); err != nil {
				t.Error(err)
			}
		})
	}
}

// forEachRankCount plays scenarios on 1 to 9 host ranks: in one process, and on a transport that changes
// with the count.
func forEachRankCount(t *testing.T, scenariosOf func(seed uint64, ranks int) []scenario) {
	t.Helper()
	transports := jobtest.Transports()
	for _, ranks := range oneToNine() {
		for i, transport := range []jobtest.Transport{jobtest.InProcess, transports[1+ranks%(len(transports)-1)]} {
			t.Run(fmt.Sprintf("%d/%s", ranks, transport), func(t *testing.T) {
				t.Parallel()
				tweaks := []jobtest.Tweak{jobtest.SmallFrames}[:(ranks/4+i)%2]
				jobtest.Run(t, transport, ranks, play(onHost, scenariosOf(uint64(i), ranks)), tweaks...)
			})
		}
	}
}

func must(err error) {
	if err != nil {
		panic(err)
	}
}

// buffer returns a copy of data, which lasts as long as the scenario.
func (r *rank) buffer(data []byte) engine.Buffer {
	if r.gpu == nil {
		return engine.Buffer{Span: device.HostSpan(append(make([]byte, 0, len(data)+16), data...))}
	}
	span, free, err := r.gpu.Alloc(len(data) + 16)
	must(err)
	span, r.frees = span.Slice(0, len(data)), append(r.frees, free)
	must(errors.Join(r.copier.Copy(span, device.HostSpan(data)), r.copier.Wait()))
	return engine.Buffer{Span: span, GPU: r.gpu}
}

func (r *rank) junk(size int) engine.Buffer { return r.buffer(bytes.Repeat([]byte{0xa5}, size)) }

func part(b engine.Buffer, lo, hi int) engine.Buffer {
	return engine.Buffer{Span: b.Slice(lo, hi), GPU: b.GPU}
}

func (r *rank) read(b engine.Buffer) []byte {
	data := make([]byte, b.Size())
	must(errors.Join(r.copier.Copy(device.HostSpan(data), b.Span), r.copier.Wait()))
	return data
}

func same(what string, got, want []byte) error {
	if bytes.Equal(got, want) {
		return nil
	}
	at := 0
	for at < min(len(got), len(want)) && got[at] == want[at] {
		at++
	}
	return fmt.Errorf("%s: %d bytes differ from the %d wanted at %d: %x, want %x",
		what, len(got), len(want), at, got[at:min(at+16, len(got))], want[at:min(at+16, len(want))])
}

// A subject is an operator, with the reference's results for it.
type subject struct {
	engine.Operator
	name      string
	kind      op.Kind
	values    func(random *rand.Rand, n int) []byte
	reduce    func(x []byte) []byte
	prefix    func(x []byte) []byte // nil if there is none
	mostElems int                   // beyond which the reference is slow
}

func (s *subject) empty() []byte {
	if s.kind == op.Func {
		return make([]byte, s.Size)
	}
	return s.reduce(nil)
}

func (s *subject) prefixes(x []byte, exclusive bool) []byte {
	if !exclusive {
		return s.prefix(x)
	}
	return append(s.empty(), s.prefix(x)...)[:len(x)]
}

func answer(result []byte, err error) []byte {
	must(err)
	return result
}

func builtin[T any](kind op.Kind, mostElems int, value func(*rand.Rand) T) *subject {
	s := &subject{Operator: engine.Builtin[T](kind), kind: kind, mostElems: mostElems, values: valuesOf(value)}
	s.name = fmt.Sprint(kind, " of ", s.Type)
	s.reduce = func(x []byte) []byte { return answer(reference.Reduce(kind.String(), s.Type.String(), x)) }
	if kind.HasPrefix() {
		s.prefix = func(x []byte) []byte { return answer(reference.Prefix(kind.String(), s.Type.String(), x)) }
	}
	return s
}

// like gives s the results of folding with f, which is quicker than the reference on bits.
func like[T any](s *subject, f func(left, right T) T) *subject {
	ofNothing := s.reduce
	s.reduce = func(x []byte) []byte {
		if len(x) == 0 {
			return ofNothing(nil)
		}
		return view.Of(new(reference.Fold(view.As[T](x), f)))
	}
	s.prefix = func(x []byte) []byte { return view.Bytes(reference.Scan(view.As[T](x), f)) }
	return s
}

func function[T any](mostElems int, f func(left, right T) T, value func(*rand.Rand) T) *subject {
	o := engine.Func(f)
	return like(&subject{Operator: o, name: fmt.Sprint("a function of ", o.Size, " bytes"), mostElems: mostElems, values: valuesOf(value)}, f)
}

func valuesOf[T any](value func(*rand.Rand) T) func(*rand.Rand, int) []byte {
	return func(random *rand.Rand, n int) []byte {
		values := make([]T, n)
		for i := range values {
			values[i] = value(random)
		}
		return view.Bytes(values)
	}
}

func wide(random *rand.Rand) float64 { return math.Ldexp(random.Float64()-0.5, random.IntN(20)) }

func gappy(random *rand.Rand) float64 {
	if random.IntN(8) == 0 {
		return math.NaN()
	}
	return float64(random.IntN(2000))
}

// scramble is neither associative nor commutative, so only the right tree gives its bits.
func scramble(left, right uint32) uint32 { return bits.RotateLeft32(left*0x9e3779b1, 11) + 3*right }

type huge [600]uint32 // larger than the least frame

var float32Sum = like(builtin(op.Sum, math.MaxInt, func(r *rand.Rand) float32 { return float32(wide(r)) }),
	func(a, b float32) float32 { return a + b })

var subjects = []*subject{
	float32Sum,
	like(builtin(op.Sum, math.MaxInt, wide), func(a, b float64) float64 { return a + b }),
	like(builtin(op.Xor, math.MaxInt, func(r *rand.Rand) uint8 { return uint8(r.Uint32()) }), func(a, b uint8) uint8 { return a ^ b }),
	builtin(op.Sum, 20000, func(r *rand.Rand) collective.BFloat16 { return collective.NewBFloat16(float32(wide(r))) }),
	builtin(op.Sum, 5000, func(r *rand.Rand) complex128 { return complex(wide(r), wide(r)) }),
	builtin(op.MaxIgnoreNaN, 20000, gappy),
	builtin(op.Min, 20000, func(r *rand.Rand) int32 { return r.Int32N(5000) }),
	builtin(op.Mean, 5000, func(r *rand.Rand) float32 { return float32(wide(r)) }),
	builtin(op.MeanIgnoreNaN, 5000, gappy),
	builtin(op.ExactSum, 700, wide),
	function(20000, func(a, b [3]uint32) [3]uint32 { return [3]uint32{scramble(a[0], b[0]), a[1], b[2]} },
		func(r *rand.Rand) [3]uint32 { return [3]uint32{r.Uint32(), r.Uint32(), r.Uint32()} }),
	function(60, func(a, b huge) huge { return huge{0: scramble(a[0], b[0]), 599: a[599] ^ b[599]} },
		func(r *rand.Rand) huge { return huge{0: r.Uint32(), 599: r.Uint32()} }),
}

func pick[T any](random *rand.Rand, choices ...T) T { return choices[random.IntN(len(choices))] }

// anyLength is as likely to be tiny as large.
func anyLength(random *rand.Rand, most int) int {
	return random.IntN(1 + most>>max(random.IntN(2*bits.Len(uint(most)))-bits.Len(uint(most)), 0))
}

// cut returns ranks+1 ascending bounds from 0 to n, often equal.
func cut(random *rand.Rand, n, ranks int) []int {
	bounds := make([]int, ranks+1)
	for i := 1; i < ranks; i++ {
		bounds[i] = bounds[i-1] + pick(random, 0, 1, 1, 1)*random.IntN(min(n-bounds[i-1], 3*n/ranks)+1)
	}
	bounds[ranks] = n
	return bounds
}

// lazily shares the reference's work among ranks of one process.
func lazily[T any](f func() T) func() T { return sync.OnceValue(f) }
