package collective

import (
	"context"

	"github.com/rankfold/rankfold/internal/engine"
	"github.com/rankfold/rankfold/internal/engine/signature"
)

// Moments describe some values.
type Moments struct {
	Count    int
	Mean     float64
	Variance float64 // of a sample: it divides by Count - 1. Its square root is the standard deviation
}

// AllReduceMoments gives every rank the count, mean and variance of a shared array. It reads a twice and
// copies nothing. Elements are first rounded to float64, and the variance comes from their deviations
// from the mean, so a large offset costs no digits.
//
// Any NaN, or no value, makes the mean and the variance NaN; see [IgnoreNaN]. One value has a NaN variance.
func AllReduceMoments[T Real](ctx context.Context, a *Array[T], opts ...Option) (Moments, error) {
	m, err := engine.AllReduceMoments(ctx, a.engine(), engine.Merge(opts))
	return Moments(m), err
}

// Quantiles gives every rank a quantile of a shared array for each of qs, which are from 0 to 1, in any
// order, and the same on all ranks. 0.5 gives the median. It leaves a as it is, and one call with many qs
// costs far less than a call for each.
//
// The quantile q lies at the place q·(n - 1) among the n values in the order of [Sort]. The values on both
// sides of that place are found exactly, rounded to float64, and interpolated linearly, as is NumPy's
// default. Any NaN, or no value, makes every result NaN; see [IgnoreNaN].
func Quantiles[T Real](ctx context.Context, a *Array[T], qs []float64, opts ...Option) ([]float64, error) {
	return engine.Quantiles(ctx, a.engine(), qs, engine.Merge(opts))
}

// IgnoreNaN makes [AllReduceMoments] and [Quantiles] leave NaNs out. The other calls have operators for
// that, such as [SumIgnoreNaN].
func IgnoreNaN() Option { return option(signature.IgnoreNaN) }
