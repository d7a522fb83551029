package collective_test

import (
	"context"
	"errors"
	"fmt"
	"math"
	"runtime"
	"slices"
	"sync"
	"sync/atomic"
	"testing"

	"github.com/rankfold/rankfold/collective"
	"github.com/rankfold/rankfold/datagen"
	"github.com/rankfold/rankfold/internal/testing/jobtest"
	"github.com/rankfold/rankfold/internal/tuning"
	"github.com/rankfold/rankfold/spec/reference"
)

var levels = []collective.Level{collective.AnyLayout, collective.GPUToGPU, collective.RunToRun, collective.NotGuaranteed}

func wideValues(n int) []float32 {
	values, value := make([]float32, n), datagen.Wide[float32](3)
	for i := range values {
		values[i] = value(i)
	}
	return values
}

func add(a, b float32) float32 { return a + b }

// A span joins only with the one that follows it.
type span struct{ lo, hi, torn int32 }

func joinSpans(left, right span) span {
	if left.hi != right.lo {
		left.torn++
	}
	return span{left.lo, right.hi, left.torn + right.torn}
}

// Rules: LEVEL-2, LEVEL-7, FUNC-2.
func TestEveryLevelKeepsOrderAndExactResults(t *testing.T) {
	const n = 20_000
	values, spans, prefixes := wideValues(n), make([]span, n), make([]span, n)
	var exact, magnitude float64
	top := 0
	for i, v := range values {
		spans[i], prefixes[i] = span{int32(i), int32(i + 1), 0}, span{0, int32(i), 0}
		if exact, magnitude = exact+float64(v), magnitude+math.Abs(float64(v)); v > values[top] {
			top = i
		}
	}
	jobtest.Run(t, jobtest.InProcess, 3, func(ctx context.Context, team *collective.Team) (err error) {
		for _, layout := range layouts {
			for _, level := range levels {
				require := collective.Require(level)
				a, errA := arrayOf(ctx, team, values, layout...)
				s, errS := arrayOf(ctx, team, spans, layout...)
				sum, errSum := collective.AllReduce(ctx, a, collective.Sum, require)
				_, at, errLoc := collective.AllReduceLoc(ctx, a, collective.Max, require)
				failed := errors.Join(errA, errS, errSum, yields(top)(at, errLoc),
					yields(sum)(collective.AllReduceValue(ctx, team, sum, collective.Min)),
					yields(true)(math.Abs(float64(sum)-exact) < 1e-5*magnitude, nil),
					yields(span{0, n, 0})(collective.AllReduceFunc(ctx, s, joinSpans, require)),
					holds(ctx, collective.PrefixReduceFunc(ctx, s, s, joinSpans, require, collective.Exclusive()), s, prefixes...))
				if failed != nil {
					err = errors.Join(err, fmt.Errorf("%v, %v: %w", level, layout, failed))
				}
			}
		}
		return err
	}, jobtest.SmallFrames)
}

// Rules: LEVEL-4.
func TestGPUToGPUFoldsEachRankAndScansInLinearTime(t *testing.T) {
	const n, ranks = 30_000, 3
	values, totals := wideValues(n), make([]float32, ranks)
	for rank := range totals {
		var own []float32
		for i := rank; i < n; i += ranks {
			own = append(own, values[i])
		}
		totals[rank] = reference.Fold(own, add)
	}
	var calls atomic.Int64
	jobtest.Run(t, jobtest.InProcess, ranks, func(ctx context.Context, team *collective.Team) error {
		a, err := arrayOf(ctx, team, values, collective.BlockSize(1))
		counted := func(a, b float32) float32 { calls.Add(1); return a + b }
		return errors.Join(err,
			yields(reference.Fold(totals, add))(collective.AllReduce(ctx, a, collective.Sum, collective.Require(collective.GPUToGPU))),
			collective.PrefixReduceFunc(ctx, a, a, counted, collective.Require(collective.GPUToGPU)))
	})
	if calls.Load() > 4*n {
		t.Errorf("a prefix of %d elements took %d calls", n, calls.Load())
	}
}

