package collective_test

import (
	"context"
	"errors"
	"fmt"
	"math"
	"math/bits"
	"runtime"
	"testing"
	"time"

	"github.com/rankfold/rankfold/collective"
	"github.com/rankfold/rankfold/internal/engine"
	"github.com/rankfold/rankfold/internal/testing/jobtest"
	"github.com/rankfold/rankfold/spec/reference"
)

// mostTraffic returns the most that any rank sends in call.
func mostTraffic(ctx context.Context, team *collective.Team, call func() error) (engine.Traffic, error) {
	before := (*engine.Team)(team).Traffic()
	err := call()
	after := (*engine.Team)(team).Traffic()
	most := []int{after.Rounds - before.Rounds, after.Frames - before.Frames, after.Bytes - before.Bytes}
	err = errors.Join(err, collective.AllReduceEach(ctx, team, most, most, collective.Max))
	return engine.Traffic{Rounds: most[0], Frames: most[1], Bytes: most[2]}, err
}

// With -v, this prints the counts that docs/performance.md has.
func TestTrafficFollowsTheModel(t *testing.T) {
	values := wideValues(1_000_003)
	sum, prefixes := reference.Fold(values, add), reference.Scan(values, add)
	counts := []int{2, 3, 8, 13, 64, 256, 1000, 1024}
	if testing.Short() {
		counts = counts[:5]
	}
	for _, ranks := range counts {
		jobtest.Run(t, jobtest.InProcess, ranks, func(ctx context.Context, team *collective.Team) error {
			a, err := arrayOf(ctx, team, values)
			if err != nil {
				return err
			}
			rounds, cover := bits.Len(uint(ranks-1)), 32+2*4*bits.Len(uint(len(values)))
			const wide = 1 << 18
			for _, c := range []struct {
				name string
				call func() error
				most engine.Traffic
			}{
				{"AllReduceValue", func() error { return yields(ranks)(collective.AllReduceValue(ctx, team, 1, collective.Sum)) },
					engine.Traffic{Rounds: rounds, Frames: 2 * rounds, Bytes: 2 * rounds * 40}},
				{"AllReduce", func() error { return yields(sum)(collective.AllReduce(ctx, a, collective.Sum)) },
					engine.Traffic{Rounds: rounds, Frames: 2 * rounds, Bytes: 2 * rounds * cover}},
				{"PrefixReduce", func() error {
					return errors.Join(collective.PrefixReduce(ctx, a, a, collective.Sum), sameBits(a.Local(), prefixes[a.GlobalIndex(0):][:len(a.Local())]...))
				}, engine.Traffic{Rounds: 2 * rounds, Frames: 4 * rounds, Bytes: 2 * rounds * (cover + 32)}},
				{"AllReduceEach of 1 MiB", func() error {
					data := make([]float32, wide)
					return collective.AllReduceEach(ctx, team, data, data, collective.Sum)
				}, engine.Traffic{Rounds: rounds + 18, Frames: 2*rounds + 2*ranks + 64, Bytes: 2*4*wide + 2*rounds*32}},
			} {
				if ranks > 64 && c.most.Bytes > wide {
					continue // a ring for each pair of ranks is too much for one process
				}
				got, err := mostTraffic(ctx, team, c.call)
				if err != nil || got.Rounds > c.most.Rounds || got.Frames > c.most.Frames || got.Bytes > c.most.Bytes {
					return errors.Join(err, fmt.Errorf("%s took %+v; the model allows %+v", c.name, got, c.most))
				}
				if team.Rank() == 0 {
					t.Logf("%4d ranks, %s: %+v", ranks, c.name, got)
				}
			}
			return nil
		})
	}
}

// Rules: MEM-6.
func TestOnlyPutsCostAnExtraRound(t *testing.T) {
	jobtest.Run(t, jobtest.InProcess, 2, func(ctx context.Context, team *collective.Team) (err error) {
		a, _ := collective.NewArray[int64](ctx, team, 2)
		rounds := func(want int, call func() error) {
			got, failed := mostTraffic(ctx, team, call)
			err = errors.Join(err, yields(want)(got.Rounds, failed))
		}
		reduce := func() error { return errorOf(collective.AllReduce(ctx, a, collective.Sum)) }
		rounds(1, reduce)
		rounds(1, func() error { return errors.Join(put(ctx, a, team.Rank(), 1), errorOf(get(ctx, a, 0)), reduce()) })
		rounds(2, func() error { return errors.Join(put(ctx, a, 0, 1), reduce()) })
		rounds(2, func() error { return collective.PrefixReduce(ctx, a, a, collective.Sum) })
		rounds(1, func() error { return collective.PrefixReduce(ctx, a, a, collective.Sum, collective.OutMySync()) })
		return err
	})
}

