package collective_test

import (
	"context"
	"errors"
	"sync"
	"testing"

	"github.com/rankfold/rankfold/collective"
	"github.com/rankfold/rankfold/internal/testing/jobtest"
)

var relaxed = []collective.Option{collective.InMySync(), collective.OutMySync()}

// Rules: PLAN-1, CALL-7, MEM-16.
func TestFetchSeesPutsAndARelaxedOneStores(t *testing.T) {
	runLitmus(t, 3, func(ctx context.Context, team *collective.Team, x, y *collective.Array[int64], round int64) error {
		me, got := team.Rank(), make([]int64, 1)
		plan, err := collective.NewPlan(ctx, x, []int{(me + 1) % 3})
		if err != nil {
			return err
		}
		err = errors.Join(put(ctx, x, (me+2)%3, round), plan.Fetch(ctx, got, x), sameBits(got, round))
		for step := range int64(3) {
			y.Local()[0] = round + step
			err = errors.Join(err, plan.Fetch(ctx, got, y, relaxed...), sameBits(got, round+step))
		}
		return errors.Join(err, plan.Free(ctx))
	})
}

// Rules: PLAN-2.
func TestARelaxedFetchWaitsOnlyForItsNeighbours(t *testing.T) {
	t.Parallel()
	jobtest.Each(t, func(t *testing.T, transport jobtest.Transport) {
		var pairDone sync.WaitGroup
		pairDone.Add(2)
		jobtest.Run(t, transport, 4, func(ctx context.Context, team *collective.Team) error {
			a, err := arrayOf(ctx, team, []int{10, 11, 12, 13})
			plan, planned := collective.NewPlan(ctx, a, []int{team.Rank() ^ 2})
			if team.Rank()%2 == 0 {
				defer pairDone.Done()
			} else {
				pairDone.Wait()
			}
			got := make([]int, 1)
			return errors.Join(err, planned, plan.Fetch(ctx, got, a, relaxed...), sameBits(got, 10+(team.Rank()^2)))
		})
	})
}

type planned struct {
	team         *collective.Team
	a, b         *collective.Array[int]
	plan, second *collective.Plan[int]
	dst          []int
}

// errorsOfPlans runs f on ranks that each fetch the next one's element.
func errorsOfPlans(t *testing.T, transport jobtest.Transport, ranks int, f func(context.Context, planned) error) []error {
	t.Helper()
	return jobtest.Errors(t, transport, ranks, func(ctx context.Context, team *collective.Team) error {
		p, index, errs := planned{team: team, dst: []int{7}}, []int{(team.Rank() + 1) % ranks}, make([]error, 4)
		p.a, errs[0] = collective.NewArray[int](ctx, team, ranks)
		p.b, errs[1] = collective.NewArray[int](ctx, team, ranks)
		p.plan, errs[2] = collective.NewPlan(ctx, p.a, index)
		p.second, errs[3] = collective.NewPlan(ctx, p.a, index)
		if err := errors.Join(errs...); err != nil {
			return err
		}
		return f(ctx, p)
	})
}

// Rules: PLAN-2, CALL-5.
func TestFetchesThatDifferAreAMismatch(t *testing.T) {
	t.Parallel()
	for name, odd := range map[string]func(context.Context, planned, []collective.Option) error{
		"plan": func(ctx context.Context, p planned, opts []collective.Option) error {
			return p.second.Fetch(ctx, p.dst, p.a, opts...)
		},
		"array": func(ctx context.Context, p planned, opts []collective.Option) error {
			return p.plan.Fetch(ctx, p.dst, p.b, opts...)
		},
		"options": func(ctx context.Context, p planned, opts []collective.Option) error {
			return p.plan.Fetch(ctx, p.dst, p.a, relaxed[len(opts):]...)
		},
		"call": func(ctx context.Context, p planned, _ []collective.Option) error { return p.team.Barrier(ctx) },
	} {
		for _, opts := range [][]collective.Option{nil, relaxed} {
			for _, transport := range []jobtest.Transport{jobtest.InProcess, jobtest.Transports()[len(jobtest.Transports())-2]} {
				for _, err := range errorsOfPlans(t, transport, 4, func(ctx context.Context, p planned) error {
					if p.team.Rank() == 1 {
						return odd(ctx, p, opts)
					}
					return p.plan.Fetch(ctx, p.dst, p.a, opts...)
				}) {
					check(t, failure(err, collective.ErrMismatch, nil, name))
				}
			}
		}
	}
}

