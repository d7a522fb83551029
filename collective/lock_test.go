package collective_test

import (
	"context"
	"errors"
	"testing"

	"golang.org/x/sync/errgroup"

	"github.com/rankfold/rankfold/collective"
	"github.com/rankfold/rankfold/internal/testing/jobtest"
)

// Rules: LOCK-1, MEM-14.
func TestALockLosesNoUpdate(t *testing.T) {
	const ranks, goroutines = 3, 2
	runLitmus(t, ranks, func(ctx context.Context, team *collective.Team, x, y *collective.Array[int64], round int64) error {
		lock, err := collective.NewLock(ctx, team)
		if err != nil {
			return err
		}
		increment := func(a *collective.Array[int64], i int) error {
			v, err := get(ctx, a, i)
			return errors.Join(err, put(ctx, a, i, v+1))
		}
		var group errgroup.Group
		for range goroutines {
			group.Go(func() error { return errors.Join(lock.Lock(ctx), increment(x, 0), increment(y, 2), lock.Unlock(ctx)) })
		}
		want := round * ranks * goroutines
		return errors.Join(group.Wait(), lock.Free(ctx), yields(want)(get(ctx, x, 0)), yields(want)(get(ctx, y, 2)))
	})
}

// Rules: LOCK-1, LOCK-2.
func TestALockIsGrantedInTheOrderAsked(t *testing.T) {
	everywhere(t, 4, func(ctx context.Context, team *collective.Team) error {
		lock, err := collective.NewLock(ctx, team)
		turns, made := collective.NewArray[int](ctx, team, 1)
		if err := errors.Join(err, made); err != nil {
			return err
		}
		me, turn := team.Rank(), collective.Atomic(turns, 0)
		if me == 0 {
			err = lock.Lock(ctx)
		}
		// Rank 2 gives up its first place, and rank 0 queues behind itself.
		impatient, cancel := context.WithCancel(ctx)
		defer cancel()
		var gaveUp, waiters errgroup.Group
		for place, rank := range []int{2, 3, 0, 1, 2} {
			err = errors.Join(err, team.Barrier(ctx))
			switch {
			case rank != me:
				continue
			case place == 0:
				gaveUp.Go(func() error { return failure(lock.Lock(impatient), context.Canceled, nil) })
			default:
				waiters.Go(func() error {
					return errors.Join(lock.Lock(ctx), yields(place-1)(turn.FetchAdd(ctx, 1)), lock.Unlock(ctx))
				})
			}
			err = errors.Join(err, awaitSleepers(ctx, place+1, "rma.(*Lock).Acquire"))
		}
		err = errors.Join(err, team.Barrier(ctx))
		cancel()
		err = errors.Join(err, gaveUp.Wait(), yields(false)(lock.TryLock(ctx)), team.Barrier(ctx))
		if me == 0 {
			err = errors.Join(err, lock.Unlock(ctx))
		}
		err = errors.Join(err, waiters.Wait(), team.Barrier(ctx))
		if me == 1 {
			err = errors.Join(err, yields(true)(lock.TryLock(ctx)), yields(false)(lock.TryLock(ctx)), lock.Unlock(ctx))
		}
		return errors.Join(err, lock.Free(ctx))
	})
}

// Rules: LOCK-3.
func TestMisusedLocks(t *testing.T) {
	jobtest.Run(t, jobtest.InProcess, 2, func(ctx context.Context, team *collective.Team) error {
		lock, err := collective.NewLock(ctx, team)
		ended, cancel := context.WithCancel(ctx)
		cancel()
		var none *collective.Lock
		return errors.Join(err,
			failure(lock.Unlock(ctx), collective.ErrInvalid, nil, "does not hold"), failure(lock.Lock(ended), context.Canceled, nil),
			lock.Lock(ctx), failure(lock.Unlock(ended), context.Canceled, nil), lock.Unlock(ctx), lock.Free(ctx),
			failure(lock.Lock(ctx), collective.ErrInvalid, nil, "freed"), failure(lock.Free(ctx), collective.ErrInvalid, nil, "freed"),
			failure(none.Lock(ctx), collective.ErrInvalid, nil), failure(new(collective.Lock).Free(ctx), collective.ErrInvalid, nil))
	})
	errs := jobtest.Errors(t, jobtest.InProcess, 2, func(ctx context.Context, team *collective.Team) error {
		lock, err := collective.NewLock(ctx, team)
		if team.Rank() == 1 {
			return errors.Join(err, lock.Lock(ctx), team.Barrier(ctx), lock.Free(ctx))
		}
		return errors.Join(err, team.Barrier(ctx), lock.Lock(ctx))
	})
	for _, err := range errs {
		check(t, failure(err, collective.ErrMismatch, []int{1}, "holds the lock"))
	}
}
