// Kmeans clusters points by Lloyd's algorithm. Each new centre is the mean of the points nearest to
// the old one. A last bit of difference there can send a point to another cluster, so most parallel
// versions end differently on each rank count. This one does not:
//
//	go run ./examples/kmeans -n 4
package main

import (
	"context"
	"fmt"
	"log"
	"math"

	"github.com/rankfold/rankfold/collective"
	"github.com/rankfold/rankfold/datagen"
	"github.com/rankfold/rankfold/launch"
)

const points, dimensions, clusters, rounds = 20_000, 3, 5, 25

func main() {
	launch.Main()
	if err := collective.Run(context.Background(), kmeans); err != nil {
		log.Fatal(err)
	}
}

func kmeans(ctx context.Context, team *collective.Team) error {
	coordinate := datagen.Uniform[float64](1)
	first, end := collective.Share(points, team.Rank(), team.Size())
	mine, labels := make([]float64, (end-first)*dimensions), make([]int32, end-first)
	for i := range mine {
		mine[i] = coordinate(first*dimensions + i)
	}
	shared, err := collective.Generate(ctx, team, clusters*dimensions, coordinate) // the first few points
	if err != nil {
		return err
	}

	centres := make([]float64, shared.Len())
	for range rounds {
		if err := shared.Get(ctx, centres, 0); err != nil {
			return err
		}
		for i := range labels {
			labels[i] = nearest(centres, mine[i*dimensions:][:dimensions])
		}
		if err := collective.ReduceByIndex(ctx, shared, labels, mine, collective.Mean, collective.Width(dimensions)); err != nil {
			return err
		}
	}

	if team.Rank() == 0 {
		err = shared.Get(ctx, centres, 0)
		fmt.Println(centres)
	}
	return err
}

func nearest(centres, point []float64) (label int32) {
	least := math.Inf(1)
	for c := range clusters {
		squares := 0.0
		for d, x := range point {
			gap := x - centres[c*dimensions+d]
			squares += float64(gap * gap) // the conversion forbids a fused multiply-add
		}
		if squares < least {
			least, label = squares, int32(c)
		}
	}
	return label
}
