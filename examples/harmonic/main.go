// Harmonic sums 1/1 + 1/2 + ... + 1/1,000,000 over the ranks of a job. It prints the same
// bits on any number of them:
//
//	go run ./examples/harmonic -n 4
package main

import (
	"context"
	"fmt"
	"log"

	"github.com/rankfold/rankfold/collective"
	"github.com/rankfold/rankfold/launch"
)

func main() {
	launch.Main()
	if err := collective.Run(context.Background(), harmonic); err != nil {
		log.Fatal(err)
	}
}

func harmonic(ctx context.Context, team *collective.Team) error {
	terms, err := collective.Generate(ctx, team, 1_000_000, func(i int) float64 { return 1 / float64(i+1) })
	if err != nil {
		return err
	}
	sum, err := collective.AllReduce(ctx, terms, collective.Sum)
	if err == nil && team.Rank() == 0 {
		fmt.Println(sum)
	}
	return err
}
