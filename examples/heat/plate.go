package main

import "github.com/rankfold/rankfold/collective"

const (
	width, height = 320, 200 // in cells
	rate          = 0.2      // of diffusion in one step; above 0.25 the scheme is unstable
)

// A plate holds each cell's temperature, row after row. Each rank has one contiguous part.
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

// A stepper computes this rank's part of next from that of now, and from the cells around it.
type stepper func(next, now plate, halo []float64, part collective.Extent) error

// stepOnCPU moves each cell towards its four neighbours. The edges keep their temperature.
// The kernel in src/heat.cu does the same operations in the same order.
func stepOnCPU(next, now plate, halo []float64, part collective.Extent) error {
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
		x, y := (part.Global+i)%width, (part.Global+i)/width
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
