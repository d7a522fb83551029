package system

import (
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"sync"
	"syscall"
	"testing"
	"time"

	"github.com/rankfold/rankfold/collective"
	"github.com/rankfold/rankfold/internal/testing/natstest"
)

func init() {
	programs["first-gets"] = firstGets
	programs["impatient"] = impatient
}

// inParallel runs f n times at once.
func inParallel(n int, f func(i int) error) error {
	errs := make([]error, n)
	var running sync.WaitGroup
	for i := range n {
		running.Go(func() { errs[i] = f(i) })
	}
	running.Wait()
	return errors.Join(errs...)
}

// firstGets has both ranks ask at once for the other's part of TEST_ARRAYS arrays.
func firstGets(ctx context.Context, team *collective.Team) (err error) {
	arrays := make([]*collective.Array[int], setting("TEST_ARRAYS"))
	for i := range arrays {
		if arrays[i], err = collective.NewArray[int](ctx, team, 2); err != nil {
			return err
		}
		arrays[i].Local()[0] = 2*i + team.Rank()
	}
	if err := team.Barrier(ctx); err != nil {
		return err
	}
	peer := 1 - team.Rank()
	err = inParallel(len(arrays), func(i int) error {
		var got [1]int
		if err := arrays[i].Get(ctx, got[:], peer); err != nil {
			return err
		}
		return same("array", i, float64(got[0]), float64(2*i+peer))
	})
	return errors.Join(err, team.Barrier(ctx))
}

func TestRanksMapHundredsOfEachOthersArraysAtOnce(t *testing.T) {
	needLinux(t)
	plan{program: "first-gets", size: 2, nats: natstest.Start(t).Address(), env: []string{"TEST_ARRAYS=600"}}.startAll(t).finish()
}

// impatient waits until rank 1 is stopped. Then rank 0 starts a barrier on each of many new
// teams. Half have a deadline, and the others must outlast the pause.
func impatient(ctx context.Context, team *collective.Team) (err error) {
	teams := make([]*collective.Team, 400)
	for i := range teams {
		if teams[i], err = team.Dup(ctx); err != nil {
			return err
		}
	}
	hasty, patient := teams[:len(teams)/2], teams[len(teams)/2:]
	say("ready", report{})
	_, _ = io.Copy(io.Discard, os.Stdin) // any end will do

	outlasted := make(chan error)
	go func() { outlasted <- inParallel(len(patient), func(i int) error { return patient[i].Barrier(ctx) }) }()
	if team.Rank() == 0 {
		brief, cancel := context.WithTimeout(ctx, 200*time.Millisecond)
		defer cancel()
		err = inParallel(len(hasty), func(i int) error {
			if err := hasty[i].Barrier(brief); !errors.Is(err, context.DeadlineExceeded) {
				return fmt.Errorf("barrier %d returned %q", i, reportOf(err).Error)
			}
			return nil
		})
		say("timed out", reportOf(err))
	}
	return errors.Join(err, <-outlasted)
}

func TestAStoppedRankHoldsNoCallPastItsDeadline(t *testing.T) {
	needLinux(t)
	t.Parallel()
	ranks := plan{program: "impatient", size: 2, nats: natstest.Start(t).Address()}.startAll(t)
	ranks.await("ready")
	ranks[1].signal(syscall.SIGSTOP)
	must(t, ranks[0].stdin.Close())
	ranks[0].await("timed out")
	ranks[1].signal(syscall.SIGCONT)
	ranks.finish()
}
