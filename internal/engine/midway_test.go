package engine_test

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"fmt"
	"math/rand/v2"
	"slices"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/rankfold/rankfold/collective"
	"github.com/rankfold/rankfold/internal/arith/op"
	"github.com/rankfold/rankfold/internal/device"
	"github.com/rankfold/rankfold/internal/engine"
	"github.com/rankfold/rankfold/internal/engine/rma"
	"github.com/rankfold/rankfold/internal/memory/view"
	"github.com/rankfold/rankfold/internal/testing/jobtest"
	"github.com/rankfold/rankfold/kernels/cpu"
)

// Rules: CALL-10.
func TestAGPUCallMayGoWrongAtAnyOperation(t *testing.T) {
	for name, c := range map[string]struct {
		gpus    [midwayRanks]byte // 0: the host
		hostDst bool
	}{
		"one GPU":         {gpus: [...]byte{1, 1, 1}},
		"two GPUs":        {gpus: [...]byte{1, 2, 1}},
		"CPU and GPU":     {gpus: [...]byte{1, 0, 1}},
		"dst on the host": {gpus: [...]byte{1, 1, 1}, hostDst: true},
	} {
		t.Run(name, func(t *testing.T) {
			sweep(t, c.hostDst, func() (func(int) device.GPU, func() error) {
				memory := newStandInMemory()
				return standInsOf(memory, func(rank int) int { return int(c.gpus[rank]) }), memory.audit
			})
		})
	}
}

func TestACallOnTheGPUMayGoWrongAtAnyOperation(t *testing.T) {
	for _, stride := range []int{1, 2} {
		t.Run(fmt.Sprint("every ", stride), func(t *testing.T) {
			t.Parallel()
			gpuOf := onGPU(t, stride)
			sweep(t, false, func() (func(int) device.GPU, func() error) { return gpuOf, func() error { return nil } })
		})
	}
}

// Rank 0 closes the job while another of its goroutines still leads a call on a derived team.
func TestClosingTheJobFreesNothingThatALeaderStillUses(t *testing.T) {
	memory := newStandInMemory()
	leading, freed := make(chan struct{}), make(chan struct{})
	jobtest.Run(t, jobtest.InProcess, 2, func(ctx context.Context, root *collective.Team) error {
		team, err := (*engine.Team)(root).Dup(ctx)
		must(err)
		wire := &tripwire{GPU: standInGPU{memory, 1}, trip: func() error { close(leading); <-freed; return nil }}
		span, free, err := wire.GPU.Alloc(4)
		must(err)
		b := &engine.Buffer{Span: span, GPU: wire}
		must(team.AllReduceEach(ctx, midwaySum, b, b, 0))
		if root.Rank() == 0 {
			wire.left.Store(1)
		}
		returned := make(chan error)
		go func() { returned <- team.AllReduceEach(ctx, midwaySum, b, b, 0) }()
		<-leading
		if root.Rank() == 0 {
			err = root.Close(ctx)
			<-returned
			return err
		}
		defer close(freed)
		team.Abort(errMishap)
		<-returned
		return errors.Join(free(), root.Close(ctx))
	})
	if memory.misuse != nil {
		t.Error(memory.misuse)
	}
}

const (
	midwayRanks = 3
	lastRank    = midwayRanks - 1
	midwayPiece = 4 * 200 // bytes; a buffer has one piece for each rank, and so several small frames
	midwaySize  = midwayRanks * midwayPiece
)

// A midwayCall leaves its result in dst. Both buffers have midwaySize bytes.
type midwayCall func(r *rank, dst, src engine.Buffer) error

var (
	midwaySum  = float32Sum.Operator
	midwayFunc = engine.Func(scramble)
)

func firstPiece(b engine.Buffer) *engine.Buffer { return new(part(b, 0, midwayPiece)) }

func roomIn(b engine.Buffer) engine.Room {
	return func(n int) engine.Buffer { return part(b, 0, 4*n) }
}

func errorOf[T any](_ T, err error) error { return err }

