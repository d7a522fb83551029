package collective_test

import (
	"context"
	"fmt"
	"log"

	"github.com/rankfold/rankfold/collective"
)

// The three rows of this matrix hold 2, 0 and 4 values, and the last spans both ranks.
func ExampleReduceSegments() {
	err := collective.RunLocal(context.Background(), 2, func(ctx context.Context, team *collective.Team) error {
		values, err := collective.Generate(ctx, team, 6, func(i int) float64 { return float64(i + 1) })
		if err != nil {
			return err
		}
		offsets, err := collective.Generate(ctx, team, 4, func(i int) int { return []int{0, 2, 2, 6}[i] })
		if err != nil {
			return err
		}
		sums, err := collective.NewArray[float64](ctx, team, 3, collective.BlockSize(0))
		if err != nil {
			return err
		}
		err = collective.ReduceSegments(ctx, sums, values, collective.SegmentsAt(offsets), collective.Sum)
		if err == nil && team.Rank() == 0 {
			fmt.Println(sums.Local())
		}
		return err
	})
	if err != nil {
		log.Fatal(err)
	}
	// Output: [3 0 18]
}

// Each rank deposits its own charges on a grid of three cells.
func ExampleReduceByIndex() {
	cells := [][]int{{0, 2, 0}, {0, 2}}
	charges := [][]float64{{1e100, 0.5, 1}, {-1e100, 0.25}}
	err := collective.RunLocal(context.Background(), 2, func(ctx context.Context, team *collective.Team) error {
		grid, err := collective.NewArray[float64](ctx, team, 3, collective.BlockSize(0))
		if err != nil {
			return err
		}
		err = collective.ReduceByIndex(ctx, grid, cells[team.Rank()], charges[team.Rank()], collective.ExactSum)
		if err == nil && team.Rank() == 0 {
			fmt.Println(grid.Local())
		}
		return err
	})
	if err != nil {
		log.Fatal(err)
	}
	// Output: [1 0 0.75]
}

// Sorting the indices by their keys tells where each key came from.
func ExampleSortByKey() {
	err := collective.RunLocal(context.Background(), 2, func(ctx context.Context, team *collective.Team) error {
		keys, err := collective.Generate(ctx, team, 6, func(i int) float32 { return []float32{9, 2, 7, 2, 8, -1}[i] })
		if err != nil {
			return err
		}
		origins, err := collective.Generate(ctx, team, 6, func(i int) int { return i })
		if err != nil {
			return err
		}
		err = collective.SortByKey(ctx, keys, origins)
		if err == nil && team.Rank() == 0 {
			fmt.Println(keys.Local(), "from", origins.Local())
		}
		return err
	})
	if err != nil {
		log.Fatal(err)
	}
	// Output: [-1 2 2] from [5 1 3]
}
