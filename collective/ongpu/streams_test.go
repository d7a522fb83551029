package ongpu_test

import (
	"context"
	"errors"
	"slices"
	"testing"

	"github.com/rankfold/rankfold/collective"
	"github.com/rankfold/rankfold/collective/ongpu"
	"github.com/rankfold/rankfold/gpu"
	"github.com/rankfold/rankfold/internal/testing/gputest"
	"github.com/rankfold/rankfold/internal/testing/jobtest"
	"github.com/rankfold/rankfold/launch"
)

func TestStreamsOfHalvesMeetThoseOnTheHost(t *testing.T) {
	const width, each = 10_000, 3
	dev := gputest.Open(t)
	jobtest.Processes(t, launch.Config{Ranks: 2}, func(ctx context.Context, team *collective.Team) error {
		first, want := team.Rank()*each, slices.Repeat([]float32{2.5}, width)
		halves, row := upload(t, dev, make([]collective.BFloat16, width)...), upload(t, dev, make([]float32, width)...)
		a, err := ongpu.NewAccumulator[float32](team, dev, width, first, collective.Mean)
		for round := range 2 {
			if round == 1 && team.Rank() == 1 {
				onHost, errNew := collective.NewAccumulator[float32](team, width, first, collective.Mean)
				got := make([]float32, width)
				err = errors.Join(err, errNew, onHost.Add(slices.Repeat([]float32{4}, each*width)), onHost.AllReduce(ctx, got))
				if !slices.Equal(got, want) {
					err = errors.Join(err, errors.New("the host has another mean"))
				}
				break
			}
			for i := first; i < first+each; i++ {
				doubles := upload(t, dev, slices.Repeat([]float64{float64(i) * (1 + 0x1p-20)}, width)...)
				err = errors.Join(err, ongpu.Convert(halves, doubles), ongpu.Convert(row, halves), a.Add(row))
			}
			err = errors.Join(err, holds("the mean", a.AllReduce(ctx, row), row, want...))
		}
		err = errors.Join(err, a.Free())
		for _, refused := range []error{a.Add(row), ongpu.Convert(row, halves.Slice(0, 1)), ongpu.Convert(row.Slice(0, 2), row.Slice(1, 3))} {
			if !errors.Is(refused, collective.ErrInvalid) {
				t.Errorf("got %v, want ErrInvalid", refused)
			}
		}
		return err
	})
}

func TestStreamsWithoutAGPU(t *testing.T) {
	if err := ongpu.Convert(gpu.Buffer[float32]{}, gpu.Buffer[float64]{}); err != nil {
		t.Error(err)
	}
	jobtest.Run(t, jobtest.InProcess, 1, func(_ context.Context, team *collective.Team) error {
		a, err := ongpu.NewAccumulator[float32](team, nil, 1, 0, collective.Sum)
		if !errors.Is(err, collective.ErrInvalid) {
			t.Errorf("a nil device gives %v", err)
		}
		return a.Free()
	})
}
