package random

import (
	"fmt"

	"github.com/rankfold/rankfold/collective"
	"github.com/rankfold/rankfold/internal/memory/view"
	"github.com/rankfold/rankfold/spec/reference"
)

// statistic is callOnArrays for a call that may take IgnoreNaN.
func statistic[T any](d *draft, v arrayView[T], ignoreNaN bool, run func(*caller, ...collective.Option) error) *step {
	return d.callOnArrays(fmt.Sprint(v, ", IgnoreNaN ", ignoreNaN), d.drawOptions(false), []*array{v.array}, func(c *caller, opts ...collective.Option) error {
		if ignoreNaN {
			opts = append(opts, collective.IgnoreNaN())
		}
		return run(c, opts...)
	})
}

func moments[T collective.Real](d *draft, v arrayView[T]) *step {
	ignoreNaN := d.oneIn(2)
	count, mean, variance, err := reference.Moments(nameOf[T](), view.Bytes(v.read()), ignoreNaN)
	if err != nil {
		panic(err)
	}
	return statistic(d, v, ignoreNaN, func(c *caller, opts ...collective.Option) error {
		got, err := collective.AllReduceMoments(c.ctx, v.on(c), opts...)
		return expectValue(err, got, collective.Moments{Count: count, Mean: mean, Variance: variance})
	})
}

func quantiles[T collective.Real](d *draft, v arrayView[T]) *step {
	ignoreNaN, qs := d.oneIn(2), [...]float64{0.5, float64(d.between(0, 1000)) / 1000, pick(d.dice, 0.0, 0.5, 1)}
	want, err := reference.Quantiles(nameOf[T](), view.Bytes(v.read()), qs[:], ignoreNaN)
	if err != nil {
		panic(err)
	}
	return statistic(d, v, ignoreNaN, func(c *caller, opts ...collective.Option) error {
		got, err := collective.Quantiles(c.ctx, v.on(c), qs[:], opts...)
		if err != nil {
			return err
		}
		return expectValue(nil, [len(qs)]float64(got), [len(qs)]float64(want))
	})
}
