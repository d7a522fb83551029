package collectivetest_test

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"sync"
	"testing"

	"github.com/rankfold/rankfold/collective"
	"github.com/rankfold/rankfold/collective/collectivetest"
)

func ExampleLose() {
	_ = collective.RunLocal(context.Background(), 3, func(ctx context.Context, team *collective.Team) error {
		if team.Rank() == 2 {
			collectivetest.Lose(team)
		}
		err := team.Barrier(ctx)
		if team.Rank() == 0 {
			fmt.Println(err)
		}
		return err
	})
	// Output: rank lost: rank 2 ended without leaving the job
}

func isLossOf(rank int, err error) bool {
	blamed, ok := errors.AsType[*collective.RankError](err)
	return ok && slices.Equal(blamed.Ranks, []int{rank}) && errors.Is(err, collective.ErrRankLost) && !errors.Is(err, collective.ErrAborted)
}

func TestAllRanksNameTheLostOneWhateverItDoesNext(t *testing.T) {
	for _, size := range []int{1, 2, 5} {
		for victim := range size {
			for _, lastWord := range []error{nil, errors.New("too late")} {
				_ = collective.RunLocal(t.Context(), size, func(ctx context.Context, team *collective.Team) error {
					if team.Rank() == victim {
						collectivetest.Lose(team)
						if !isLossOf(victim, team.Err()) {
							t.Errorf("the lost rank %d of %d has %v", victim, size, team.Err())
						}
						return lastWord
					}
					err := team.Barrier(ctx)
					if !isLossOf(victim, err) {
						t.Errorf("rank %d of %d lost rank %d, and got %v", team.Rank(), size, victim, err)
					}
					return err
				})
			}
		}
	}
}

func TestARankIsLostDuringItsCalls(t *testing.T) {
	var losing sync.WaitGroup
	defer losing.Wait()
	err := collective.RunLocal(t.Context(), 3, func(ctx context.Context, team *collective.Team) (err error) {
		for call := 0; err == nil; call++ {
			if call == 100 && team.Rank() == 1 {
				losing.Go(func() { collectivetest.Lose(team) })
			}
			err = team.Barrier(ctx)
		}
		return err
	})
	if !isLossOf(1, err) {
		t.Errorf("got %v", err)
	}
}

func TestTeamsWithoutTheLostRankGoOn(t *testing.T) {
	var split sync.WaitGroup
	split.Add(4)
	err := collective.RunLocal(t.Context(), 4, func(ctx context.Context, team *collective.Team) error {
		half, err := team.Split(ctx, team.Rank()/2, 0)
		split.Done()
		if err != nil {
			return err
		}
		split.Wait()
		if team.Rank() == 3 {
			collectivetest.Lose(half)
		}
		<-team.Done()
		err = half.Close(ctx)
		if team.Rank() < 2 && err != nil || team.Rank() >= 2 && !isLossOf(1, err) {
			t.Errorf("rank %d closed its half with %v", team.Rank(), err)
		}
		return nil
	})
	if !isLossOf(3, err) {
		t.Errorf("got %v", err)
	}
}

func TestARankThatHasLeftIsNotLost(t *testing.T) {
	collectivetest.Lose(nil)
	team, err := collective.Join(t.Context(), collective.WithJob("alone", 0, 1))
	if err != nil {
		t.Fatal(err)
	}
	if err := team.Close(t.Context()); err != nil {
		t.Fatal(err)
	}
	collectivetest.Lose(team)
	if !errors.Is(team.Err(), collective.ErrClosed) {
		t.Errorf("got %v", team.Err())
	}
}
