// MG is the NAS benchmark of that name. It solves a Poisson problem on a periodic cube by multigrid.
// The ranks share out the planes of each level, and on the coarsest levels some have none:
//
//	go run ./examples/nas/mg -n 4 -class A
package main

import (
	"context"
	"math"

	"github.com/rankfold/rankfold/collective"
	"github.com/rankfold/rankfold/examples/nas/internal/nas"
)

type problem struct {
	side int     // of the cube, in points: a power of two
	norm float64 // of the last residual, as published
}

var classes = map[string]problem{
	"S": {32, 5.307707005734e-5},
	"W": {128, 6.467329375339e-6},
	"A": {256, 2.433365309069e-6},
}

const cycles, chargesOfEachSign = 4, 10

func main() { nas.Main(classes, solve) }

func solve(ctx context.Context, team *collective.Team, p problem) error {
	v, err := newGrid(ctx, team, p.side)
	if err != nil {
		return err
	}
	finest, err := newLevel(ctx, team, p.side)
	if err != nil {
		return err
	}
	if err := placeCharges(ctx, v, finest.r); err != nil {
		return err
	}
	copy(finest.r.Local(), v.Local()) // the residual of u = 0

	var norm float64
	for range cycles {
		if err := finest.cycle(ctx, v); err != nil {
			return err
		}
		if err := minusLaplacian.add(ctx, finest.r, v, finest.aroundU); err != nil {
			return err
		}
		squares, err := collective.Dot(ctx, finest.r.Array, finest.r.Array)
		if err != nil {
			return err
		}
		norm = math.Sqrt(squares / float64(v.Len()))
		nas.Println(team, "residual", norm)
	}
	return nas.Verify(norm, p.norm, 1e-8)
}

// placeCharges fills noise with random numbers, and sets v to 1 at the greatest and to -1 at the least.
func placeCharges(ctx context.Context, v, noise grid) error {
	random, points := nas.RandomAfter(noise.lo*noise.side*noise.side), noise.Local()
	for i := range points {
		points[i] = random.Next()
	}
	for range chargesOfEachSign {
		for _, charge := range []struct {
			at   collective.Op
			sign float64
		}{{collective.Max, 1}, {collective.Min, -1}} {
			_, i, err := collective.AllReduceLoc(ctx, noise.Array, charge.at)
			if err != nil {
				return err
			}
			if owner, local := v.Locate(i); owner == v.Team().Rank() {
				v.Local()[local] = charge.sign
				points[local] = 0.5 // out of the running
			}
		}
	}
	return nil
}
