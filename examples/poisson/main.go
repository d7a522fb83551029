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

// A vector has one element for each unknown, row after row. Each rank holds its share of the rows.
type vector = *collective.Array[float64]

func main() {
	launch.Main()
	if err := collective.Run(context.Background(), poisson); err != nil {
		log.Fatal(err)
	}
}

func poisson(ctx context.Context, team *collective.Team) error {
	b, err := collective.Generate(ctx, team, side*side, func(int) float64 { return spacing * spacing }, collective.WholeRows(side))
	if err != nil {
		return err
	}
	laplacian, err := newLaplacian(ctx, b)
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

// newLaplacian returns the five-point matrix, with 4 on the diagonal and -1 for each neighbour.
func newLaplacian(ctx context.Context, like vector) (matrix, error) {
	// The window has this rank's rows and one on either side, which stays zero beyond the grid.
	lo, hi := collective.Share(side, like.Team().Rank(), like.Team().Size())
	window := make([]float64, (hi-lo+2)*side)
	var rows []int
	for y := max(lo-1, 0); y < min(hi+1, side); y++ {
		rows = append(rows, y)
	}
	inGrid := window[(rows[0]-lo+1)*side:][:len(rows)*side]
	plan, err := collective.NewPlan(ctx, like, rows, collective.Width(side))
	if err != nil {
		return nil, err
	}

	return func(ctx context.Context, dst, src vector) error {
		// With these options, a rank waits only for its neighbours.
		if err := plan.Fetch(ctx, inGrid, src, collective.InMySync(), collective.OutMySync()); err != nil {
			return err
		}
		out := dst.Local()
		for i := range out {
			at, column := side+i, i%side
			out[i] = float64(4*window[at]) - window[at-side] - window[at+side]
			if column > 0 {
				out[i] -= window[at-1]
			}
			if column < side-1 {
				out[i] -= window[at+1]
			}
		}
		return nil
	}, nil
}
