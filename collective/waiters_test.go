package collective_test

import (
	"context"
	"errors"
	"fmt"
	"runtime"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/rankfold/rankfold/collective"
	"github.com/rankfold/rankfold/internal/engine"
	"github.com/rankfold/rankfold/internal/testing/jobtest"
)

// awaitSleepers returns once so many goroutines sleep within a function of that name. The tests that use it
// do not run beside others.
func awaitSleepers(ctx context.Context, count int, function string) error {
	stacks := make([]byte, 1<<20)
	for ; ctx.Err() == nil; time.Sleep(time.Millisecond) {
		all := strings.Split(string(stacks[:runtime.Stack(stacks, true)]), "\n\n")
		awake := func(stack string) bool {
			return !strings.Contains(stack, "[select") || !strings.Contains(stack, function)
		}
		if len(slices.DeleteFunc(all, awake)) >= count {
			return nil
		}
	}
	return fmt.Errorf("nobody sleeps in %s: %w", function, ctx.Err())
}

// A wait is one that rank 0 makes for rank 1, which will not end it. All ranks prepare it.
type wait struct {
	name, sleepsIn string
	survives       bool // the team outlives its context
	prepare        func(ctx context.Context, team *collective.Team) (func(context.Context) error, error)
}

func onCell(newArray func(context.Context, *collective.Team) (*collective.Array[int32], error)) func(context.Context, *collective.Team) (func(context.Context) error, error) {
	return func(ctx context.Context, team *collective.Team) (func(context.Context) error, error) {
		a, err := newArray(ctx, team)
		return func(ctx context.Context) error {
			return errorOf(collective.Atomic(a, 0).WaitUntil(ctx, func(v int32) bool { return v != 0 }))
		}, err
	}
}

var waits = []wait{
	{"Recv", "mail.(*Office).wait", false, func(_ context.Context, team *collective.Team) (func(context.Context) error, error) {
		return func(ctx context.Context) error { return errorOf(collective.Recv[int](ctx, team, nil, 1)) }, nil
	}},
	{"Send", "mail.(*Office).wait", false, func(_ context.Context, team *collective.Team) (func(context.Context) error, error) {
		return func(ctx context.Context) error { return collective.Send(ctx, team, make([]byte, 8<<20), 1) }, nil
	}},
	{"WaitUntil", ").WaitUntil", true, onCell(func(ctx context.Context, team *collective.Team) (*collective.Array[int32], error) {
		return collective.NewArray[int32](ctx, team, 2)
	})},
	{"WaitUntil, wrapped", ").WaitUntil", true, onCell(func(ctx context.Context, team *collective.Team) (*collective.Array[int32], error) {
		return collective.Wrap(ctx, team, make([]int32, 1))
	})},
	{"Lock", "rma.(*Lock).Acquire", true, func(ctx context.Context, team *collective.Team) (func(context.Context) error, error) {
		lock, err := collective.NewLock(ctx, team)
		if err == nil && team.Rank() == 1 {
			err = lock.Lock(ctx)
		}
		return lock.Lock, errors.Join(err, team.Barrier(ctx))
	}},
}

// eachWait has rank 1 do something once rank 0 sleeps, and verifies how the wait and the ranks have ended.
func eachWait(t *testing.T, meanwhile func(cancel func(), waitEnded <-chan struct{}, team *collective.Team), verify func(w wait, waited error, ends []error) error) {
	t.Helper()
	jobtest.Each(t, func(t *testing.T, transport jobtest.Transport) {
		for _, w := range waits {
			var waited error
			ended := make(chan struct{})
			waiting, cancel := context.WithCancel(t.Context())
			ends := jobtest.Errors(t, transport, 2, func(ctx context.Context, team *collective.Team) error {
				run, err := w.prepare(ctx, team)
				if err != nil {
					return err
				}
				if team.Rank() == 0 {
					defer context.AfterFunc(ctx, cancel)()
					defer close(ended)
					waited = run(waiting)
					return nil
				}
				err = awaitSleepers(ctx, 1, w.sleepsIn)
				meanwhile(cancel, ended, team)
				return err
			})
			cancel()
			if err := verify(w, waited, ends); err != nil {
				t.Errorf("%s: %v", w.name, err)
			}
		}
	})
}

// Rules: WAIT-1, MSG-4, LOCK-2.
func TestAWaiterEndsWithItsContext(t *testing.T) {
	eachWait(t, func(cancel func(), waitEnded <-chan struct{}, _ *collective.Team) {
		cancel()
		<-waitEnded
	}, func(w wait, waited error, ends []error) error {
		call, _, _ := strings.Cut(w.name, ",")
		cancelled := failure(waited, context.Canceled, nil, call)
		if w.survives {
			return errors.Join(cancelled, ends[0], ends[1])
		}
		return errors.Join(cancelled, failure(ends[1], collective.ErrAborted, []int{0}))
	})
}

// Rules: WAIT-1.
func TestAWaiterEndsWithItsPeersClose(t *testing.T) {
	eachWait(t, func(func(), <-chan struct{}, *collective.Team) {}, func(_ wait, waited error, ends []error) error {
		return errors.Join(failure(waited, collective.ErrMismatch, nil, "closing the team"), failure(ends[1], collective.ErrMismatch, nil))
	})
}

// Rules: WAIT-1, LOCK-3.
func TestAWaiterEndsWithItsPeersDeath(t *testing.T) {
	eachWait(t, func(_ func(), _ <-chan struct{}, team *collective.Team) { (*engine.Team)(team).Lose() }, func(_ wait, waited error, _ []error) error {
		return failure(waited, collective.ErrRankLost, []int{1})
	})
}

// Rules: WAIT-1.
func TestClosingTheJobEndsWaitsOnOtherTeams(t *testing.T) {
	for _, w := range waits {
		errs := jobtest.Errors(t, jobtest.InProcess, 2, func(ctx context.Context, all *collective.Team) error {
			team, err := all.Dup(ctx)
			if err != nil {
				return err
			}
			run, err := w.prepare(ctx, team)
			if err != nil || team.Rank() == 1 {
				return err
			}
			return run(ctx)
		})
		check(t, failure(errs[0], collective.ErrMismatch, nil, "closing the team"))
	}
}

// Rules: WAIT-1.
func TestRanksThatCloseEarlyEndNoWaitForAnother(t *testing.T) {
	jobtest.Each(t, func(t *testing.T, transport jobtest.Transport) {
		jobtest.Run(t, transport, 4, func(ctx context.Context, team *collective.Team) error {
			flags, err := collective.NewArray[uint64](ctx, team, 4)
			switch cell := collective.Atomic(flags, 0); team.Rank() {
			case 0:
				return errors.Join(err, yields(uint64(3))(cell.WaitUntil(ctx, func(v uint64) bool { return v != 0 })),
					errorOf(collective.Recv[int](ctx, team, nil, 3)))
			case 3:
				return errors.Join(err, awaitSleepers(ctx, 2, "closeAll"), awaitSleepers(ctx, 1, ").WaitUntil"),
					flags.PutSignal(ctx, nil, 0, cell, 3), collective.Send(ctx, team, []int{1}, 0))
			}
			return err
		})
	})
}
