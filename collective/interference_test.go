package collective_test

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"sync"
	"sync/atomic"
	"testing"

	"golang.org/x/sys/unix"

	"github.com/rankfold/rankfold/collective"
	"github.com/rankfold/rankfold/internal/memory/mapping"
	"github.com/rankfold/rankfold/internal/testing/jobtest"
)

// These tests are of things that go on at the same time, and must not disturb each other.

// Rules: MEM-5, MEM-6.
func TestAPutDuringASplitBarrierCountsInTheNextCall(t *testing.T) {
	const n = 1 << 20
	ones := slices.Repeat([]int32{1}, n)
	everywhere(t, 2, func(ctx context.Context, team *collective.Team) error {
		a, err := collective.Wrap(ctx, team, make([]int32, n))
		if err = errors.Join(err, team.Notify(ctx)); team.Rank() == 0 {
			err = errors.Join(err, a.Put(ctx, ones, n))
		}
		return errors.Join(err, team.Wait(ctx), yields[int32](n)(collective.AllReduce(ctx, a, collective.Sum)))
	})
}

func TestPutsToAnAbortedTeamSpareItsParent(t *testing.T) {
	everywhere(t, 2, func(ctx context.Context, world *collective.Team) error {
		kept, err := collective.Wrap(ctx, world, []int64{7})
		for range 20 {
			dup, errDup := world.Dup(ctx)
			a, errWrap := collective.Wrap(ctx, dup, make([]int64, 1))
			if err = errors.Join(err, errDup, errWrap, world.Barrier(ctx)); err != nil {
				return err
			}
			if world.Rank() == 1 {
				dup.Abort(errors.New("enough"))
			}
			for dup.Err() == nil {
				_ = put(ctx, a, 1, 1) // it may or may not know yet
			}
			err = errors.Join(yields[int64](7)(get(ctx, kept, 1)), world.Barrier(ctx), failure(dup.Close(ctx), collective.ErrAborted, []int{1}))
		}
		return err
	})
}

// Rules: MEM-10.
func TestAGetIsRightOrFailsWhenItsOwnerLeaves(t *testing.T) {
	const n = 4 << 20
	jobtest.Each(t, func(t *testing.T, transport jobtest.Transport) {
		errs := jobtest.Errors(t, transport, 2, func(ctx context.Context, team *collective.Team) error {
			a, err := collective.Generate(ctx, team, 2*n, func(int) uint8 { return 1 })
			got := make([]uint8, n)
			if err = errors.Join(err, a.Get(ctx, got[:1], n), team.Barrier(ctx)); team.Rank() == 1 {
				return errors.Join(err, errors.New("enough"))
			}
			for err == nil {
				if err = a.Get(ctx, got, n); err == nil && firstOther(got, 1) >= 0 {
					return fmt.Errorf("element %d is wrong, with no error", firstOther(got, 1))
				}
			}
			return err
		})
		check(t, failure(errs[0], collective.ErrAborted, []int{1}))
	})
}

// Rules: CALL-7, MEM-1.
func TestAFunctionSeesEarlierPutsAndMayReadOtherArrays(t *testing.T) {
	everywhere(t, 2, func(ctx context.Context, team *collective.Team) error {
		a, errA := collective.Wrap(ctx, team, make([]int64, 4))
		table, err := collective.Wrap(ctx, team, []int64{100})
		if err = errors.Join(err, errA); team.Rank() == 1 {
			err = errors.Join(err, a.Put(ctx, slices.Repeat([]int64{1}, 8), 0))
		}
		sum, errSum := collective.AllReduceFunc(ctx, a, func(left, right int64) int64 {
			if left == 0 || right == 0 {
				t.Error("the function saw a value from before the puts")
			}
			check(t, yields[int64](100)(get(ctx, table, 1-team.Rank())))
			return left + right
		})
		return errors.Join(err, yields[int64](8)(sum, errSum))
	})
}

func TestASlowFunctionStopsSoonAfterAnAbort(t *testing.T) {
	const n = 1 << 20
	for _, prefix := range []bool{false, true} {
		var calls atomic.Int64
		errs := jobtest.Errors(t, jobtest.InProcess, 1, func(ctx context.Context, team *collective.Team) error {
			a, _ := collective.Wrap(ctx, team, make([]int64, n))
			abort := sync.OnceFunc(func() { team.Abort(errors.New("enough")) })
			f := func(left, _ int64) int64 { calls.Add(1); abort(); return left }
			if prefix {
				return collective.PrefixReduceFunc(ctx, a, a, f)
			}
			return errorOf(collective.AllReduceFunc(ctx, a, f))
		})
		if check(t, failure(errs[0], collective.ErrAborted, []int{0})); calls.Load() > n/8 {
			t.Errorf("the function was called %d more times", calls.Load())
		}
	}
}

func TestBroadcastOnlyReadsTheRootsData(t *testing.T) {
	memory, err := mapping.Private(1 << 20)
	if err != nil {
		t.Fatal(err)
	}
	defer memory.Unmap()
	memory.Bytes()[0] = 9
	check(t, unix.Mprotect(memory.Bytes(), unix.PROT_READ))
	jobtest.Run(t, jobtest.InProcess, 2, func(ctx context.Context, team *collective.Team) error {
		data := [][]byte{memory.Bytes(), make([]byte, 1<<20)}[team.Rank()]
		return errors.Join(collective.Broadcast(ctx, team, data[:64], 0), sameBits(data[:1], 9), collective.Broadcast(ctx, team, data, 0))
	})
}

func TestEqualViewsAreTheSameOperand(t *testing.T) {
	jobtest.Run(t, jobtest.InProcess, 2, func(ctx context.Context, team *collective.Team) error {
		a, err := collective.Generate(ctx, team, 100_000, func(int) float64 { return 2 }, collective.BlockSize(1))
		same := []*collective.Array[float64]{a, a.Slice(0, a.Len())}[team.Rank()]
		return errors.Join(err, yields(400_000.0)(collective.Dot(ctx, a, same)))
	})
}

// Rules: CALL-6.
func TestABadOverlapInReduceScatterFailsEveryRank(t *testing.T) {
	errs := jobtest.Errors(t, jobtest.InProcess, 2, func(ctx context.Context, team *collective.Team) error {
		src := make([]int, 4)
		return collective.ReduceScatter(ctx, team, [][]int{make([]int, 2), src[1:3]}[team.Rank()], src, collective.Sum)
	})
	check(t, errors.Join(failure(errs[0], collective.ErrAborted, []int{1}, "call 1"), failure(errs[1], collective.ErrInvalid, nil, "overlap")))
}
