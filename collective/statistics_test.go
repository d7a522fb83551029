package collective_test

import (
	"context"
	"errors"
	"math"
	"testing"

	"github.com/rankfold/rankfold/collective"
	"github.com/rankfold/rankfold/internal/testing/jobtest"
)

// Rules: STAT-3, QUANT-4.
func TestStatisticsRefuseBadArguments(t *testing.T) {
	quantiles := func(qs []float64, opts ...collective.Option) func(context.Context, ints, ints) error {
		return func(ctx context.Context, a, _ ints) error { return errorOf(collective.Quantiles(ctx, a, qs, opts...)) }
	}
	ignore := collective.IgnoreNaN()
	for phrase, call := range map[string]func(ctx context.Context, a, b ints) error{
		"qs[1] is 50":                     quantiles([]float64{1, 50}),
		"qs[0] is -0.1":                   quantiles([]float64{-0.1}),
		"qs[0] is NaN":                    quantiles([]float64{math.NaN()}),
		"unknown level":                   quantiles(nil, collective.Require(9)),
		"Width is no option of Quantiles": quantiles(nil, collective.Width(1)),
		"Exclusive is no option of AllReduceMoments": func(ctx context.Context, a, _ ints) error {
			return errorOf(collective.AllReduceMoments(ctx, a, collective.Exclusive()))
		},
		"IgnoreNaN is no option of AllReduce": func(ctx context.Context, a, _ ints) error {
			return errorOf(collective.AllReduce(ctx, a, sum, ignore))
		},
		"IgnoreNaN is no option of AllReduceValue": func(ctx context.Context, a, _ ints) error {
			return errorOf(collective.AllReduceValue(ctx, a.Team(), 1, sum, ignore))
		},
		"IgnoreNaN is no option of Copy": func(ctx context.Context, a, b ints) error { return collective.Copy(ctx, a, b, ignore) },
		"IgnoreNaN is no option of Sort": func(ctx context.Context, a, _ ints) error { return collective.Sort(ctx, a, ignore) },
		"IgnoreNaN is no option of CountByIndex": func(ctx context.Context, a, _ ints) error {
			return collective.CountByIndex(ctx, a, []int{0}, ignore)
		},
	} {
		t.Run(phrase, func(t *testing.T) { failsUnchanged(t, 1, collective.ErrInvalid, phrase, call) })
	}
	check(t, failure(errorOf(collective.AllReduceMoments(t.Context(), ints(nil))), collective.ErrInvalid, nil, "nil"))
	check(t, failure(errorOf(collective.Quantiles(t.Context(), ints(nil), nil)), collective.ErrInvalid, nil, "nil"))
}

// Rules: QUANT-4.
func TestRanksMustAgreeOnQuantiles(t *testing.T) {
	usual := []float64{0.25, 0.5}
	for _, odd := range []struct {
		qs     []float64
		opts   []collective.Option
		phrase string
	}{
		{[]float64{0.25}, nil, "list of quantiles"},
		{[]float64{0.5, 0.25}, nil, "list of quantiles"},
		{[]float64{0.25, math.Nextafter(0.5, 1)}, nil, "list of quantiles"},
		{usual, []collective.Option{collective.IgnoreNaN()}, "IgnoreNaN on rank 1"},
	} {
		for _, err := range jobtest.Errors(t, jobtest.InProcess, 3, func(ctx context.Context, team *collective.Team) error {
			a, err := arrayOf(ctx, team, []int{1, 2, 3, 4})
			if team.Rank() == 1 {
				return errors.Join(err, errorOf(collective.Quantiles(ctx, a, odd.qs, odd.opts...)))
			}
			return errors.Join(err, errorOf(collective.Quantiles(ctx, a, usual)))
		}) {
			check(t, failure(err, collective.ErrMismatch, []int{1}, odd.phrase))
		}
	}
}

// Rules: STAT-3.
func TestStatisticsWaitForPutsDespiteInMySync(t *testing.T) {
	everywhere(t, 2, func(ctx context.Context, team *collective.Team) error {
		a, err := collective.NewArray[int](ctx, team, 2)
		if err != nil {
			return err
		}
		errPut := a.Put(ctx, []int{2 + 2*team.Rank()}, 1-team.Rank())
		want := collective.Moments{Count: 2, Mean: 3, Variance: 2}
		return errors.Join(errPut, yields(want)(collective.AllReduceMoments(ctx, a, collective.InMySync())))
	})
}
