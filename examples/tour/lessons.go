package main

import (
	"context"
	"errors"
	"fmt"
	"math"

	"github.com/rankfold/rankfold/collective"
	"github.com/rankfold/rankfold/collective/ongpu"
)

func layouts(ctx context.Context, team *collective.Team) error {
	for _, block := range []int{1, 1000, 0} {
		terms, err := collective.Generate(ctx, team, 1_000_000, func(i int) float64 { return 1 / float64(i+1) }, collective.BlockSize(block))
		if err != nil {
			return err
		}
		sum, err := collective.AllReduce(ctx, terms, collective.Sum)
		if err != nil {
			return err
		}
		if team.Rank() == 0 {
			fmt.Println(sum, "with block size", block)
		}
	}
	return nil
}

func prefixes(ctx context.Context, team *collective.Team) error {
	a, err := collective.Generate(ctx, team, 8, func(i int) int { return i + 1 })
	if err != nil {
		return err
	}
	if err := collective.PrefixReduce(ctx, a, a, collective.Sum); err != nil {
		return err
	}
	if team.Rank() == 0 {
		sums := make([]int, a.Len())
		if err := a.Get(ctx, sums, 0); err != nil {
			return err
		}
		fmt.Println(sums)
	}
	return nil
}

func missing(ctx context.Context, team *collective.Team) error {
	values := []float64{12.5, math.NaN(), 19.25, 7}
	a, err := collective.Generate(ctx, team, len(values), func(i int) float64 { return values[i] })
	if err != nil {
		return err
	}
	for _, op := range []collective.Op{collective.Max, collective.MaxIgnoreNaN} {
		value, at, err := collective.AllReduceLoc(ctx, a, op)
		if err != nil {
			return err
		}
		if team.Rank() == 0 {
			fmt.Println(op, "is", value, "at", at)
		}
	}
	return nil
}

func failure(ctx context.Context, team *collective.Team) error {
	op := collective.Sum
	if team.Rank() == 2 {
		op = collective.Max // the mistake
	}
	_, err := collective.AllReduceValue(ctx, team, 1.0, op)
	if fault, ok := errors.AsType[*collective.RankError](err); ok && team.Rank() == 0 {
		fmt.Println("mismatch:", errors.Is(err, collective.ErrMismatch), "ranks:", fault.Ranks)
	}
	return err
}

func onGPU(ctx context.Context, team *collective.Team) error {
	dev, err := ongpu.Device(team) // nil without a GPU, which stands for the CPU
	if err != nil {
		return err
	}
	terms, err := ongpu.Generate(ctx, team, dev, 1_000_000, func(i int) float64 { return 1 / float64(i+1) })
	if err != nil {
		return err
	}
	sum, err := collective.AllReduce(ctx, terms, collective.Sum)
	if err == nil && team.Rank() == 0 {
		fmt.Println(sum)
	}
	return err
}