// Ranks 0 and 3 do not meet in an exchange before each has heard from another.
//
// Rules: PLAN-2, CALL-12.
func TestARelaxedFetchEndsWhenItsNeighbourStrays(t *testing.T) {
	t.Parallel()
	for phrase, stray := range map[string]func(context.Context, planned) error{
		"Close on rank 3": func(context.Context, planned) error { return nil },
		"Fetch on rank 3": func(ctx context.Context, p planned) error { return p.plan.Fetch(ctx, nil, p.a) },
	} {
		errs := errorsOfPlans(t, jobtest.InProcess, 4, func(ctx context.Context, p planned) (err error) {
			index := map[int][]int{0: {3}}[p.team.Rank()]
			if p.plan, err = collective.NewPlan(ctx, p.a, index); err != nil {
				return err
			}
			if p.team.Rank() == 0 {
				return p.plan.Fetch(ctx, p.dst, p.a, relaxed...)
			}
			return stray(ctx, p)
		})
		check(t, failure(errs[0], collective.ErrMismatch, []int{0, 3}, phrase))
	}
}

// Rules: PLAN-3, CALL-6.
func TestMisusedPlans(t *testing.T) {
	newPlan := func(index []int, opts ...collective.Option) func(context.Context, planned) error {
		return func(ctx context.Context, p planned) error {
			return errorOf(collective.NewPlan(ctx, p.a, index, opts...))
		}
	}
	for phrase, misuse := range map[string]func(context.Context, planned) error{
		"index[1] is 3":        newPlan([]int{0, 3}),
		"index[0] is 1, which": newPlan([]int{1}, collective.Width(3)),
		"multiple of the":      newPlan(nil, collective.Width(2)),
		"width is 0":           newPlan(nil, collective.Width(0)),
		"no option of NewPlan": newPlan(nil, collective.InMySync()),
		"it must have 1":       func(ctx context.Context, p planned) error { return p.plan.Fetch(ctx, nil, p.a) },
		"for one of 3":         func(ctx context.Context, p planned) error { return p.plan.Fetch(ctx, p.dst, p.a.Slice(0, 2)) },
		"array is nil":         func(ctx context.Context, p planned) error { return p.plan.Fetch(ctx, p.dst, nil) },
		"plan is nil":          func(ctx context.Context, p planned) error { return new(collective.Plan[int]).Fetch(ctx, p.dst, p.a) },
		"Width":                func(ctx context.Context, p planned) error { return p.plan.Fetch(ctx, p.dst, p.a, collective.Width(1)) },
		"freed": func(ctx context.Context, p planned) error {
			return errors.Join(p.plan.Free(ctx), p.plan.Fetch(ctx, p.dst, p.a))
		},
		"not laid out": func(ctx context.Context, p planned) error {
			other, err := collective.NewArray[int](ctx, p.team, 3, collective.BlockSize(0))
			return errors.Join(err, p.plan.Fetch(ctx, p.dst, other))
		},
	} {
		errs := errorsOfPlans(t, jobtest.InProcess, 3, func(ctx context.Context, p planned) error {
			err := misuse(ctx, p)
			check(t, sameBits(p.dst, 7))
			return err
		})
		check(t, failure(errors.Join(errs...), collective.ErrInvalid, nil, phrase))
	}
}
