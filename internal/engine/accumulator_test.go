package engine_test

import (
	"bytes"
	"errors"
	"fmt"
	"math"
	"math/rand/v2"
	"testing"

	"github.com/rankfold/rankfold/collective"
	"github.com/rankfold/rankfold/internal/arith/op"
	"github.com/rankfold/rankfold/internal/device"
	"github.com/rankfold/rankfold/internal/engine"
	"github.com/rankfold/rankfold/internal/memory/view"
	"github.com/rankfold/rankfold/internal/testing/jobtest"
	"github.com/rankfold/rankfold/internal/tuning"
	"github.com/rankfold/rankfold/launch"
)

// accumulatorScenario adds a table twice, in batches of any sizes, to one accumulator on each rank.
// If want is nil, AllReduceRows gives the answer.
func accumulatorScenario(random *rand.Rand, ranks int, o engine.Operator, table []byte, width int, want func() []byte) scenario {
	size, seed := width*o.Size, random.Uint64()
	bounds := cut(random, len(table)/size, ranks)
	return func(r *rank) error {
		random, first := rand.New(rand.NewPCG(seed, uint64(r.Rank()))), bounds[r.Rank()]
		mine := table[first*size : bounds[r.Rank()+1]*size]
		if len(mine) == 0 {
			first = random.IntN(100)
		}
		a, err := r.NewAccumulator(o, r.gpu, width, first, 0)
		if err != nil {
			return err
		}
		r.frees = append(r.frees, a.Free)
		var expected []byte
		if want != nil {
			expected = want()
		} else {
			rows, dst := r.buffer(mine), r.junk(size)
			err = r.AllReduceRows(r.ctx, o, &dst, &rows, 0)
			expected = r.read(dst)
		}
		for range 2 {
			rows, dst := r.buffer(mine), r.junk(size)
			for at := 0; at < len(mine); {
				batch := part(rows, at, at+size*pick(random, 1, 1, random.IntN((len(mine)-at)/size+1)))
				err = errors.Join(err, a.Add(&batch), same("the rows", r.read(batch), mine[at:][:batch.Size()]))
				must(device.CopyNow(r.copier, batch.Span, device.HostSpan(make([]byte, batch.Size()))))
				at += batch.Size()
			}
			if err = errors.Join(err, a.AllReduce(r.ctx, &dst), same("dst", r.read(dst), expected)); err != nil {
				return fmt.Errorf("an accumulator, %d columns, rows %v: %w", width, bounds, err)
			}
		}
		return nil
	}
}

func called(name string, s scenario) scenario {
	return func(r *rank) error {
		if err := s(r); err != nil {
			return fmt.Errorf("%s: %w", name, err)
		}
		return nil
	}
}

// accumulatorScenarios has narrow rows against the reference, and rows wide enough to stay on a GPU.
func accumulatorScenarios(seed uint64, ranks, rounds int) (all []scenario) {
	random := rand.New(rand.NewPCG(seed, uint64(ranks)))
	for len(all) < 2*rounds {
		s := pick(random, subjects...)
		if s.kind == op.Func {
			continue
		}
		count := anyLength(random, pick(random, 3*ranks, 300))
		width := 1 + anyLength(random, min(s.mostElems, 5000)/(count+1))
		narrow := s.values(random, count*width)
		want := lazily(func() []byte { return foldColumns(s, narrow, width, count) })
		all = append(all, called(s.name, accumulatorScenario(random, ranks, s.Operator, narrow, width, want)))

		wide := tuning.LeastResidentRow/s.Size + random.IntN(300)
		all = append(all, called(s.name, accumulatorScenario(random, ranks, s.Operator, s.values(random, wide*random.IntN(2*ranks+4)), wide, nil)))
	}
	return all
}

// everyOperatorScenarios has each operator on each type. A few columns have noise, with its NaNs and
// its exponents that no short exact sum can hold, and the others a mix of floats near 1.
func everyOperatorScenarios(ranks int) (all []scenario) {
	random := rand.New(rand.NewPCG(5, uint64(ranks)))
	for _, builtin := range []func(op.Kind) engine.Operator{
		engine.Builtin[int8], engine.Builtin[int16], engine.Builtin[int32], engine.Builtin[int64],
		engine.Builtin[uint8], engine.Builtin[uint16], engine.Builtin[uint32], engine.Builtin[uint64],
		engine.Builtin[collective.Float16], engine.Builtin[collective.BFloat16], engine.Builtin[float32], engine.Builtin[float64],
		engine.Builtin[complex64], engine.Builtin[complex128],
	} {
		const count, rowBytes = 11, tuning.LeastResidentRow + 48
		typ := builtin(op.Sum).Type
		table := valuesOf(func(r *rand.Rand) uint16 { return uint16(r.Uint32())&0x81ff | 0x3e00 })(random, count*rowBytes/2)
		for row := range count {
			words := view.As[uint64](table[row*rowBytes:][:rowBytes])
			for i := range 40 {
				words[i] = pick(random, random.Uint64(), random.Uint64(), 0, math.MaxUint64, infinitiesOf(typ, row))
			}
			words[len(words)-1] = 1 << 63 // -0 in all rows
		}
		for kind := op.Sum; kind < op.KindCount; kind++ {
			if kind.Accepts(typ) {
				all = append(all, called(fmt.Sprint(kind, " of ", typ), accumulatorScenario(random, ranks, builtin(kind), table, rowBytes/typ.Size(), nil)))
			}
		}
	}
	return all
}

