package system

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/rankfold/rankfold/collective"
)

// muteNotices loses all that is said to all ranks, for as long as the result is set.
func (n *network) muteNotices() *atomic.Bool {
	muted := new(atomic.Bool)
	n.tap = func(_ int, subject string, data []byte) []byte {
		if muted.Load() && strings.HasSuffix(subject, ".all") {
			return nil
		}
		return data
	}
	return muted
}

// Rules: CALL-10.
func TestAFailedWrapGivesTheSliceBack(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		n := newNetwork(0)
		muted := n.muteNotices()
		must(t, errors.Join(n.run(t, 2, func(ctx context.Context, world *collective.Team) error {
			team, err := world.Dup(ctx)
			if err != nil {
				return err
			}
			mine := []int{1, 2}
			if world.Rank() == 0 {
				muted.Store(true)
				brief, cancel := context.WithCancel(ctx)
				time.AfterFunc(time.Millisecond, cancel)
				if _, err := collective.Wrap(brief, team, mine); !errors.Is(err, context.Canceled) {
					return fmt.Errorf("Wrap was not cancelled: %w", err)
				}
			} else {
				time.Sleep(time.Second)
				a, err := collective.Wrap(ctx, team, mine)
				if err != nil {
					return err
				}
				if err := a.Put(ctx, []int{7}, 0); err != nil {
					return err
				}
			}
			if err := world.Barrier(ctx); err != nil || mine[0] == 1 {
				return err
			}
			return fmt.Errorf("the slice has become %v", mine)
		})...))
	})
}

// Rules: FAIL-2.
func TestEveryRankLearnsWhoWasLate(t *testing.T) {
	for _, late := range []int{0, 3} {
		synctest.Test(t, func(t *testing.T) {
			const hasty = 1
			errs := newNetwork(0).run(t, 5, func(ctx context.Context, team *collective.Team) error {
				switch team.Rank() {
				case late:
					time.Sleep(time.Minute)
				case hasty:
					brief, cancel := context.WithTimeout(ctx, time.Second)
					defer cancel()
					ctx = brief
				}
				return team.Barrier(ctx)
			})
			for rank, err := range errs {
				blamed := hasty
				if rank == hasty {
					blamed = late
				}
				got, ok := errors.AsType[*collective.RankError](err)
				if !ok || !slices.Equal(got.Late, []int{late}) || !slices.Equal(got.Ranks, []int{blamed}) {
					t.Errorf("rank %d was late, and rank %d got %#v", late, rank, got)
				}
			}
		})
	}
}

// Rules: WIRE-7.
func TestADeadlineOnAllRanksNeverCostsAllPairs(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		const size, late = 48, 5
		n := newNetwork(0)
		n.delay, n.backlog = time.Millisecond, n.backlog+4*size
		var deliveries atomic.Int64
		n.tap = func(_ int, subject string, data []byte) []byte {
			if strings.HasSuffix(subject, ".all") || strings.Contains(subject, ".to.") {
				deliveries.Add(int64(len(n.subscriptions[subject])))
			}
			return data
		}
		must(t, errors.Join(n.run(t, size, func(ctx context.Context, world *collective.Team) error {
			team, err := world.Dup(ctx)
			deliveries.Store(0)
			if err != nil || world.Rank() == late {
				time.Sleep(2 * time.Second)
				return err
			}
			brief, cancel := context.WithDeadline(ctx, time.Now().Truncate(time.Second).Add(time.Second))
			defer cancel()
			err = team.Barrier(brief)
			if got, ok := errors.AsType[*collective.RankError](err); !ok || !slices.Equal(got.Late, []int{late}) {
				return fmt.Errorf("rank %d is not the late one in: %w", late, err)
			}
			return nil
		})...))
		if got := deliveries.Load(); got > 16*size {
			t.Errorf("%d messages were delivered among %d ranks", got, size)
		}
	})
}

// breakTeams has rank 0 abort so many teams, and returns them.
func breakTeams(ctx context.Context, world *collective.Team, count int, before func()) ([]*collective.Team, error) {
	teams := make([]*collective.Team, count)
	for i := range teams {
		var err error
		if teams[i], err = world.Dup(ctx); err != nil {
			return nil, err
		}
	}
	if world.Rank() == 0 {
		before()
		for _, team := range teams {
			team.Abort(errors.New("enough"))
		}
	}
	return teams, nil
}

// Rules: WIRE-7.
func TestManyBrokenTeamsLeaveNoLastingTraffic(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		n := newNetwork(0)
		n.backlog = 1000
		must(t, errors.Join(n.run(t, 2, func(ctx context.Context, world *collective.Team) error {
			if _, err := breakTeams(ctx, world, 300, func() {}); err != nil {
				return err
			}
			time.Sleep(time.Second)
			before := n.deliveries()
			time.Sleep(time.Second)
			if got := n.deliveries() - before; got > 50 {
				return fmt.Errorf("%d messages in a second", got)
			}
			return nil
		})...))
	})
}

// Rules: FAIL-1.
func TestNoticesThatWereLostAreFetched(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		n := newNetwork(0)
		n.loss = 0.1
		muted := n.muteNotices()
		must(t, errors.Join(n.run(t, 3, func(ctx context.Context, world *collective.Team) error {
			teams, err := breakTeams(ctx, world, 300, func() {
				muted.Store(true)
				time.AfterFunc(5*time.Second, func() { muted.Store(false) })
			})
			for _, team := range teams {
				select {
				case <-team.Done():
				case <-ctx.Done():
				}
			}
			return err
		})...))
	})
}
