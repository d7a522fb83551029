package collective_test

import (
	"context"
	"errors"
	"fmt"
	"math"
	"math/rand/v2"
	"os"
	"slices"
	"testing"
	"time"

	"github.com/rankfold/rankfold/collective"
	"github.com/rankfold/rankfold/internal/testing/jobtest"
)

// Each test here is a fault that users of other collectives libraries have reported.

var (
	nan       = math.Float64frombits(0x7ff8000000000000)
	inf       = math.Inf(1)
	minusZero = math.Copysign(0, -1)
)

// inEveryLayout calls f with values on 1 to 4 ranks, in each layout.
func inEveryLayout[T any](t *testing.T, values []T, f func(context.Context, *collective.Array[T]) error) {
	t.Helper()
	for ranks := 1; ranks <= 4; ranks++ {
		jobtest.Run(t, jobtest.InProcess, ranks, func(ctx context.Context, team *collective.Team) error {
			for i, layout := range layouts {
				a, err := arrayOf(ctx, team, values, layout...)
				if err == nil {
					err = f(ctx, a)
				}
				if err != nil {
					return fmt.Errorf("%v in layout %d: %w", values, i, err)
				}
			}
			return nil
		})
	}
}

func TestSumIsTheSameOnAllRanksWhoeverArrivesFirst(t *testing.T) {
	everywhere(t, 4, func(ctx context.Context, team *collective.Team) error {
		random := rand.New(rand.NewPCG(1, uint64(team.Rank())))
		for range 100 {
			time.Sleep(time.Duration(random.IntN(200)) * time.Microsecond)
			mine := []float32{1e8, 1, -1e8, 1}[team.Rank()]
			if err := yields[float32](0)(collective.AllReduceValue(ctx, team, mine, collective.Sum)); err != nil {
				return err
			}
		}
		return nil
	})
}

func TestSumDoesNotMoveWithTheRankCount(t *testing.T) {
	inEveryLayout(t, []float32{1 << 24, 1, 1, 1}, func(ctx context.Context, a *collective.Array[float32]) error {
		return errors.Join(
			yields[float32](16777218)(collective.AllReduce(ctx, a, collective.Sum)),
			yields[float32](16777220)(collective.AllReduce(ctx, a, collective.ExactSum)),
			holds(ctx, collective.PrefixReduce(ctx, a, a, collective.Sum), a, 1<<24, 1<<24, 1<<24, 16777218), // the last is the sum
		)
	})
}

func TestPrefixSumNeverDecreases(t *testing.T) {
	inEveryLayout(t, []float32{1 << 24, 1, 1, 0}, func(ctx context.Context, a *collective.Array[float32]) error {
		return holds(ctx, collective.PrefixReduce(ctx, a, a, collective.Sum), a, 1<<24, 1<<24, 1<<24, 1<<24)
	})
}

func TestNaNIsPropagatedOrIgnoredInAnyPosition(t *testing.T) {
	payload := math.Float64frombits(0xfff4000000000123)
	for _, c := range []struct {
		values               []float64
		propagate, ignore    collective.Op
		ignored              float64
		firstNaN, ignoredsAt int
	}{
		{[]float64{1, payload}, collective.Max, collective.MaxIgnoreNaN, 1, 1, 0},
		{[]float64{payload, 1}, collective.Max, collective.MaxIgnoreNaN, 1, 0, 1},
		{[]float64{payload, payload}, collective.Max, collective.MaxIgnoreNaN, nan, 0, -1},
		{[]float64{2, payload, 7, payload}, collective.Max, collective.MaxIgnoreNaN, 7, 1, 2},
		{[]float64{1, payload, 3, 4}, collective.Min, collective.MinIgnoreNaN, 1, 1, 0},
		{[]float64{payload, 3, 4, 1}, collective.Min, collective.MinIgnoreNaN, 1, 0, 3},
		{[]float64{3, 4, 1, payload}, collective.Min, collective.MinIgnoreNaN, 1, 3, 2},
		{[]float64{4, 1, payload, 3}, collective.Min, collective.MinIgnoreNaN, 1, 2, 1},
	} {
		inEveryLayout(t, c.values, func(ctx context.Context, a *collective.Array[float64]) error {
			err := errors.Join(located(ctx, a, c.propagate, nan, c.firstNaN), located(ctx, a, c.ignore, c.ignored, c.ignoredsAt))
			if team := a.Team(); team.Size() == len(c.values) {
				err = errors.Join(err,
					yields(nan)(collective.AllReduceValue(ctx, team, c.values[team.Rank()], c.propagate)),
					yields(c.ignored)(collective.AllReduceValue(ctx, team, c.values[team.Rank()], c.ignore)))
			}
			return err
		})
	}
}

