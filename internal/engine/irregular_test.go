package engine_test

import (
	"errors"
	"fmt"
	"math/rand/v2"
	"slices"
	"testing"

	"github.com/rankfold/rankfold/internal/arith/elem"
	"github.com/rankfold/rankfold/internal/device"
	"github.com/rankfold/rankfold/internal/engine"
	"github.com/rankfold/rankfold/internal/engine/rma"
	"github.com/rankfold/rankfold/internal/engine/signature"
	"github.com/rankfold/rankfold/internal/testing/jobtest"
	"github.com/rankfold/rankfold/launch"
)

// anyIndices returns indices below n: none, a run, a few runs, or scattered ones that may repeat.
func anyIndices(random *rand.Rand, n int) (index []int) {
	if n == 0 {
		return nil
	}
	switch random.IntN(4) {
	case 0:
		for range anyLength(random, 2*n) {
			index = append(index, random.IntN(n))
		}
	case 1:
		index = random.Perm(n)[:anyLength(random, n)]
	default:
		for range random.IntN(3) {
			start := random.IntN(n)
			for k := range anyLength(random, n-start) {
				index = append(index, start+k)
			}
		}
	}
	return index
}

// rowsAt returns the rows of data that index names.
func rowsAt(data []byte, index []int, rowBytes int) (rows []byte) {
	for _, i := range index {
		rows = append(rows, data[i*rowBytes:][:rowBytes]...)
	}
	return rows
}

// planScenario fetches with each choice of barriers, from two arrays, to either device, and into the array itself.
func planScenario(random *rand.Rand, ranks, most int) scenario {
	s, width := pick(random, subjects...), pick(random, 1, 1, 2, 5)
	n := anyLength(random, most/s.Size/width)
	first, second, p := s.values(random, n*width), s.values(random, n*width), anyPlacement(random, ranks, n*width)
	indices := make([][]int, ranks)
	for rank := range indices {
		indices[rank] = anyIndices(random, n)
	}
	return func(r *rank) error {
		_, a := r.array(s, p, first)
		_, b := r.array(s, p, second)
		index := indices[r.Rank()]
		plan, err := engine.NewPlan(r.ctx, a, index, engine.Width(width))
		if err != nil {
			return err
		}
		fetch := func(dst engine.Buffer, src *engine.Array, data []byte, options signature.Options) error {
			if err := plan.Fetch(r.ctx, &dst, src, options); err != nil {
				return err
			}
			return same(fmt.Sprintf("rows of %d, %v, %+v", width, options, p), r.read(dst), rowsAt(data, index, width*s.Size))
		}
		const relaxed = signature.InMySync | signature.OutMySync
		size := len(index) * width * s.Size
		for _, options := range []signature.Options{0, relaxed, relaxed, signature.InMySync, signature.OutMySync} {
			err = errors.Join(err, fetch(r.junk(size), a, first, options), fetch(r.junk(size), b, second, options))
		}
		err = errors.Join(err, fetch(engine.Buffer{Span: device.HostSpan(make([]byte, size))}, a, first, 0))
		ghostsIn := func(a *engine.Array) engine.Buffer {
			if local := a.Local(); local.Size() >= size {
				return part(local, local.Size()-size, local.Size())
			}
			return r.junk(size)
		}
		return errors.Join(err, fetch(ghostsIn(a), a, first, 0), fetch(ghostsIn(b), b, second, relaxed), plan.Free(r.ctx))
	}
}

// indexedScenario has every rank put to elements of its own choice, some of them twice, and get any.
func indexedScenario(random *rand.Rand, ranks, most int) scenario {
	s := pick(random, subjects...)
	n := anyLength(random, most/s.Size)
	before, p := s.values(random, n), anyPlacement(random, ranks, n)
	after, puts, values, gets := slices.Clone(before), make([][]int, ranks), make([][]byte, ranks), make([][]int, ranks)
	for rank := range ranks {
		puts[rank] = slices.DeleteFunc(anyIndices(random, n), func(i int) bool { return i/3%ranks != rank })
		values[rank], gets[rank] = s.values(random, len(puts[rank])), anyIndices(random, n)
		for k, i := range puts[rank] {
			copy(after[i*s.Size:], values[rank][k*s.Size:][:s.Size])
		}
	}
	return func(r *rank) error {
		whole, a := r.array(s, p, before)
		get := func(what string, index []int, want []byte) error {
			got := make([]byte, len(index)*s.Size)
			return errors.Join(a.AccessIndexed(r.ctx, rma.Get, index, got), same(what, got, rowsAt(want, index, s.Size)))
		}
		err := errors.Join(
			r.Barrier(r.ctx), get("before", gets[r.Rank()], before), r.Barrier(r.ctx),
			a.AccessIndexed(r.ctx, rma.Put, puts[r.Rank()], values[r.Rank()]), get("own puts", puts[r.Rank()], after),
			a.AccessIndexed(r.ctx, rma.Put, puts[r.Rank()], values[r.Rank()]), engine.Copy(r.ctx, a, a, 0),
			r.holds("the array", whole, p.padded(s, after)), get("after", gets[r.Rank()], after),
		)
		if err != nil {
			return fmt.Errorf("indexed, %+v: %w", p, err)
		}
		return nil
	}
}