var midwayCalls = map[string]midwayCall{
	"AllReduceEach":     func(r *rank, dst, src engine.Buffer) error { return r.AllReduceEach(r.ctx, midwaySum, &dst, &src, 0) },
	"AllReduceEachFunc": func(r *rank, dst, src engine.Buffer) error { return r.AllReduceEach(r.ctx, midwayFunc, &dst, &src, 0) },
	"ReduceEach":        func(r *rank, dst, src engine.Buffer) error { return r.ReduceEach(r.ctx, midwaySum, &dst, &src, 0, 0) },
	"PrefixReduceEach": func(r *rank, dst, src engine.Buffer) error {
		return r.PrefixReduceEach(r.ctx, midwaySum, &dst, &src, 0)
	},
	"ReduceScatter": func(r *rank, dst, src engine.Buffer) error {
		return r.ReduceScatter(r.ctx, midwaySum, firstPiece(dst), &src, 0)
	},
	"AllReduceRows": func(r *rank, dst, src engine.Buffer) error {
		return r.AllReduceRows(r.ctx, midwaySum, firstPiece(dst), &src, 0)
	},
	"Broadcast": func(r *rank, dst, src engine.Buffer) error {
		if r.Rank() == 2 {
			dst = src
		}
		return r.Broadcast(r.ctx, midwaySum.Info, &dst, 2)
	},
	"Scatter": func(r *rank, dst, src engine.Buffer) error {
		return r.Scatter(r.ctx, midwaySum.Info, firstPiece(dst), &src, 2)
	},
	"Gather": func(r *rank, dst, src engine.Buffer) error {
		return r.Gather(r.ctx, midwaySum.Info, &dst, firstPiece(src), 0)
	},
	"AllGather": func(r *rank, dst, src engine.Buffer) error {
		return r.AllGather(r.ctx, midwaySum.Info, &dst, firstPiece(src))
	},
	"AllToAll": func(r *rank, dst, src engine.Buffer) error { return r.AllToAll(r.ctx, midwaySum.Info, &dst, &src) },
	"Permute in place": func(r *rank, dst, src engine.Buffer) error {
		if err := r.Permute(r.ctx, midwaySum.Info, &src, &src, (r.Rank()+1)%midwayRanks); err != nil {
			return err
		}
		return errors.Join(r.copier.Copy(dst.Span, src.Span), r.copier.Wait())
	},
	"ScatterV": func(r *rank, dst, src engine.Buffer) error {
		return r.ScatterV(r.ctx, midwaySum.Info, roomIn(dst), &src, []int{100, 0, 500}, 2)
	},
	"GatherV": func(r *rank, dst, src engine.Buffer) error {
		return errorOf(r.GatherV(r.ctx, midwaySum.Info, roomIn(dst), firstPiece(src), 0))
	},
	"AllGatherV": func(r *rank, dst, src engine.Buffer) error {
		return errorOf(r.AllGatherV(r.ctx, midwaySum.Info, roomIn(dst), firstPiece(src)))
	},
	"AllToAllV": func(r *rank, dst, src engine.Buffer) error {
		return errorOf(r.AllToAllV(r.ctx, midwaySum.Info, roomIn(dst), &src, []int{200, 200, 200}))
	},
	"Route": func(r *rank, dst, src engine.Buffer) error {
		to := engine.Buffer{Span: device.HostSpan(view.Bytes(slices.Repeat([]int{2, 0, 1}, 200)))}
		return errorOf(r.Route(r.ctx, midwaySum.Info, roomIn(dst), &src, &to))
	},
	"AllReduce": onArrays(func(r *rank, dst, src *engine.Array) error {
		total := make([]byte, 4)
		if err := engine.Reduce(r.ctx, midwaySum, op.Plain, src, src, 0, total); err != nil {
			return err
		}
		return dst.Fill(func(_ int, piece []byte) { copy(piece, bytes.Repeat(total, len(piece)/4)) })
	}),
	"PrefixReduce": onArrays(func(r *rank, dst, src *engine.Array) error { return engine.Prefix(r.ctx, midwaySum, dst, src, 0) }),
	"AllReduceMoments": onArrays(func(r *rank, _, src *engine.Array) error {
		_, err := engine.AllReduceMoments(r.ctx, src, 0)
		return err
	}),
	"Quantiles": onArrays(func(r *rank, _, src *engine.Array) error {
		_, err := engine.Quantiles(r.ctx, src, []float64{0.1, 0.5}, 0)
		return err
	}),
	"SortByKey": onArrays(func(r *rank, dst, src *engine.Array) error { return engine.SortByKey(r.ctx, src, dst, 0) }),
	"Transpose": onArrays(func(r *rank, dst, src *engine.Array) error {
		return engine.Transpose(r.ctx, dst, src, 30, 60, optionsOf(1, 0))
	}),
	"PrefixReduceSegments": onArrays(func(r *rank, dst, src *engine.Array) error {
		return engine.PrefixSegments(r.ctx, midwaySum, dst, src, engine.EqualSegments(24), 0)
	}),
	"ReduceSegments": onArrays(func(r *rank, dst, src *engine.Array) error {
		return engine.ReduceSegments(r.ctx, midwaySum, dst.Slice(0, src.Len()/24), src, engine.EqualSegments(24), 0)
	}),
	"ReduceByKey": onArrays(func(r *rank, dst, src *engine.Array) error {
		own := new(src.Local())
		keys, sums, err := r.ReduceByKey(r.ctx, midwaySum, src.GPU, engine.Keys{Type: op.Uint32, Buffer: own}, own, optionsOf(1, 0))
		if err != nil {
			return err
		}
		return cmp.Or(engine.Copy(r.ctx, dst.Slice(0, sums.Len()), sums, 0), keys.Free(r.ctx), sums.Free(r.ctx))
	}),
	"a cyclic array's life": onArrays(func(r *rank, dst, src *engine.Array) error {
		a, err := r.NewArray(r.ctx, midwaySum.Info, src.Len(), engine.BlockSize(250), src.GPU)
		if err != nil {
			return err
		}
		return cmp.Or(engine.Copy(r.ctx, a, src, 0), engine.Prefix(r.ctx, midwaySum, dst, a, 0), a.Free(r.ctx))
	}),
	"Get and Put": onArrays(func(r *rank, dst, src *engine.Array) error {
		next, data := (r.Rank()+1)%midwayRanks*midwaySize/4, make([]byte, midwaySize)
		if err := src.Access(r.ctx, rma.Get, next, data); err != nil {
			return err
		}
		return cmp.Or(dst.Access(r.ctx, rma.Put, next, data), r.Barrier(r.ctx))
	}),
}

