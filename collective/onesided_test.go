package collective_test

import (
	"context"
	"errors"
	"fmt"
	"math"
	"runtime"
	"slices"
	"sync"
	"testing"

	"golang.org/x/sync/errgroup"

	"github.com/rankfold/rankfold/collective"
	"github.com/rankfold/rankfold/internal/testing/jobtest"
)

// A litmus is a test of ordering. Each of its arrays has one element on each rank.
type litmus func(ctx context.Context, team *collective.Team, x, y *collective.Array[int64], round int64) error

// runLitmus repeats a test on each transport, with arrays that peers can map, arrays that they
// must ask for, and one of each.
func runLitmus(t *testing.T, ranks int, test litmus) {
	t.Helper()
	t.Parallel()
	rounds := int64(25)
	if testing.Short() { // as under the race detector, which needs no luck
		rounds = 6
	}
	everywhere(t, ranks, func(ctx context.Context, team *collective.Team) error {
		for kinds := range 4 {
			var arrays [2]*collective.Array[int64]
			for i := range arrays {
				var err error
				if kinds>>i&1 == 0 {
					arrays[i], err = collective.NewArray[int64](ctx, team, ranks)
				} else {
					arrays[i], err = collective.Wrap(ctx, team, make([]int64, 1))
				}
				if err != nil {
					return err
				}
			}
			for round := int64(1); round <= rounds; round++ {
				if err := errors.Join(test(ctx, team, arrays[0], arrays[1], round), team.Barrier(ctx)); err != nil {
					return fmt.Errorf("arrays %02b, round %d: %w", kinds, round, err)
				}
			}
		}
		return nil
	})
}

func put(ctx context.Context, a *collective.Array[int64], i int, v int64) error {
	return a.Put(ctx, []int64{v}, i)
}

func get(ctx context.Context, a *collective.Array[int64], i int) (int64, error) {
	v := make([]int64, 1)
	err := a.Get(ctx, v, i)
	return v[0], err
}

func await(ctx context.Context, flag collective.Cell[int64], want int64) error {
	for {
		if got, err := flag.Load(ctx); err != nil || got == want {
			return errors.Join(err, ctx.Err())
		}
		runtime.Gosched()
	}
}

// Rules: MEM-2, MEM-3.
func TestARankSeesItsOwnWritesInOrder(t *testing.T) {
	runLitmus(t, 3, func(ctx context.Context, team *collective.Team, x, _ *collective.Array[int64], round int64) error {
		next, source := (team.Rank()+1)%3, []int64{round}
		err := errors.Join(put(ctx, x, next, -1), x.Put(ctx, source, next))
		source[0] = -2
		return errors.Join(err, yields(round)(get(ctx, x, next)),
			put(ctx, x, next, 2*round), yields(2*round)(collective.Atomic(x, next).FetchAdd(ctx, round)), yields(3*round)(get(ctx, x, next)))
	})
}

// Rules: MEM-4, MEM-8.
func TestAFenceOrdersDataBeforeAFlag(t *testing.T) {
	runLitmus(t, 4, func(ctx context.Context, team *collective.Team, data, flag *collective.Array[int64], round int64) error {
		switch team.Rank() {
		case 0:
			return errors.Join(put(ctx, data, 2, round), team.Fence(ctx), collective.Atomic(flag, 1).Store(ctx, round))
		case 3:
			return errors.Join(await(ctx, collective.Atomic(flag, 1), round), yields(round)(get(ctx, data, 2)))
		}
		return nil
	})
}

// Rules: MEM-8.
func TestTwoRanksCannotBothMissEachOthersStore(t *testing.T) {
	runLitmus(t, 3, func(ctx context.Context, team *collective.Team, x, y *collective.Array[int64], round int64) error {
		cells, seen := []collective.Cell[int64]{collective.Atomic(x, 1), collective.Atomic(y, 0)}, int64(0)
		var err error
		if me := team.Rank(); me != 1 {
			if err = cells[me/2].Store(ctx, round); err == nil {
				seen, err = cells[1-me/2].Load(ctx)
			}
		}
		return errors.Join(err, yields(round)(collective.AllReduceValue(ctx, team, seen, collective.Max)))
	})
}

