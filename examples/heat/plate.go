package main

import (
	"context"

	"github.com/rankfold/rankfold/collective"
)

const (
	width, height = 320, 200 // in cells
	rate          = 0.2      // of diffusion in one step; above 0.25 the scheme is unstable
)

// A plate holds each cell's temperature, row after row. Each rank has its share of the rows.
type plate = *collective.Array[float64]

// initial returns the temperature of cell i at the start: 1 in a ring and in the left edge, else 0.
func initial(i int) float64 {
	x, y := i%width, i/width
	dx, dy := x-190, y-100
	if squared := dx*dx + dy*dy; x == 0 || 40*40 <= squared && squared <= 70*70 {
		return 1
	}
	return 0
}

// ownRows returns the rows of p that this rank holds, from lo to below hi.
func ownRows(p plate) (lo, hi int) { return collective.Share(height, p.Team().Rank(), p.Team().Size()) }

// planHalo returns the plan for the row before this rank's and the row after them.
// Beyond an edge it names the edge itself, since no cell looks there.
func planHalo(ctx context.Context, p plate) (*collective.Plan[float64], error) {
	lo, hi := ownRows(p)
	return collective.NewPlan(ctx, p, []int{max(lo-1, 0), min(hi, height-1)}, collective.Width(width))
}

// A stepper fetches the halo of now, and computes this rank's part of next.
type stepper func(ctx context.Context, next, now plate, plan *collective.Plan[float64]) error

// stepOnCPU moves each cell towards its four neighbours. The edges keep their temperature.
// The kernel in src/heat.cu does the same operations in the same order.
func stepOnCPU(ctx context.Context, next, now plate, plan *collective.Plan[float64]) error {
	halo := make([]float64, 2*width)
	if err := plan.Fetch(ctx, halo, now); err != nil {
		return err
	}
	lo, _ := ownRows(now)
	out, cells := next.Local(), now.Local()
	at := func(i int) float64 {
		switch {
		case i < 0:
			return halo[width+i]
		case i >= len(cells):
			return halo[width+i-len(cells)]
		}
		return cells[i]
	}
	for i, here := range cells {
		x, y := i%width, lo+i/width
		if x == 0 || x == width-1 || y == 0 || y == height-1 {
			out[i] = here
			continue
		}
		// The conversions keep Go from fusing a product with a sum, as it would on arm64 or with GOAMD64=v3.
		pull := (at(i-1) + at(i+1)) + (at(i-width) + at(i+width)) - float64(4*here)
		out[i] = here + float64(rate*pull)
	}
	return nil
}
