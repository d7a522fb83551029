package collective

import (
	"context"
	"errors"
	"fmt"
	"runtime/debug"
	"sync"

	"github.com/rankfold/rankfold/internal/control/env"
	"github.com/rankfold/rankfold/internal/fault"
)

var errNoFunction = fault.Invalid("the function is nil")

// Run joins the job as [Join] does, calls f, and closes the team. If f fails or panics, it
// aborts the team instead, so that no other rank waits, and passes the error or panic on.
func Run(ctx context.Context, f func(ctx context.Context, team *Team) error, opts ...JoinOption) error {
	if f == nil {
		return errNoFunction
	}
	team, err := Join(ctx, opts...)
	if err != nil {
		return err
	}
	return team.serve(ctx, f)
}

var errGoexit = errors.New("the rank's goroutine ended without returning")

func (t *Team) serve(ctx context.Context, f func(context.Context, *Team) error) (err error) {
	err = errGoexit
	defer func() {
		if value := recover(); value != nil {
			t.Abort(fmt.Errorf("panic: %v", value))
			panic(value)
		}
		if err != nil {
			t.Abort(err)
		}
	}()
	if err = f(ctx, t); err != nil {
		return err
	}
	return t.Close(ctx)
}

// RunLocal is [Run] for a job of goroutines, one for each rank, which needs no server. When
// all have ended it returns the first failure, rather than the [ErrAborted] that it caused
// on other ranks. A rank's panic becomes a panic of the caller.
func RunLocal(ctx context.Context, ranks int, f func(ctx context.Context, team *Team) error, opts ...JoinOption) error {
	j, err := configure(opts, false)
	switch {
	case err != nil:
		return err
	case f == nil:
		return errNoFunction
	case ranks < 1 || ranks > env.MaxRanks:
		return fault.Invalid("a job has 1 to %d ranks, not %d", env.MaxRanks, ranks)
	case j.Placed || j.Conn != nil:
		return fault.Invalid("RunLocal takes neither WithJob nor WithConn")
	}
	teams, err := j.StartLocal(ranks)
	if err != nil {
		return err
	}

	var running sync.WaitGroup
	var mu sync.Mutex
	var first error
	var panicked string
	for _, team := range teams {
		running.Go(func() {
			err := errGoexit
			defer func() {
				mu.Lock()
				defer mu.Unlock()
				if value := recover(); value != nil && panicked == "" {
					panicked = fmt.Sprintf("rank %d: %v\n\n%s", team.Rank(), value, debug.Stack())
				}
				if first == nil || err != nil && errors.Is(first, ErrAborted) && !errors.Is(err, ErrAborted) {
					first = err
				}
			}()
			err = (*Team)(team).serve(ctx, f)
		})
	}
	running.Wait()
	if panicked != "" {
		panic(panicked)
	}
	return first
}
