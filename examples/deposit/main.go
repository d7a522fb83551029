// Deposit moves charged particles round a ring of cells, as a particle-in-cell code does. A particle
// lives on the rank that owns its cell, so the order of the particles depends on the rank count. An exact
// sum does not depend on their order:
//
//	go run ./examples/deposit -n 4
package main

import (
	"context"
	"fmt"
	"log"
	"math"
	"slices"

	"github.com/rankfold/rankfold/collective"
	"github.com/rankfold/rankfold/datagen"
	"github.com/rankfold/rankfold/launch"
)

const particleCount, cells, steps, stiffness = 10_000, 256, 20, 0.001

// Position is in cells, from 0 to below their number.
type particle struct{ Position, Velocity, Charge float64 }

type grid = *collective.Array[float64]

func main() {
	launch.Main()
	if err := collective.Run(context.Background(), simulate); err != nil {
		log.Fatal(err)
	}
}

func simulate(ctx context.Context, team *collective.Team) error {
	density, err := collective.NewArray[float64](ctx, team, cells)
	if err != nil {
		return err
	}
	var particles []particle
	random := datagen.Uniform[float64](1)
	for i := team.Rank(); i < particleCount; i += team.Size() {
		particles = append(particles, particle{around(cells * random(3*i)), random(3*i + 1), random(3*i + 2)})
	}
	for range steps {
		if particles, err = migrate(ctx, density, particles); err != nil {
			return err
		}
		if err := deposit(ctx, density, particles); err != nil {
			return err
		}
		if err := push(ctx, density, particles); err != nil {
			return err
		}
	}
	squares, err := collective.Dot(ctx, density, density)
	if err == nil && team.Rank() == 0 {
		fmt.Println("sum of squared densities", squares)
	}
	return err
}

// migrate sends each particle to the rank that owns its cell.
func migrate(ctx context.Context, density grid, particles []particle) ([]particle, error) {
	bound, counts := make([][]particle, density.Team().Size()), make([]int, density.Team().Size())
	for _, p := range particles {
		owner := density.Owner(int(p.Position))
		bound[owner] = append(bound[owner], p)
		counts[owner]++
	}
	arrived, _, err := collective.AllToAllV(ctx, density.Team(), particles, slices.Concat(bound...), counts)
	return arrived, err
}

// deposit shares each particle's charge between its cell and the next, which may be another rank's.
func deposit(ctx context.Context, density grid, particles []particle) error {
	var index []int
	var charges []float64
	for _, p := range particles {
		cell, past := math.Modf(p.Position)
		index = append(index, int(cell), (int(cell)+1)%cells)
		charges = append(charges, p.Charge*(1-past), p.Charge*past)
	}
	return collective.ReduceByIndex(ctx, density, index, charges, collective.ExactSum)
}

// push drives the particles down the slope of the density.
func push(ctx context.Context, density grid, particles []particle) error {
	all := make([]float64, cells)
	if err := density.Get(ctx, all, 0); err != nil {
		return err
	}
	for i := range particles {
		p := &particles[i]
		cell := int(p.Position)
		p.Velocity += float64(stiffness * p.Charge * (all[cell] - all[(cell+1)%cells]))
		p.Position = around(p.Position + p.Velocity)
	}
	return nil
}

func around(position float64) float64 { return math.Mod(math.Mod(position, cells)+cells, cells) }