func onArrays(f func(r *rank, dst, src *engine.Array) error) midwayCall {
	return func(r *rank, dst, src engine.Buffer) error {
		to, err := r.Wrap(r.ctx, midwaySum.Info, dst)
		if err != nil {
			return err
		}
		from, err := r.Wrap(r.ctx, midwaySum.Info, src)
		if err != nil {
			return err
		}
		return f(r, to, from)
	}
}

// A mishap is what happens when a rank reaches the chosen operation of its GPU.
type mishap string

const (
	deviceFails mishap = "the device fails"
	lastCancels mishap = "the last rank cancels"
	lastAborts  mishap = "the last rank aborts"
)

var errMishap = errors.New("a mishap")

// sweep tries every call with every mishap at every operation. machine returns the ranks'
// GPUs for one job, and what checks them after it.
func sweep(t *testing.T, hostDst bool, machine func() (gpuOf func(int) device.GPU, audit func() error)) {
	t.Helper()
	for name, call := range midwayCalls {
		t.Run(name, func(t *testing.T) {
			if testing.Short() && name != "AllReduceEach" && name != "PrefixReduce" {
				t.Skip("every operation takes a team of its own")
			}
			t.Parallel()
			plain := &series{call: call, gpuOf: onHost}
			jobtest.Run(t, jobtest.InProcess, midwayRanks, plain.play)
			var mishaps int64
			for _, c := range []struct {
				at     int
				mishap mishap
			}{{0, deviceFails}, {1, deviceFails}, {2, deviceFails}, {0, lastCancels}, {0, lastAborts}} {
				gpuOf, audit := machine()
				s := &series{call: call, gpuOf: gpuOf, hostDst: hostDst, want: plain.got, at: c.at, mishap: c.mishap}
				s.pastProbe = name != "AllReduceEach" // every call has the same probe
				errs := jobtest.Errors(t, jobtest.InProcess, midwayRanks, s.play, jobtest.SmallFrames)
				if err := cmp.Or(errors.Join(errs...), audit()); err != nil {
					t.Errorf("when %s at an operation of rank %d: %v", c.mishap, c.at, err)
				}
				mishaps += s.tripped.Load()
			}
			if mishaps == 0 {
				t.Error("the call never used a GPU")
			}
			t.Logf("%d mishaps", mishaps)
		})
	}
}