func located(ctx context.Context, a *collective.Array[float64], op collective.Op, want float64, wantAt int) error {
	value, at, err := collective.AllReduceLoc(ctx, a, op)
	return errors.Join(yields(want)(value, err), yields(wantAt)(at, nil), yields(want)(collective.AllReduce(ctx, a, op)))
}

func TestSignOfZeroAtAnyLength(t *testing.T) {
	jobtest.Run(t, jobtest.InProcess, 2, func(ctx context.Context, team *collective.Team) (err error) {
		for n := 1; n <= 33; n++ {
			for negative := range 2 {
				mine := make([]float64, n)
				if team.Rank() == negative {
					mine = slices.Repeat([]float64{minusZero}, n)
				}
				a, wrapErr := collective.Wrap(ctx, team, mine)
				err = errors.Join(err, wrapErr)
				for i, op := range []collective.Op{collective.Min, collective.MinIgnoreNaN, collective.Max, collective.MaxIgnoreNaN} {
					want, got := []float64{minusZero, 0}[i/2], make([]float64, n)
					err = errors.Join(err, yields(want)(collective.AllReduce(ctx, a, op)),
						collective.AllReduceEach(ctx, team, got, mine, op), sameBits(got, slices.Repeat([]float64{want}, n)...))
				}
			}
		}
		return err
	})
}

func TestExtremaOfInfinities(t *testing.T) {
	inEveryLayout(t, []float64{inf, inf}, func(ctx context.Context, a *collective.Array[float64]) error {
		return located(ctx, a, collective.Min, inf, 0)
	})
	inEveryLayout(t, []float64{-inf, -inf}, func(ctx context.Context, a *collective.Array[float64]) error {
		return located(ctx, a, collective.Max, -inf, 0)
	})
}

func TestHalfMeanNeitherOverflowsNorUnderflows(t *testing.T) {
	everywhere(t, 2, func(ctx context.Context, team *collective.Team) error {
		src, dst := []collective.Float16{collective.NewFloat16(40000), collective.NewFloat16(0x1p-24)}, make([]collective.Float16, 2)
		return errors.Join(collective.AllReduceEach(ctx, team, dst, src, collective.Mean), sameBits(dst, src...))
	})
}

func extrema[T collective.Real](ctx context.Context, team *collective.Team, low, high T) error {
	mine := []T{high, low}[team.Rank()]
	return errors.Join(
		yields(low)(collective.AllReduceValue(ctx, team, mine, collective.Min)),
		yields(high)(collective.AllReduceValue(ctx, team, mine, collective.Max)))
}

func TestUnsignedExtremaAreUnsigned(t *testing.T) {
	type celsius int16
	jobtest.Run(t, jobtest.InProcess, 2, func(ctx context.Context, team *collective.Team) error {
		return errors.Join(
			extrema[uint64](ctx, team, 0, math.MaxUint64), extrema[uint](ctx, team, 0, math.MaxUint), extrema[uint32](ctx, team, 0, math.MaxUint32),
			extrema[uint16](ctx, team, 0, math.MaxUint16), extrema[uint8](ctx, team, 0, math.MaxUint8),
			extrema[int64](ctx, team, -1, 0), extrema[int](ctx, team, -1, 0), extrema[celsius](ctx, team, -1, 0))
	})
}

