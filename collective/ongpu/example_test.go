package ongpu_test

import (
	"context"
	"fmt"
	"log"

	"github.com/rankfold/rankfold/collective"
	"github.com/rankfold/rankfold/collective/ongpu"
)

// One program runs on a GPU where there is one, and gives the same bits where there is none.
func Example() {
	err := collective.RunLocal(context.Background(), 2, func(ctx context.Context, team *collective.Team) error {
		dev, err := ongpu.Device(team) // nil stands for the CPU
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
	})
	if err != nil {
		log.Fatal(err)
	}
	// Output: 14.392726722865726
}