// messageScenario passes messages round a ring, also in place, and then from each rank to the next.
func messageScenario(random *rand.Rand, ranks, most int) scenario {
	s, messages := pick(random, subjects...), make([][]byte, ranks)
	for rank := range messages {
		messages[rank] = s.values(random, anyLength(random, most/s.Size))
	}
	return func(r *rank) (err error) {
		next, previous := (r.Rank()+1)%ranks, (r.Rank()+ranks-1)%ranks
		mine, want := messages[r.Rank()], messages[previous]
		var got engine.Buffer
		fresh := func(n int) engine.Buffer {
			got = r.junk(n * s.Size)
			return got
		}
		check := func(what string, callErr error) { err = errors.Join(err, callErr, same(what, r.read(got), want)) }
		check("in a ring", r.SendRecv(r.ctx, s.Info, fresh, new(r.buffer(mine)), next, previous))

		both := r.buffer(append(slices.Clone(mine), want...))
		inPlace := func(n int) engine.Buffer {
			got = part(both, 0, n*s.Size)
			return got
		}
		check("in place", r.SendRecv(r.ctx, s.Info, inPlace, new(part(both, 0, len(mine))), next, previous))

		if r.Rank() > 0 {
			check("in a line", r.Recv(r.ctx, s.Info, fresh, previous))
		}
		if next > 0 {
			err = errors.Join(err, r.Send(r.ctx, s.Info, new(r.buffer(mine)), next))
		}
		return err
	}
}

// signalScenario has each rank put into the next one's part, which waits for the signal alone.
func signalScenario(random *rand.Rand, ranks, most int) scenario {
	n := anyLength(random, most/4)
	data := float32Sum.values(random, ranks*n)
	inParts := func(n int) placement {
		p := placement{n: ranks * n, block: -1, wrapped: random.IntN(2) == 0}
		for rank := range ranks + 1 {
			p.bounds = append(p.bounds, rank*n)
		}
		return p
	}
	ofData, ofSignals := inParts(n), inParts(1)
	return func(r *rank) error {
		_, a := r.array(float32Sum, ofData, make([]byte, len(data)))
		_, signals := r.array(&subject{Operator: engine.Operator{Info: elem.Of[uint64]()}}, ofSignals, make([]byte, 8*ranks))
		next := (r.Rank() + 1) % ranks
		err := errors.Join(r.Barrier(r.ctx), a.PutSignal(r.ctx, next*n, data[4*next*n:][:4*n], signals, next, rma.Atomic{Op: rma.Add, Size: 8, Operand: 7}))
		value, waited := signals.WaitUntil(r.ctx, r.Rank(), rma.Atomic{Size: 8}, func(v uint64) bool { return v != 0 })
		if err = errors.Join(err, waited); err == nil && value != 7 {
			return fmt.Errorf("the signal is %d", value)
		}
		return errors.Join(err, r.holds("what was signalled", a, data))
	}
}

func irregularScenarios(seed uint64, ranks, rounds, most int) (all []scenario) {
	random := rand.New(rand.NewPCG(seed, uint64(ranks)))
	for range rounds {
		all = append(all,
			planScenario(random, ranks, most), indexedScenario(random, ranks, most),
			messageScenario(random, ranks, most), signalScenario(random, ranks, most/ranks),
		)
	}
	return all
}

func TestIrregularAccessAgainstTheReference(t *testing.T) {
	for i, transport := range jobtest.Transports() {
		for _, ranks := range rankCounts() {
			t.Run(fmt.Sprint(transport, "/", ranks), func(t *testing.T) {
				t.Parallel()
				rounds := 2
				if transport == jobtest.InProcess && ranks < 10 {
					rounds = 16
				}
				jobtest.Run(t, transport, ranks, play(onHost, irregularScenarios(uint64(i), ranks, rounds, 60_000)), jobtest.SmallFrames)
			})
		}
	}
}

func TestIrregularAccessInWholeFrames(t *testing.T) {
	jobtest.Each(t, func(t *testing.T, transport jobtest.Transport) {
		t.Parallel()
		jobtest.Run(t, transport, 3, play(onHost, irregularScenarios(5, 3, orShort(8, 2), orShort(4<<20, 1<<20))))
	})
}

func TestIrregularAccessOnStandInGPUs(t *testing.T) {
	forEachStandInPlacement(t, func(_ uint64, ranks int) []scenario { return irregularScenarios(11, ranks, 10, 40_000) })
}

func TestIrregularAccessOnTheGPU(t *testing.T) {
	for _, stride := range []int{1, 2} {
		for i, ranks := range rankCounts() {
			transport := jobtest.Transports()[(i+stride-1)%len(jobtest.Transports())]
			t.Run(fmt.Sprintf("every %d of %d/%s", stride, ranks, transport), func(t *testing.T) {
				t.Parallel()
				jobtest.Run(t, transport, ranks, play(onGPU(t, stride), irregularScenarios(21, ranks, 48/(ranks+3), 60_000)), jobtest.SmallFrames)
			})
		}
		t.Run(fmt.Sprintf("every %d of 3 processes", stride), func(t *testing.T) {
			jobtest.Processes(t, launch.Config{Ranks: 3}, play(onGPU(t, stride), irregularScenarios(22, 3, 12, 4<<20)))
		})
	}
}
