package main

import "context"

// A stencil weighs a point and its 26 neighbours, by the number of coordinates in which they differ from it.
type stencil [4]float64

var (
	minusLaplacian = stencil{8.0 / 3, 0, -1.0 / 6, -1.0 / 12}
	smoother       = stencil{-3.0 / 8, 1.0 / 32, -1.0 / 64, 0}
	restriction    = stencil{1.0 / 2, 1.0 / 4, 1.0 / 8, 1.0 / 16}
)

// add sets dst to base plus the stencil of src. dst may be base.
func (s stencil) add(ctx context.Context, dst, base grid, src *window) error {
	if err := src.refresh(ctx); err != nil {
		return err
	}
	level, beside := make([]float64, dst.side), make([]float64, dst.side+2)
	for z := dst.lo; z < dst.hi; z++ {
		for y := range dst.side {
			s.weigh(level, beside, src, z, y)
			out := dst.row(z, y)
			for x, b := range base.row(z, y) {
				out[x] = b + (level[x] + (beside[x] + beside[x+2]))
			}
		}
	}
	return nil
}

// restrict sets dst to the weighted averages of the finer level's points.
func restrict(ctx context.Context, dst grid, fine *window) error {
	if err := fine.refresh(ctx); err != nil {
		return err
	}
	level, beside := make([]float64, 2*dst.side), make([]float64, 2*dst.side+2)
	for z := dst.lo; z < dst.hi; z++ {
		for y := range dst.side {
			restriction.weigh(level, beside, fine, 2*z+1, 2*y+1)
			out := dst.row(z, y)
			for x := range out {
				out[x] = level[2*x+1] + (beside[2*x+1] + beside[2*x+3])
			}
		}
	}
	return nil
}

// weigh does most of the stencil's work for row y of plane z. The nine points around the row that have
// one x give level[x] to the result at x, and beside[x+1] to the results on either side of it.
func (s stencil) weigh(level, beside []float64, src *window, z, y int) {
	n := len(level)
	row := func(dz, dy int) []float64 { return src.row(z+dz, y+dy)[:n] }
	up, down, north, south := row(1, 0), row(-1, 0), row(0, 1), row(0, -1)
	upNorth, upSouth, downNorth, downSouth := row(1, 1), row(1, -1), row(-1, 1), row(-1, -1)
	for x, centre := range row(0, 0) {
		faces := (up[x] + down[x]) + (north[x] + south[x])
		edges := (upNorth[x] + upSouth[x]) + (downNorth[x] + downSouth[x])
		// The conversions keep Go from fusing a product with a sum, as it would on arm64 or with GOAMD64=v3.
		level[x] = float64(s[0]*centre) + float64(s[1]*faces) + float64(s[2]*edges)
		beside[x+1] = float64(s[1]*centre) + float64(s[2]*faces) + float64(s[3]*edges)
	}
	beside[0], beside[n+1] = beside[n], beside[1]
}

// addInterpolated adds the trilinear interpolation of the coarser level's points to dst.
// Point i lies midway between the coarse points (i-1)>>1 and i>>1, which are the same if i is odd.
func addInterpolated(ctx context.Context, dst grid, coarse *window) error {
	if err := coarse.refresh(ctx); err != nil {
		return err
	}
	for z := dst.lo; z < dst.hi; z++ {
		for y := range dst.side {
			a, b := coarse.row((z-1)>>1, (y-1)>>1), coarse.row((z-1)>>1, y>>1)
			c, d := coarse.row(z>>1, (y-1)>>1), coarse.row(z>>1, y>>1)
			four := func(x int) float64 { return (a[x] + b[x]) + (c[x] + d[x]) }
			out, before := dst.row(z, y), four(len(a)-1)
			for x := range a {
				here := four(x)
				out[2*x] += float64((before + here) / 8)
				out[2*x+1] += float64(here / 4)
				before = here
			}
		}
	}
	return nil
}
