package engine_test

import (
	"context"
	"errors"
	"fmt"
	"math"
	"math/rand/v2"
	"os"
	"slices"
	"strings"
	"testing"

	"github.com/rankfold/rankfold/collective"
	"github.com/rankfold/rankfold/internal/arith/op"
	"github.com/rankfold/rankfold/internal/device"
	"github.com/rankfold/rankfold/internal/engine"
	"github.com/rankfold/rankfold/internal/engine/signature"
	"github.com/rankfold/rankfold/internal/memory/view"
	"github.com/rankfold/rankfold/internal/testing/jobtest"
	"github.com/rankfold/rankfold/internal/tuning"
	"github.com/rankfold/rankfold/launch"
	"github.com/rankfold/rankfold/spec/reference"
)

var (
	exactOfAwkward = builtin(op.ExactSum, 0, awkward)
	exactOfWide    = builtin(op.ExactSum, 0, func(r *rand.Rand) float32 { return float32(wide(r)) })
	int64Sum       = builtin(op.Sum, 0, (*rand.Rand).Int64)
)

// talliedSubjects are tallied with Accumulate too, but for the last two.
var talliedSubjects = []*subject{
	exactOfAwkward, exactOfWide, int64Sum,
	builtin(op.ExactSum, 0, func(r *rand.Rand) float32 { return float32(awkward(r)) }),
	builtin(op.ExactSum, 0, func(r *rand.Rand) collective.BFloat16 { return collective.NewBFloat16(float32(awkward(r))) }),
	builtin(op.Sum, 0, func(r *rand.Rand) int8 { return int8(r.Uint32()) }),
	builtin(op.Max, 0, func(r *rand.Rand) int16 { return int16(r.Uint32()) }),
	builtin(op.MinIgnoreNaN, 0, awkward),
	builtin(op.LogicalAnd, 0, func(r *rand.Rand) uint32 { return r.Uint32N(30) }),
}

// tallies makes a call, and fails unless it goes through tables.
func (r *rank) tallies(call func() error) error {
	tallied, err := r.Tallies(call)
	if err == nil && !tallied {
		return errors.New("the pairs were not tallied")
	}
	return err
}

// binsOf returns what the reference makes of some pairs, onto old if there is one.
func binsOf(s *subject, keys []int, values, old []byte, bins, width int) (results []byte) {
	groups := columnsByKey(keys, values, width, s.Size)
	for i := range bins * width {
		switch columns := groups[i/width]; {
		case columns == nil && old == nil:
			results = append(results, s.empty()...)
		case columns == nil:
			results = append(results, old[i*s.Size:][:s.Size]...)
		case old == nil:
			results = append(results, s.reduce(columns[i%width])...)
		default:
			results = append(results, answer(reference.ReduceOnto(s.kind.String(), s.Type.String(), old[i*s.Size:][:s.Size], columns[i%width]))...)
		}
	}
	return results
}

func tallyScenario(random *rand.Rand, ranks int, s *subject, accumulate signature.Options) scenario {
	// The table is small enough for any number of pairs, even if they have all exponents.
	width, cellSize := pick(random, 1, 1, 2, 7), 8
	if s.kind == op.ExactSum {
		cellSize = 8 * op.ExactLimbs(s.Type)
	}
	bins, n, word := 1+anyLength(random, tuning.TallyLeast/cellSize/width-1), anyLength(random, 1500/width), pick(random, wordSubjects...)
	keys, values, old := anyKeys(random, n, bins), s.values(random, n*width), s.values(random, bins*width)
	bounds, to, countsAt := cut(random, n, ranks), anyPlacement(random, ranks, bins*width), anyPlacement(random, ranks, bins)
	onHost, counter, counts := random.IntN(6), pick(random, wordSubjects...), slices.Repeat([]int{5}, bins)
	oldCounts, seeds := counter.words(counts), old
	if accumulate == 0 {
		seeds = nil
		clear(counts)
	}
	for _, key := range keys {
		counts[key]++
	}
	want := lazily(func() []byte { return binsOf(s, keys, values, seeds, bins, width) })

	return func(r *rank) error {
		var whole, dst *engine.Array
		var index engine.Keys
		var mine *engine.Buffer
		r.elsewhere(onHost == 0, func() { whole, dst = r.array(s, to, old) })
		r.elsewhere(onHost == 1, func() { index, mine = r.pairsOn(bounds, word, keys, values, width*s.Size) })
		countsWhole, histogram := r.array(counter, countsAt, oldCounts)
		err := errors.Join(
			r.tallies(func() error {
				return engine.ReduceByIndex(r.ctx, s.Operator, dst, index, mine, optionsOf(width, accumulate))
			}),
			r.holds("dst", whole, to.padded(s, want())),
			r.tallies(func() error {
				return engine.CountByIndex(r.ctx, counter.Operator, histogram, index, engine.MergeAll([]engine.Option{engine.OptionOf(accumulate)}))
			}),
			r.holds("counts", countsWhole, countsAt.padded(counter, counter.words(counts))))
		if err != nil {
			return fmt.Errorf("%s, %d bins of %d, %v, pairs at %v, to %+v: %w", s.name, bins, width, accumulate, bounds, to, err)
		}
		return nil
	}
}

