package collective_test

import (
	"context"
	"errors"
	"slices"
	"testing"

	"golang.org/x/sync/errgroup"

	"github.com/rankfold/rankfold/collective"
	"github.com/rankfold/rankfold/internal/testing/jobtest"
)

// members returns the ranks of world that make up team, in its order.
func members(ctx context.Context, team, world *collective.Team) ([]int, error) {
	ranks, _, err := collective.AllGatherV(ctx, team, nil, []int{world.Rank()})
	return ranks, err
}

func TestSplit(t *testing.T) {
	everywhere(t, 7, func(ctx context.Context, world *collective.Team) error {
		rank := world.Rank()
		team, err := world.Split(ctx, []int{5, 0, 5, -1, 0, 5, 0}[rank], []int{2, 0, 1, 0, 0, 1, -4}[rank])
		if err != nil || rank == 3 {
			return errors.Join(err, yields(true)(team == nil, nil), team.Close(ctx))
		}
		want := []int{2, 5, 0}
		if !slices.Contains(want, rank) {
			want = []int{6, 1, 4}
		}
		got, err := members(ctx, team, world)
		if err = errors.Join(err, sameBits(got, want...), yields(slices.Index(want, rank))(team.Rank(), nil)); err != nil {
			return err
		}
		if team.Rank() == 0 { // errors count ranks as the team does
			team.Abort(errors.New("enough"))
		}
		return failure(team.Barrier(ctx), collective.ErrAborted, []int{0})
	})
}

func TestSplitByHost(t *testing.T) {
	jobtest.Each(t, func(t *testing.T, transport jobtest.Transport) {
		jobtest.Run(t, transport, 5, func(ctx context.Context, world *collective.Team) error {
			host, err := world.SplitByHost(ctx)
			if err != nil {
				return err
			}
			want := []int{0, 1, 2, 3, 4}
			if transport == jobtest.MixedHosts {
				want = [][]int{{0, 1, 4}, {2, 3}}[world.Rank()/2%2]
			}
			got, err := members(ctx, host, world)
			return errors.Join(err, sameBits(got, want...), yields(host.Rank())(world.HostRank(), nil), host.Close(ctx))
		})
	})
}

// Rules: CALL-1.
func TestABlockedTeamStallsNoOther(t *testing.T) {
	everywhere(t, 3, func(ctx context.Context, world *collective.Team) error {
		sums := func(team *collective.Team) error {
			for _, n := range []int{1, 25_000, 400_000, 1} {
				data := slices.Repeat([]int32{1}, n)
				if err := collective.AllReduceEach(ctx, team, data, data, collective.Sum); err != nil {
					return err
				}
				if err := sameBits(data, slices.Repeat([]int32{3}, n)...); err != nil {
					return err
				}
			}
			return team.Close(ctx)
		}
		var teams [4]*collective.Team
		for i := range teams {
			var err error
			if teams[i], err = world.Dup(ctx); err != nil {
				return err
			}
		}
		// Rank 2 comes to the first team only when the others are done.
		var blocked, others errgroup.Group
		if world.Rank() != 2 {
			blocked.Go(func() error { return sums(teams[0]) })
		}
		for _, team := range teams[1:] {
			others.Go(func() error { return sums(team) })
		}
		err := others.Wait()
		if world.Rank() == 2 {
			blocked.Go(func() error { return sums(teams[0]) })
		}
		return errors.Join(err, blocked.Wait())
	})
}

func TestAllAndAny(t *testing.T) {
	jobtest.Run(t, jobtest.InProcess, 3, func(ctx context.Context, team *collective.Team) error {
		one := team.Rank() == 1
		return errors.Join(
			yields(true)(collective.All(ctx, team, true)), yields(false)(collective.All(ctx, team, !one)),
			yields(true)(collective.Any(ctx, team, one)), yields(false)(collective.Any(ctx, team, false)))
	})
}

func TestCloseEndsDerivedTeamsAndArrays(t *testing.T) {
	everywhere(t, 2, func(ctx context.Context, world *collective.Team) error {
		dup, err := world.Dup(ctx)
		if err != nil {
			return err
		}
		a, err := arrayOf(ctx, dup, []int{1, 2, 3, 4})
		if err != nil {
			return err
		}
		kept := a.Local()
		if err := world.Close(ctx); err != nil {
			return err
		}
		<-dup.Done()
		kept[1]++ // must not crash
		return errors.Join(
			failure(world.Barrier(ctx), collective.ErrClosed, nil), failure(dup.Err(), collective.ErrClosed, nil),
			failure(a.Get(ctx, kept, 0), collective.ErrClosed, nil), sameBits(a.Local()), world.Close(ctx), dup.Close(ctx))
	})
}

func TestWithNoJobThereIsOneRank(t *testing.T) {
	check(t, collective.Run(t.Context(), func(ctx context.Context, team *collective.Team) error {
		return errors.Join(yields(1)(team.Size(), nil), yields(7)(collective.AllReduceValue(ctx, team, 7, collective.Sum)))
	}))
}