// Rules: MEM-5.
func TestABarrierCompletesPutsOnEveryTeam(t *testing.T) {
	runLitmus(t, 3, func(ctx context.Context, team *collective.Team, x, y *collective.Array[int64], round int64) error {
		other, err := team.Dup(ctx)
		next := (team.Rank() + 1) % 3
		return errors.Join(err,
			put(ctx, x, next, round), other.Barrier(ctx), sameBits(x.Local(), round),
			put(ctx, y, next, round), team.Notify(ctx), team.Wait(ctx), sameBits(y.Local(), round), other.Close(ctx))
	})
}

// Rules: MEM-6, CALL-7.
func TestCallsOnArraysNeedNoBarrier(t *testing.T) {
	runLitmus(t, 3, func(ctx context.Context, team *collective.Team, x, y *collective.Array[int64], round int64) (err error) {
		if team.Rank() == int(round%3) {
			err = x.Put(ctx, []int64{round, round, round}, 0)
		}
		err = errors.Join(err, yields(3*round)(collective.AllReduce(ctx, x, collective.Sum)))
		if team.Rank() == 0 {
			err = errors.Join(err, errorOf(collective.Atomic(x, 1).FetchAdd(ctx, 1)))
		}
		return errors.Join(err, collective.PrefixReduce(ctx, y, x, collective.Sum), yields(3*round+1)(get(ctx, y, 2)))
	})
}

// Rules: CALL-8.
func TestMySyncLeavesPutsForALaterCall(t *testing.T) {
	runLitmus(t, 3, func(ctx context.Context, team *collective.Team, x, y *collective.Array[int64], round int64) error {
		y.Local()[0] = round
		return errors.Join(
			put(ctx, x, (team.Rank()+1)%3, round),
			collective.PrefixReduce(ctx, y, y, collective.Sum, collective.InMySync(), collective.OutMySync()),
			sameBits(y.Local(), int64(team.Rank()+1)*round),
			yields(3*round)(collective.AllReduce(ctx, x, collective.Sum)))
	})
}

// Rules: MEM-1, MEM-5, CALL-3.
func TestOwnersNeedNotTakePart(t *testing.T) {
	jobtest.Each(t, func(t *testing.T, transport jobtest.Transport) {
		var done sync.WaitGroup
		done.Add(1)
		jobtest.Run(t, transport, 3, func(ctx context.Context, team *collective.Team) error {
			a, err := collective.Wrap(ctx, team, make([]int64, 100))
			if err = errors.Join(err, team.Notify(ctx)); team.Rank() != 0 {
				done.Wait() // in no call at all
				return errors.Join(err, team.Wait(ctx))
			}
			defer done.Done()
			var goroutines errgroup.Group
			for i := 100; i < 300; i += 10 {
				goroutines.Go(func() error { return errors.Join(put(ctx, a, i, int64(i)), yields(int64(i))(get(ctx, a, i))) })
			}
			return errors.Join(err, team.Wait(ctx), goroutines.Wait())
		})
	})
}

// Rules: MEM-7.
func TestNoUpdateOfACounterIsLost(t *testing.T) {
	const ranks, adds = 8, 150
	everywhere(t, ranks, func(ctx context.Context, team *collective.Team) error {
		mapped, errMapped := collective.NewArray[uint32](ctx, team, 1)
		wrapped, err := collective.Wrap(ctx, team, make([]int64, 1))
		err = errors.Join(err, errMapped)
		var tickets []uint32
		for i := 0; i < adds && err == nil; i++ {
			ticket, errAdd := collective.Atomic(mapped, 0).FetchAdd(ctx, 1)
			tickets, err = append(tickets, ticket), errors.Join(errAdd, errorOf(collective.Atomic(wrapped, 2).FetchAdd(ctx, -1)))
		}
		tickets, _, errGather := collective.AllGatherV(ctx, team, nil, tickets)
		slices.Sort(tickets)
		return errors.Join(err, errGather, yields(ranks*adds)(len(slices.Compact(tickets)), nil),
			yields[uint32](ranks*adds)(collective.Atomic(mapped, 0).Load(ctx)), yields[int64](-ranks*adds)(get(ctx, wrapped, 2)))
	})
}

