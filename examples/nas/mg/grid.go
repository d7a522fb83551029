package main

import (
	"context"
	"slices"

	"github.com/rankfold/rankfold/collective"
)

// A grid is a periodic cube of points, plane after plane and row after row.
type grid struct {
	*collective.Array[float64]
	side   int
	lo, hi int // this rank holds the planes from lo to below hi
}

func newGrid(ctx context.Context, team *collective.Team, side int) (grid, error) {
	points, err := collective.NewArray[float64](ctx, team, side*side*side, collective.WholeRows(side*side))
	lo, hi := collective.Share(side, team.Rank(), team.Size())
	return grid{points, side, lo, hi}, err
}

// wrap brings a coordinate into the cube, whose side is a power of two.
func (g grid) wrap(i int) int { return i & (g.side - 1) }

// row returns row y of one of this rank's planes.
func (g grid) row(z, y int) []float64 { return g.Local()[((z-g.lo)*g.side+y)*g.side:][:g.side] }

// A window shows this rank some planes of a grid: its own in place, and copies of other ranks'.
type window struct {
	of     grid
	plan   *collective.Plan[float64]
	ghosts []float64   // the copies
	planes [][]float64 // by z; nil for those that it does not show
}

// newWindow returns a window on the planes that reads names for those that this rank holds of dst.
func newWindow(ctx context.Context, src, dst grid, reads func(z int) []int) (*window, error) {
	var foreign []int
	for z := dst.lo; z < dst.hi; z++ {
		for _, read := range reads(z) {
			read = src.wrap(read)
			if (read < src.lo || read >= src.hi) && !slices.Contains(foreign, read) {
				foreign = append(foreign, read)
			}
		}
	}
	area := src.side * src.side
	plan, err := collective.NewPlan(ctx, src.Array, foreign, collective.Width(area))
	w := &window{src, plan, make([]float64, len(foreign)*area), make([][]float64, src.side)}
	for z := src.lo; z < src.hi; z++ {
		w.planes[z] = src.Local()[(z-src.lo)*area:]
	}
	for k, z := range foreign {
		w.planes[z] = w.ghosts[k*area:]
	}
	return w, err
}

// refresh brings the copies up to date. Only its owner writes a plane, so there is no need for barriers.
func (w *window) refresh(ctx context.Context) error {
	return w.plan.Fetch(ctx, w.ghosts, w.of.Array, collective.InMySync(), collective.OutMySync())
}

// row returns row y of plane z. Both wrap around.
func (w *window) row(z, y int) []float64 {
	return w.planes[w.of.wrap(z)][w.of.wrap(y)*w.of.side:][:w.of.side]
}
