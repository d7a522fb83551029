package system

import (
	"context"
	"errors"
	"math/rand/v2"
	"slices"
	"testing"
	"testing/synctest"
	"time"

	"github.com/rankfold/rankfold/collective"
	"github.com/rankfold/rankfold/internal/control/env"
)

// What rank 0 has for rank 1 is more than rank 1 keeps for lanes that it has not opened.
//
// Rules: FAIL-2, WIRE-10.
func TestARankLateToHundredsOfTeamsMayTakeThemInAnyOrder(t *testing.T) {
	const teams, elements = 300, 2100 // more than a message, so that each takes a frame's buffer
	forwards := make([]int, teams)
	for i := range forwards {
		forwards[i] = i
	}
	backwards := slices.Clone(forwards)
	slices.Reverse(backwards)
	for name, order := range map[string][]int{"forwards": forwards, "backwards": backwards, "shuffled": rand.New(rand.NewPCG(1, 1)).Perm(teams)} {
		t.Run(name, func(t *testing.T) {
			synctest.Test(t, func(t *testing.T) {
				n := newNetwork(0)
				n.backlog = 1024
				if name == "shuffled" {
					n.weather = weather{loss: 0.01, duplication: 0.01, delay: time.Millisecond}
				}
				must(t, errors.Join(n.run(t, 2, func(ctx context.Context, team *collective.Team) error {
					return lateToMany(ctx, team, order, elements)
				})...))
			})
		})
	}
}

// lateToMany has rank 0 begin a call on each of many teams. Long after, each rank makes its first
// one-sided request, and rank 1 takes the teams one at a time.
func lateToMany(ctx context.Context, team *collective.Team, order []int, elements int) error {
	counters, err := collective.NewArray[int](ctx, team, 2)
	if err != nil {
		return err
	}
	teams := make([]*collective.Team, len(order))
	for i := range teams {
		if teams[i], err = team.Dup(ctx); err != nil {
			return err
		}
	}
	ask := func() error {
		time.Sleep(2 * env.DefaultSilence)
		_, err := collective.Atomic(counters, 1-team.Rank()).FetchAdd(ctx, 1)
		return err
	}
	if team.Rank() == 0 {
		return errors.Join(together(len(teams)+1, func(i int) error {
			if i == len(teams) {
				return ask()
			}
			time.Sleep(time.Duration(i) * time.Millisecond)
			return sumEach(ctx, teams[i], i, elements)
		})...)
	}
	if err := ask(); err != nil {
		return err
	}
	for _, i := range order {
		if err := sumEach(ctx, teams[i], i, elements); err != nil {
			return err
		}
	}
	return nil
}
