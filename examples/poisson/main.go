// Poisson solves -∇²u = 1 on the unit square, with u = 0 on its edge, by conjugate gradients.
// Each iteration is steered by two dot products. Their bits do not depend on the rank count,
// so neither do the number of iterations and the solution:
//
//	go run ./examples/poisson -n 4
package main

import (
	"context"
	"fmt"
	"log"
	"math"

	"github.com/rankfold/rankfold/collective"
	"github.com/rankfold/rankfold/launch"
)

const (
	side    = 99 // unknowns in each row and column of the grid
	spacing = 1.0 / (side + 1)
)

// A vector has one element for each unknown, row after row.
type vector = *collective.Array[float64]

func main() {
	launch.Main()
	if err := collective.Run(context.Background(), poisson); err != nil {
		log.Fatal(err)
	}
}

func poisson(ctx context.Context, team *collective.Team) error {
	b, err := collective.Generate(ctx, team, side*side, func(int) float64 { return spacing * spacing })
	if err != nil {
		return err
	}
	u, iterations, err := solve(ctx, laplacian, b)
	if err != nil {
		return err
	}

	peak, at, err := collective.AllReduceLoc(ctx, u, collective.Max)
	if err != nil {
		return err
	}
	squares, err := collective.Dot(ctx, u, u)
	if err == nil && team.Rank() == 0 {
		fmt.Printf("%d iterations\n", iterations)
		fmt.Printf("peak %v in row %d, column %d\n", peak, at/side, at%side)
		fmt.Printf("norm %v\n", spacing*math.Sqrt(squares))
	}
	return err
}

// laplacian sets dst to src times the five-point matrix: 4 on the diagonal, and -1 for each neighbour.
func laplacian(ctx context.Context, dst, src vector) error {
	// The other ranks must have written their parts of src before this one reads them.
	if err := src.Team().Barrier(ctx); err != nil {
		return err
	}
	for run := range src.Runs() {
		// The run's elements and a row on either side, which is zero beyond the grid.
		first, end := run.Global-side, run.Global+run.Len+side
		window := make([]float64, end-first)
		lo, hi := max(first, 0), min(end, src.Len())
		if err := src.Get(ctx, window[lo-first:hi-first], lo); err != nil {
			return err
		}
		out := dst.Local()[run.Local:]
		for i := range run.Len {
			at, column := side+i, (run.Global+i)%side
			out[i] = float64(4*window[at]) - window[at-side] - window[at+side]
			if column > 0 {
				out[i] -= window[at-1]
			}
			if column < side-1 {
				out[i] -= window[at+1]
			}
		}
	}
	return nil
}
