// CG is the NAS benchmark of that name. It estimates an eigenvalue of a random sparse matrix by inverse
// iteration, and solves each system by conjugate gradients:
//
//	go run ./examples/nas/cg -n 4 -class A
package main

import (
	"context"
	"math"

	"github.com/rankfold/rankfold/collective"
	"github.com/rankfold/rankfold/examples/nas/internal/nas"
)

type problem struct {
	order    int     // of the matrix; at most 2^16, since narrow column numbers save memory traffic
	nonzeros int     // drawn for each of the vectors that the matrix is made from
	shift    float64 // of its diagonal
	zeta     float64 // the published estimate
}

var classes = map[string]problem{
	"S": {1400, 7, 10, 8.5971775078648},
	"W": {7000, 8, 12, 10.362595087124},
	"A": {14000, 11, 20, 17.130235054029},
}

const iterations = 15

type vector = *collective.Array[float64]

func main() { nas.Main(classes, estimate) }

func estimate(ctx context.Context, team *collective.Team, p problem) error {
	x, err := collective.Generate(ctx, team, p.order, func(int) float64 { return 1 })
	if err != nil {
		return err
	}
	a, err := newMatrix(ctx, p, x)
	if err != nil {
		return err
	}
	s, err := newSolver(ctx, a, x)
	if err != nil {
		return err
	}
	var zeta float64
	for range iterations {
		z, residual, err := s.solve(ctx, x)
		if err != nil {
			return err
		}
		xz, err := collective.Dot(ctx, x, z)
		if err != nil {
			return err
		}
		zz, err := collective.Dot(ctx, z, z)
		if err != nil {
			return err
		}
		zeta = p.shift + 1/xz
		nas.Println(team, "zeta", zeta, "residual", residual)
		normalized, norm := x.Local(), math.Sqrt(zz)
		for i, element := range z.Local() {
			normalized[i] = element / norm
		}
	}
	return nas.Verify(zeta, p.zeta, 1e-10)
}
