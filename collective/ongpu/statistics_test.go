package ongpu_test

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"testing"

	"github.com/rankfold/rankfold/collective"
	"github.com/rankfold/rankfold/collective/ongpu"
	"github.com/rankfold/rankfold/datagen"
	"github.com/rankfold/rankfold/internal/memory/view"
	"github.com/rankfold/rankfold/internal/testing/gputest"
	"github.com/rankfold/rankfold/internal/testing/jobtest"
	"github.com/rankfold/rankfold/launch"
	"github.com/rankfold/rankfold/spec/reference"
)

// The array is long enough that blocks of threads take more than one tile of a histogram.
func TestStatisticsOfALongArray(t *testing.T) {
	dev := gputest.Open(t)
	value, qs := datagen.Uniform[float32](1), []float64{0.5, 0.01, 1}
	values := make([]float32, 7_000_003)
	for i := range values {
		values[i] = value(i)
	}
	jobtest.Processes(t, launch.Config{Ranks: 2}, func(ctx context.Context, team *collective.Team) error {
		a, err := ongpu.Generate(ctx, team, dev, len(values), value)
		if err != nil {
			return err
		}
		moments, errMoments := collective.AllReduceMoments(ctx, a)
		median, errMedian := collective.Quantiles(ctx, a, qs[:1])
		quantiles, err := collective.Quantiles(ctx, a, qs)
		if err = errors.Join(errMoments, errMedian, err); err != nil || team.Rank() != 0 {
			return err
		}

		count, mean, variance, errMoments := reference.Moments("float32", view.Bytes(values), false)
		wanted, err := reference.Quantiles("float32", view.Bytes(values), qs, false)
		if err = errors.Join(errMoments, err); err != nil {
			return err
		}
		got := append([]float64{float64(moments.Count), moments.Mean, moments.Variance, median[0]}, quantiles...)
		want := append([]float64{float64(count), mean, variance, wanted[0]}, wanted...)
		if !bytes.Equal(view.Bytes(got), view.Bytes(want)) {
			return fmt.Errorf("got %x, want %x", got, want)
		}
		return nil
	})
}