// Rules: LEVEL-4, LEVEL-5, LEVEL-6.
func TestWeakerLevelsRepeatOnEveryTransport(t *testing.T) {
	values := wideValues(300_000)
	var first sync.Map
	run := func(ctx context.Context, team *collective.Team) (err error) {
		for i, layout := range layouts {
			for _, level := range levels[1:3] {
				a, errA := arrayOf(ctx, team, values, layout...)
				sum, errSum := collective.AllReduce(ctx, a.Slice(5, a.Len()), collective.Sum, collective.Require(level))
				errScan := collective.PrefixReduceFunc(ctx, a, a, add, collective.Require(level))
				all, errAll := contents(ctx, a)
				want, _ := first.LoadOrStore(fmt.Sprint(i, level), append(all, sum))
				err = errors.Join(err, errA, errSum, errScan, errAll, sameBits(append(all, sum), want.([]float32)...), a.Free(ctx))
			}
		}
		return err
	}
	jobtest.Run(t, jobtest.InProcess, 3, run, jobtest.SmallFrames)
	everywhere(t, 3, run)
}

// Rules: LEVEL-5.
func TestASliceAloneEqualsTheSameSliceInABatch(t *testing.T) {
	values := wideValues(200_000)
	jobtest.Run(t, jobtest.InProcess, 5, func(ctx context.Context, team *collective.Team) error {
		mine := values[team.Rank()*1000:][:150_000]
		batch, alone := make([]float32, len(mine)), make([]float32, 77)
		a, err := arrayOf(ctx, team, values)
		return errors.Join(err,
			collective.AllReduceEach(ctx, team, batch, mine, collective.Sum),
			collective.AllReduceEach(ctx, team, alone, mine[33_333:][:77], collective.Sum), sameBits(alone, batch[33_333:][:77]...),
			yields(reference.Fold(values[13:99_999], add))(collective.AllReduce(ctx, a.Slice(13, 99_999), collective.Sum)))
	})
}

// Rules: LEVEL-5.
func TestBorrowedCoresChangeNoBit(t *testing.T) {
	if testing.Short() {
		t.Skip("folds a large array")
	}
	pattern := wideValues(1009)
	values := slices.Repeat(pattern, tuning.LeastBorrowing/4/len(pattern)+2)
	want := reference.Fold(values, add)
	jobtest.Run(t, jobtest.InProcess, 2, func(ctx context.Context, team *collective.Team) error {
		a, err := arrayOf(ctx, team, values, collective.LocalLen([]int{len(values) - 1, 1}[team.Rank()]))
		if err != nil {
			return err
		}
		last := make([]float32, 1) // OutMySync rules out help, and so leaves the idle core to be borrowed
		return errors.Join(collective.PrefixReduce(ctx, a, a, collective.Sum, collective.OutMySync()), team.Barrier(ctx),
			a.Get(ctx, last, a.Len()-1), sameBits(last, want))
	})
}

// Rules: LEVEL-5, MEM-6.
func TestHelpingANeighbourChangesNoBit(t *testing.T) {
	if testing.Short() || runtime.GOOS != "linux" {
		t.Skip("folds a large array in shared memory")
	}
	const skipped, long = 13, 7 * tuning.LeastBalanced / 4
	values := wideValues(long + 5000)
	want := reference.Scan(values[skipped:], add)
	for _, lengths := range [][]int{{long, 5000}, {long / 2, long / 2, 5000}, {20, long - 20, 5000}, {long, 0, 5000}} {
		jobtest.Run(t, jobtest.SharedMemory, len(lengths), func(ctx context.Context, team *collective.Team) error {
			a, err := arrayOf(ctx, team, values, collective.LocalLen(lengths[team.Rank()]))
			if err != nil {
				return err
			}
			a = a.Slice(skipped, a.Len())
			took, err := mostTraffic(ctx, team, func() error { return collective.PrefixReduce(ctx, a, a, collective.Sum) })
			got := make([]float32, len(want))
			return errors.Join(yields(3*(team.Size()-1))(took.Rounds, err), a.Get(ctx, got, 0), sameBits(got, want...), team.Barrier(ctx))
		})
	}
}