func TestEmptyCallsAreHarmless(t *testing.T) {
	everywhere(t, 2, func(ctx context.Context, team *collective.Team) error {
		var none []float64
		a, err := collective.NewArray[float64](ctx, team, 0)
		_, _, gatherErr := collective.AllGatherV(ctx, team, none, none)
		_, _, allToAllErr := collective.AllToAllV(ctx, team, none, none, []int{0, 0})
		return errors.Join(err, gatherErr, allToAllErr,
			yields(0.0)(collective.AllReduce(ctx, a, collective.Sum)), yields(0.0)(collective.Dot(ctx, a, a)),
			located(ctx, a, collective.Min, inf, -1), collective.PrefixReduce(ctx, a, a, collective.Sum), collective.Copy(ctx, a, a),
			collective.AllReduceEach(ctx, team, none, none, collective.Mean), collective.PrefixReduceEach(ctx, team, none, none, collective.Sum),
			collective.ReduceEach(ctx, team, none, none, collective.Sum, 1), collective.ReduceScatter(ctx, team, none, none, collective.Sum),
			collective.AllReduceRows(ctx, team, none, none, collective.Sum),
			collective.Broadcast(ctx, team, none, 0), collective.Scatter(ctx, team, none, none, 0), collective.Gather(ctx, team, none, none, 0),
			collective.AllGather(ctx, team, none, none), collective.AllToAll(ctx, team, none, none),
			collective.Permute(ctx, team, none, none, 1-team.Rank()),
			yields(3)(collective.AllReduceValue(ctx, team, team.Rank()+1, collective.Sum)))
	})
}

// Rules: CALL-9.
func TestInPlace(t *testing.T) {
	for _, ranks := range []int{1, 3} {
		everywhere(t, ranks, func(ctx context.Context, team *collective.Team) (err error) {
			rank := team.Rank()
			for _, n := range []int{1, 300_000} {
				filled := func(v int) []int32 { return slices.Repeat([]int32{int32(v)}, n) }
				all, inclusive, exclusive := filled(rank+1), filled(rank+1), filled(rank+1)
				err = errors.Join(err,
					collective.AllReduceEach(ctx, team, all, all, collective.Sum), sameBits(all, filled(ranks*(ranks+1)/2)...),
					collective.PrefixReduceEach(ctx, team, inclusive, inclusive, collective.Sum), sameBits(inclusive, filled([]int{1, 3, 6}[rank])...),
					collective.PrefixReduceEach(ctx, team, exclusive, exclusive, collective.Sum, collective.Exclusive()),
					sameBits(exclusive, filled([]int{0, 1, 3}[rank])...))
			}
			return err
		})
	}
}

func needLong(t *testing.T) {
	t.Helper()
	if os.Getenv("RANKFOLD_TEST_LONG") != "1" {
		t.Skip("needs gigabytes; set RANKFOLD_TEST_LONG=1")
	}
}

func firstOther(values []uint8, want uint8) int {
	return slices.IndexFunc(values, func(v uint8) bool { return v != want })
}

func TestCountsPast31Bits(t *testing.T) {
	needLong(t)
	jobtest.Run(t, jobtest.SharedMemory, 2, func(ctx context.Context, team *collective.Team) error {
		ones := slices.Repeat([]uint8{1}, 1<<31+1)
		return errors.Join(collective.AllReduceEach(ctx, team, ones, ones, collective.Sum), yields(-1)(firstOther(ones, 2), nil))
	})
}

func TestScansPast32Bits(t *testing.T) {
	needLong(t)
	for _, n := range []int{1<<31 + 1, 1<<32 + 1} {
		jobtest.Run(t, jobtest.InProcess, 2, func(ctx context.Context, team *collective.Team) error {
			a, err := collective.NewArray[uint8](ctx, team, n)
			if err != nil {
				return err
			}
			ends := make([]uint8, 2)
			return errors.Join(
				a.Put(ctx, []uint8{1}, 1), a.Put(ctx, []uint8{1}, n-1),
				collective.PrefixReduce(ctx, a, a, collective.Sum),
				yields(-1)(firstOther(a.Slice(1, n-1).Local(), 1), nil),
				a.Get(ctx, ends[:1], 0), a.Get(ctx, ends[1:], n-1), sameBits(ends, 0, 2))
		})
	}
}