// allocated returns how often and how much the whole process allocates while all ranks repeat call.
func allocated(ctx context.Context, team *collective.Team, repeats int, call func() error) (count, bytes uint64, err error) {
	var before, after runtime.MemStats
	err = team.Barrier(ctx)
	runtime.ReadMemStats(&before)
	err = errors.Join(err, team.Barrier(ctx))
	for i := 0; i < repeats && err == nil; i++ {
		err = call()
	}
	err = errors.Join(err, team.Barrier(ctx))
	runtime.ReadMemStats(&after)
	return after.Mallocs - before.Mallocs, after.TotalAlloc - before.TotalAlloc, errors.Join(err, team.Barrier(ctx))
}

func TestSteadyCallsAllocateNothing(t *testing.T) {
	const repeats = 200
	jobtest.Run(t, jobtest.InProcess, 2, func(ctx context.Context, team *collective.Team) error {
		a, _ := collective.NewArray[float64](ctx, team, 1000)
		cyclic, _ := collective.NewArray[float64](ctx, team, 1000, collective.BlockSize(1))
		counters, _ := collective.NewArray[int64](ctx, team, 2)
		small, large, other := make([]float32, 2), make([]float32, 50_000), 999-team.Rank()*999
		calls := func() error {
			var word [1]float64
			_, _, err := collective.AllReduceLoc(ctx, a, collective.Max)
			return errors.Join(err,
				team.Barrier(ctx), errorOf(collective.AllReduceValue(ctx, team, 1.5, collective.Sum, collective.Require(collective.RunToRun))),
				errorOf(collective.AllReduce(ctx, a, collective.Sum)), errorOf(collective.Dot(ctx, a, cyclic)),
				collective.PrefixReduce(ctx, a, a, collective.Sum), collective.PrefixReduce(ctx, cyclic, cyclic, collective.Sum),
				collective.AllReduceEach(ctx, team, small, small, collective.Sum), collective.AllReduceEach(ctx, team, large, large, collective.Sum),
				collective.AllReduceRows(ctx, team, small, large, collective.Sum), collective.PrefixReduceEach(ctx, team, large, large, collective.Sum),
				collective.ReduceScatter(ctx, team, small[:1], small, collective.Sum), collective.AllToAll(ctx, team, large, large),
				collective.Broadcast(ctx, team, large, 1), collective.AllGather(ctx, team, small, large[:1]),
				a.Get(ctx, word[:], other), a.Put(ctx, word[:], other), errorOf(collective.Atomic(counters, 0).FetchAdd(ctx, 1)))
		}
		_, _, warming := allocated(ctx, team, 3, calls)
		count, _, err := allocated(ctx, team, repeats, calls)
		if err == nil && count >= repeats/2 { // the runtime allocates now and then, but not for each repeat
			err = fmt.Errorf("%d allocations in %d repeats", count, repeats)
		}
		return errors.Join(warming, err)
	})
}

func TestScratchDoesNotGrowWithTheLength(t *testing.T) {
	const ranks, n = 3, 12 << 20
	jobtest.Run(t, jobtest.InProcess, ranks, func(ctx context.Context, team *collective.Team) error {
		cyclic, errCyclic := collective.NewArray[float64](ctx, team, n, collective.BlockSize(1))
		even, err := collective.NewArray[float64](ctx, team, n)
		if err = errors.Join(err, errCyclic); err != nil {
			return err
		}
		dst, src := cyclic.Local(), even.Local()
		_, bytes, err := allocated(ctx, team, 1, func() error {
			return errors.Join(errorOf(collective.Dot(ctx, cyclic, even)), collective.PrefixReduce(ctx, cyclic, even, collective.Sum),
				collective.Copy(ctx, even, cyclic), collective.AllReduceEach(ctx, team, dst, src, collective.Sum),
				collective.AllReduceRows(ctx, team, dst[:len(dst)/4], src, collective.Sum), collective.AllGather(ctx, team, dst[:len(dst)/3*3], src[:len(src)/3]))
		})
		if perRank := bytes / ranks; err == nil && perRank > 8<<20 {
			return fmt.Errorf("a rank that holds 64 MiB allocated %d bytes", perRank)
		}
		return err
	})
}

func TestWakingASleepingRankAllocatesNothing(t *testing.T) {
	if runtime.GOOS != "linux" {
		t.Skip("there is no shared memory")
	}
	const repeats = 20
	jobtest.Run(t, jobtest.SharedMemory, 2, func(ctx context.Context, team *collective.Team) error {
		late := func() error {
			if team.Rank() == 0 {
				time.Sleep(15 * time.Millisecond)
			}
			return team.Barrier(ctx)
		}
		// Heartbeats allocate now and then, so it is enough that some calls show nothing.
		least := uint64(math.MaxUint64)
		for range repeats {
			count, _, err := allocated(ctx, team, 1, late)
			if err != nil {
				return err
			}
			least = min(least, count)
		}
		return yields[uint64](0)(least, nil)
	})
}