// infinitiesOf returns a word that ends in an infinity, whose sign alternates with the row.
func infinitiesOf(t op.Type, row int) uint64 {
	top := map[op.Type]uint64{op.Float16: 0x7c00, op.BFloat16: 0x7f80, op.Float32: 0x7f80, op.Float64: 0x7ff0}[t]
	return top<<48 | uint64(row)<<63
}

// tallScenario has one Add of so many rows that threads share each column, whose totals stay on a GPU.
func tallScenario(r *rank) (err error) {
	const count, rowBytes = 2*tuning.GPUSharedRows + 3, tuning.LeastResidentRow
	random := rand.New(rand.NewPCG(6, 7))
	period := valuesOf(func(r *rand.Rand) uint16 { return uint16(r.Uint32())&0x81ff | 0x3e00 })(random, 7*rowBytes/2+4)
	view.As[uint64](period)[0], view.As[uint64](period)[1] = math.MaxUint64, 0 // NaNs and zeros
	rows := r.buffer(bytes.Repeat(period, count/7+1)[:count*rowBytes])
	for _, o := range []engine.Operator{
		engine.Builtin[float32](op.Sum), engine.Builtin[float64](op.SumIgnoreNaN), engine.Builtin[collective.BFloat16](op.Mean),
		engine.Builtin[collective.Float16](op.MinIgnoreNaN), engine.Builtin[float32](op.Max), engine.Builtin[int32](op.LogicalAnd),
		engine.Builtin[int8](op.Sum),
	} {
		got, want := r.junk(rowBytes), r.junk(rowBytes)
		a, errNew := r.NewAccumulator(o, r.gpu, rowBytes/o.Size, r.Rank()*count, 0)
		err = errors.Join(err, errNew, a.Add(&rows), a.AllReduce(r.ctx, &got), a.Free(),
			r.AllReduceRows(r.ctx, o, &want, &rows, 0), same(fmt.Sprint("a tall Add of ", o.Type), r.read(got), r.read(want)))
	}
	return err
}

func TestATallAddOnAStandInGPU(t *testing.T) {
	if testing.Short() {
		t.Skip("one goroutine folds 32 MiB a dozen times")
	}
	playOnStandIns(t, jobtest.InProcess, 1, func(int) int { return 1 }, []scenario{tallScenario})
}

// playOnStandIns runs scenarios with each rank on the stand-in GPU of that number, or for 0 on the host.
func playOnStandIns(t *testing.T, transport jobtest.Transport, ranks int, numberOf func(rank int) int, scenarios []scenario) (imports uint64) {
	t.Helper()
	memory := newStandInMemory()
	jobtest.Run(t, transport, ranks, play(standInsOf(memory, numberOf), scenarios), jobtest.SmallFrames)
	if err := memory.audit(); err != nil {
		t.Error(err)
	}
	return memory.imports
}

// Rules: STREAM-1, STREAM-2, STREAM-3.
func TestAccumulatorsOnAnyRanksAndDevices(t *testing.T) {
	for i, transport := range jobtest.Transports() {
		for _, ranks := range oneToNine() {
			t.Run(fmt.Sprint(transport, "/", ranks), func(t *testing.T) {
				t.Parallel()
				playOnStandIns(t, transport, ranks, func(rank int) int { return (rank + i) % 3 }, accumulatorScenarios(uint64(i), ranks, 1))
			})
		}
	}
}

// Rules: STREAM-1.
func TestAccumulatorsWithEveryOperator(t *testing.T) {
	for name, c := range map[string]struct {
		numberOf func(rank int) int
		shares   bool
	}{
		"CPU and GPU": {func(rank int) int { return rank % 2 }, false},
		"two GPUs":    {func(rank int) int { return 1 + rank%2 }, true},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			scenarios := append(everyOperatorScenarios(3), accumulatorScenarios(9, 3, 10)...)
			if imports := playOnStandIns(t, jobtest.InProcess, 3, c.numberOf, scenarios); imports > 0 != c.shares {
				t.Errorf("there were %d imports", imports)
			}
		})
	}
}

func TestAccumulatorsOnTheGPU(t *testing.T) {
	for _, c := range []struct{ ranks, stride int }{{1, 1}, {3, 1}, {3, 2}} {
		t.Run(fmt.Sprintf("every %d of %d", c.stride, c.ranks), func(t *testing.T) {
			gpuOf := onGPU(t, c.stride)
			scenarios := append(everyOperatorScenarios(c.ranks), accumulatorScenarios(23, c.ranks, 20)...)
			jobtest.Processes(t, launch.Config{Ranks: c.ranks}, play(gpuOf, append(scenarios, tallScenario)))
		})
	}
}

// Rules: STREAM-5.
func TestAnAccumulatorKeepsOnlyItsCoverOnTheGPU(t *testing.T) {
	const width, rows = tuning.LeastResidentRow / 4, 255
	memory := newStandInMemory()
	jobtest.Run(t, jobtest.InProcess, 1, play(func(int) device.GPU { return standInGPU{memory, 1} }, []scenario{func(r *rank) error {
		a, err := r.NewAccumulator(float32Sum.Operator, r.gpu, width, 0, 0)
		row := r.junk(4 * width)
		for range rows {
			err = errors.Join(err, a.Add(&row))
		}
		held := -row.Size()
		for _, allocation := range memory.allocations {
			held += len(allocation.data)
		}
		if held < 8*row.Size() || held > 9*row.Size() {
			t.Errorf("%d rows of %d bytes take %d", rows, row.Size(), held)
		}
		if err = errors.Join(err, a.Free(), a.Free()); !errors.Is(a.Add(&row), collective.ErrInvalid) {
			t.Error("a freed accumulator takes rows")
		}
		return err
	}}))
	if err := memory.audit(); err != nil {
		t.Error(err)
	}
}