func tallyScenarios(seed uint64, ranks int) (all []scenario) {
	random := rand.New(rand.NewPCG(seed, uint64(ranks)))
	for i, s := range talliedSubjects {
		all = append(all, tallyScenario(random, ranks, s, 0))
		if i < len(talliedSubjects)-2 {
			all = append(all, tallyScenario(random, ranks, s, signature.Accumulate))
		}
	}
	return all
}

// onRanksUpToNine plays scenarios on each rank count, with the transports in turn.
func onRanksUpToNine(t *testing.T, seed uint64, gpuOf func(rank int) device.GPU, scenariosOf func(seed uint64, ranks int) []scenario) {
	for i, ranks := range rankCounts() {
		transport := jobtest.Transports()[(i+int(seed))%len(jobtest.Transports())]
		if ranks <= 9 {
			t.Run(fmt.Sprintf("%d/%s", ranks, transport), func(t *testing.T) {
				jobtest.Run(t, transport, ranks, play(gpuOf, scenariosOf(seed, ranks)), jobtest.SmallFrames)
			})
		}
	}
}

// onStandIns plays scenarios with all ranks on one stand-in GPU, and then with the host and two GPUs in turn.
func onStandIns(t *testing.T, scenariosOf func(seed uint64, ranks int) []scenario) {
	memory := newStandInMemory()
	jobtest.Run(t, jobtest.InProcess, 3, play(func(int) device.GPU { return standInGPU{memory, 1} }, scenariosOf(2, 3)))
	jobtest.Run(t, jobtest.InProcess, 4, play(standInsOf(memory, func(rank int) int { return rank % 3 }), scenariosOf(3, 4)), jobtest.SmallFrames)
	if err := memory.audit(); err != nil {
		t.Error(err)
	}
}

// Rules: INDEX-1, INDEX-2, INDEX-3, INDEX-4.
func TestTallies(t *testing.T) {
	t.Parallel()
	onRanksUpToNine(t, 1, onHost, tallyScenarios)
	onStandIns(t, tallyScenarios)
}

func TestTalliesOnTheGPU(t *testing.T) {
	onRanksUpToNine(t, 4, onGPU(t, 1), tallyScenarios)
	onRanksUpToNine(t, 5, onGPU(t, 2), tallyScenarios)
}

func TestTalliesOnAGPUThatProcessesShare(t *testing.T) {
	jobtest.Processes(t, launch.Config{Ranks: 3}, play(onGPU(t, 1), append(tallyScenarios(6, 3), exactColumnScenarios(6, 3)...)))
}