// A series is a job that makes one call again and again, each time on a new team and with the
// mishap one operation later. So the last call has none, and shows that the GPUs still work.
type series struct {
	call      midwayCall
	gpuOf     func(rank int) device.GPU
	hostDst   bool
	at        int // the rank whose operations are counted
	mishap    mishap
	pastProbe bool // on several GPUs, another call comes first

	want, got [midwayRanks][]byte
	tripped   atomic.Int64  // the latest operation with a mishap
	stopLast  func()        // makes the last rank give up its call
	lastLeft  chan struct{} // closed once it has, and has reused its memory
}

func (s *series) trip(operation int64) error {
	s.tripped.Store(operation)
	if s.mishap == deviceFails {
		return errMishap
	}
	go s.stopLast()
	select {
	case <-s.lastLeft:
	case <-time.After(5 * time.Millisecond): // it may be waiting for this very operation
	}
	return nil
}

func (s *series) play(ctx context.Context, root *collective.Team) (err error) {
	r := &rank{Team: (*engine.Team)(root), ctx: ctx, gpu: s.gpuOf(root.Rank()), copier: cpu.New(1)}
	if r.gpu != nil {
		r.copier, err = r.gpu.NewDevice(r.copier)
		must(err)
	}
	defer func() { err = errors.Join(err, r.copier.Close()) }()
	for operation := int64(1); ; operation++ {
		if err := s.attempt(r, operation); err != nil {
			return fmt.Errorf("operation %d: %w", operation, err)
		}
		if s.tripped.Load() < operation {
			return nil
		}
	}
}

// attempt makes the call on a new team, and checks what comes of it.
func (s *series) attempt(root *rank, operation int64) error {
	me := root.Rank()
	team, err := root.Dup(root.ctx)
	if err != nil {
		return err
	}
	ctx, cancel := context.WithTimeout(root.ctx, time.Minute)
	defer cancel()
	r := &rank{Team: team, ctx: ctx, gpu: root.gpu, copier: root.copier}
	wire := &tripwire{GPU: r.gpu, trip: func() error { return s.trip(operation) }}
	dst, src := s.operands(r, wire)
	if first, second := s.gpuOf(0), s.gpuOf(1); s.pastProbe && second != nil && first != second {
		must(team.Permute(ctx, midwaySum.Info, &src, &src, me))
	}
	abort := sync.OnceFunc(func() { team.Abort(errMishap) }) // a second caller waits for the first
	if me == lastRank {
		s.stopLast, s.lastLeft = cancel, make(chan struct{})
		if s.mishap == lastAborts {
			s.stopLast = abort
		}
	}
	if me == s.at {
		wire.left.Store(operation)
	}
	if err := root.Barrier(root.ctx); err != nil {
		return err
	}

	failure := s.call(r, dst, src)
	if failure != nil { // the program may give up the team, and use its memory for something else
		abort()
		must(errors.Join(r.copier.Copy(src.Span, device.HostSpan(make([]byte, midwaySize))), r.copier.Wait()))
	}
	s.got[me] = r.read(dst)
	if me == lastRank {
		close(s.lastLeft)
	}
	if failure != nil {
		err = r.freeAll() // though a leader may be at work on it
	}
	closing := team.Close(ctx)
	abort()
	wire.left.Store(0)
	err = errors.Join(err, root.Barrier(root.ctx), r.freeAll())

	switch failed := cmp.Or(failure, closing); {
	case failed != nil && (s.tripped.Load() < operation || errors.Is(failed, context.DeadlineExceeded)):
		return failed
	case failure == nil && s.want[me] != nil:
		err = errors.Join(err, same("dst", s.got[me], s.want[me]))
	}
	if dst.OnHost() {
		err = errors.Join(err, same("dst after the return", dst.Bytes(), s.got[me]))
	}
	return err
}

// operands returns buffers whose GPU, to the engine, is the tripwire.
func (s *series) operands(r *rank, wire *tripwire) (dst, src engine.Buffer) {
	random := rand.New(rand.NewPCG(3, uint64(r.Rank())))
	src = r.buffer(float32Sum.values(random, midwaySize/4))
	if s.hostDst {
		r.gpu = nil
	}
	dst = r.buffer(float32Sum.values(random, midwaySize/4))
	for _, b := range []*engine.Buffer{&dst, &src} {
		if b.GPU != nil {
			b.GPU = wire
		}
	}
	return dst, src
}

func (r *rank) freeAll() (err error) {
	for _, free := range r.frees {
		err = errors.Join(err, free())
	}
	r.frees = nil
	return err
}