func everyAtomic[T collective.Word](ctx context.Context, team *collective.Team, lowest T) error {
	a, err := collective.NewArray[T](ctx, team, 9, collective.BlockSize(3))
	if err != nil {
		return err
	}
	c := collective.Atomic(a, (team.Rank()+1)%3*3+1)
	err = errors.Join(c.Store(ctx, 12), yields[T](12)(c.Swap(ctx, 10)), yields[T](10)(c.CompareAndSwap(ctx, 9, 1)),
		yields[T](10)(c.CompareAndSwap(ctx, 10, 6)), yields[T](6)(c.FetchAnd(ctx, 3)), yields[T](2)(c.FetchOr(ctx, 5)), yields[T](7)(c.FetchXor(ctx, 1)),
		yields[T](6)(c.FetchMax(ctx, lowest)), yields[T](6)(c.FetchMax(ctx, 8)), yields[T](8)(c.FetchMin(ctx, 9)), yields[T](8)(c.FetchMin(ctx, lowest)),
		yields(lowest)(c.FetchAdd(ctx, ^T(0))), yields(lowest-1)(c.Load(ctx)))
	return errors.Join(err, team.Barrier(ctx), sameBits(a.Local(), 0, lowest-1, 0))
}

// Rules: MEM-7.
func TestEveryAtomic(t *testing.T) {
	everywhere(t, 3, func(ctx context.Context, team *collective.Team) error {
		return errors.Join(everyAtomic[int32](ctx, team, math.MinInt32), everyAtomic[uint32](ctx, team, 0),
			everyAtomic[int64](ctx, team, math.MinInt64), everyAtomic[uint64](ctx, team, 0))
	})
}

// Rules: MEM-9.
func TestARaceGivesBytesThatSomebodyWrote(t *testing.T) {
	const n = 50_000
	everywhere(t, 3, func(ctx context.Context, team *collective.Team) error {
		a, err := collective.Wrap(ctx, team, make([]uint8, n))
		got := make([]uint8, 2*n)
		err = errors.Join(err, a.Put(ctx, slices.Repeat([]uint8{1 << team.Rank()}, n), n/2), a.Get(ctx, got, 0))
		return errors.Join(err, yields(-1)(firstOther(got[:n/2], 0), nil), yields(-1)(firstOther(got[n/2+n:], 0), nil),
			yields(-1)(slices.IndexFunc(got[n/2:][:n], func(v uint8) bool { return v != 1 && v != 2 && v != 4 }), nil))
	})
}

// Rules: MEM-10.
func TestBadAccessIsAnErrorAndBreaksNothing(t *testing.T) {
	everywhere(t, 2, func(ctx context.Context, team *collective.Team) error {
		a, err := arrayOf(ctx, team, []int64{1, 2, 3, 4})
		if err != nil {
			return err
		}
		kept, outside := a.Local(), func(err error) error { return failure(err, collective.ErrInvalid, nil, "out of range") }
		freed := func(err error) error { return failure(err, collective.ErrInvalid, nil, "freed") }
		err = errors.Join(
			outside(a.Put(ctx, []int64{9, 9}, 3)), outside(put(ctx, a, -1, 9)), outside(put(ctx, a, math.MaxInt, 9)),
			outside(errorOf(get(ctx, a.Slice(0, 2), 2))), outside(collective.Atomic(a, 4).Store(ctx, 9)), a.Get(ctx, nil, 4),
			holds(ctx, nil, a, 1, 2, 3, 4), a.Free(ctx),
			freed(a.Free(ctx)), freed(put(ctx, a, 0, 9)), freed(errorOf(get(ctx, a.Slice(1, 3), 0))), freed(a.Fill(func(int) int64 { return 9 })))
		runtime.GC()
		kept[0], kept[1] = 5, 6 // must not crash
		return errors.Join(err, sameBits(a.Local()), team.Barrier(ctx))
	})
}

// A large Get that is given up must not leave its reply for the next one.
func TestCancelledGetLeavesTheNextRight(t *testing.T) {
	const n = 1 << 20
	jobtest.Run(t, jobtest.NATS, 2, func(ctx context.Context, team *collective.Team) error {
		a, err := collective.NewArray[int64](ctx, team, 2*n)
		if err != nil {
			return err
		}
		cancelled, cancel := context.WithCancel(ctx)
		cancel()
		theirs := (1 - team.Rank()) * n
		return errors.Join(a.Fill(func(i int) int64 { return int64(i) }), team.Barrier(ctx),
			failure(a.Get(cancelled, make([]int64, n), theirs), context.Canceled, nil),
			a.Put(ctx, make([]int64, n/2), theirs), yields(int64(theirs+n-1))(get(ctx, a, theirs+n-1)))
	})
}