// Rules: INDEX-5.
func TestABadIndexInATallyChangesNothing(t *testing.T) {
	t.Parallel()
	const ranks, holder, bins = 3, 1, 5000
	for _, reduce := range []func(ctx context.Context, dst *collective.Array[float64], index []int, values []float64) error{
		func(ctx context.Context, dst *collective.Array[float64], index []int, values []float64) error {
			return collective.ReduceByIndex(ctx, dst, index, values, collective.ExactSum, collective.Accumulate())
		},
		func(ctx context.Context, dst *collective.Array[float64], index []int, values []float64) error {
			return collective.ReduceByIndex(ctx, dst, index, values, collective.Max)
		},
	} {
		errs := jobtest.Errors(t, jobtest.InProcess, ranks, func(ctx context.Context, team *collective.Team) error {
			local, index := slices.Repeat([]float64{7}, bins/ranks), make([]int, bins)
			dst, err := collective.Wrap(ctx, team, local)
			if err != nil {
				return err
			}
			for i := range index {
				index[i] = i % dst.Len()
			}
			if team.Rank() == holder {
				index[4321] = dst.Len()
			}
			tallied, err := (*engine.Team)(team).Tallies(func() error { return reduce(ctx, dst, index, slices.Repeat([]float64{9}, bins)) })
			if team.Rank() == holder && !tallied || slices.Max(local) != 7 || slices.Min(local) != 7 {
				t.Errorf("rank %d: tallied %t, and dst is from %v to %v", team.Rank(), tallied, slices.Min(local), slices.Max(local))
			}
			return err
		})
		if err := errs[holder]; !errors.Is(err, collective.ErrInvalid) || !strings.Contains(err.Error(), "index[4321]") || slices.Contains(errs, nil) {
			t.Errorf("the ranks returned %v", errs)
		}
	}
}

// A value far from the others, or a NaN, must not push a call off its tables, nor swell them much.
//
// Rules: INDEX-1.
func TestOutliersAreTalliedInLittleScratch(t *testing.T) {
	t.Parallel()
	const ranks, bins, pairs = 2, 1 << 14, 1 << 16
	jobtest.Run(t, jobtest.InProcess, ranks, func(ctx context.Context, team *collective.Team) error {
		dst, err := collective.NewArray[float64](ctx, team, bins)
		if err != nil {
			return err
		}
		index, values := make([]int32, pairs), slices.Repeat([]float64{1.5}, pairs)
		for i := range index {
			index[i] = int32(i % bins)
		}
		want := slices.Repeat([]float64{1.5 * ranks * pairs / bins}, bins/ranks)
		if team.Rank() == 0 {
			values[0], values[1] = 5e-324, math.NaN()
			want[0], want[1] = want[0]-1.5, math.Float64frombits(0x7ff8<<48)
		}
		r := &rank{Team: (*engine.Team)(team)}
		if err := r.tallies(func() error { return collective.ReduceByIndex(ctx, dst, index, values, collective.ExactSum) }); err != nil {
			return err
		}
		const twoTables = 2 * bins * 6 * 8 // of three limbs for 1.5, and three for the subnormal
		if r.MostScratch() > twoTables {
			return fmt.Errorf("the call took %d bytes of scratch", r.MostScratch())
		}
		return same("dst", view.Bytes(dst.Local()), view.Bytes(want))
	})
}

// Each of two ranks has more than 2^31 pairs, nearly all for one bin.
//
// Rules: INDEX-1, INDEX-4.
func TestTalliesPast32Bits(t *testing.T) {
	if os.Getenv("RANKFOLD_TEST_LONG") != "1" {
		t.Skip("needs gigabytes; set RANKFOLD_TEST_LONG=1")
	}
	const n, value = 1<<31 + 5, 0x1.fep0
	index, values := make([]uint32, n), slices.Repeat([]collective.BFloat16{collective.NewBFloat16(value)}, n)
	index[n-1] = 1
	jobtest.Run(t, jobtest.InProcess, 2, func(ctx context.Context, team *collective.Team) error {
		count, sum := make([]int, 1), make([]collective.BFloat16, 1)
		counts, err := collective.Wrap(ctx, team, count)
		must(err)
		sums, err := collective.Wrap(ctx, team, sum)
		must(err)
		r, want := &rank{Team: (*engine.Team)(team)}, []int{2 * (n - 1), 2}[team.Rank()]
		return errors.Join(
			r.tallies(func() error { return collective.CountByIndex(ctx, counts, index) }),
			r.tallies(func() error { return collective.ReduceByIndex(ctx, sums, index, values, collective.ExactSum) }),
			same("the count", view.Bytes(count), view.Of(&want)),
			same("the sum", view.Bytes(sum), view.Of(new(collective.NewBFloat16(value*float32(want))))))
	})
}
