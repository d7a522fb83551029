package collective_test

import (
	"context"
	"fmt"
	"log"
	"math"

	"github.com/rankfold/rankfold/collective"
)

func ExampleAllReduceMoments() {
	readings := []float64{1e9 + 4, 1e9 + 7, math.NaN(), 1e9 + 13, 1e9 + 16}
	err := collective.RunLocal(context.Background(), 3, func(ctx context.Context, team *collective.Team) error {
		a, err := collective.Generate(ctx, team, len(readings), func(i int) float64 { return readings[i] })
		if err != nil {
			return err
		}
		m, err := collective.AllReduceMoments(ctx, a, collective.IgnoreNaN())
		if team.Rank() == 0 {
			fmt.Printf("%d values, mean %.1f, variance %v\n", m.Count, m.Mean, m.Variance)
		}
		return err
	})
	if err != nil {
		log.Fatal(err)
	}
	// Output: 4 values, mean 1000000010.0, variance 30
}

func ExampleQuantiles() {
	err := collective.RunLocal(context.Background(), 3, func(ctx context.Context, team *collective.Team) error {
		squares, err := collective.Generate(ctx, team, 10, func(i int) int { return i * i })
		if err != nil {
			return err
		}
		quartiles, err := collective.Quantiles(ctx, squares, []float64{0.25, 0.5, 0.75})
		if team.Rank() == 0 {
			fmt.Println(quartiles)
		}
		return err
	})
	if err != nil {
		log.Fatal(err)
	}
	// Output: [5.25 20.5 45.75]
}
