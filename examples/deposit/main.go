// Deposit moves charged particles round a ring of cells, as a particle-in-cell code does. A particle
// moves to the rank that owns its cell, so the order of the particles depends on the rank count. An exact
// sum does not depend on their order:
//
//	go run ./examples/deposit -n 4
package main

import (
	"context"
	"fmt"
	"log"
	"math"

	"github.com/rankfold/rankfold/collective"
	"github.com/rankfold/rankfold/datagen"
	"github.com/rankfold/rankfold/launch"
)

const particleCount, cells, steps, stiffness = 10_000, 256, 20, 0.001

// Position is in cells, from 0 to below their number.
type particle struct{ Position, Velocity, Charge float64 }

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
		index, charges := deposits(particles)
		if err := collective.ReduceByIndex(ctx, density, index, charges, collective.ExactSum); err != nil {
			return err
		}
		all, owners := make([]float64, cells), make([]int, len(particles))
		if err := density.Get(ctx, all, 0); err != nil {
			return err
		}
		for i := range particles {
			particles[i].push(all)
			owners[i] = density.Owner(int(particles[i].Position))
		}
		if particles, _, err = collective.Route(ctx, team, particles, particles, owners); err != nil {
			return err
		}
	}
	squares, err := collective.Dot(ctx, density, density)
	if err == nil && team.Rank() == 0 {
		fmt.Println("sum of squared densities", squares)
	}
	return err
}

// deposits shares each particle's charge between its cell and the next, which may be another rank's.
func deposits(particles []particle) (index []int, charges []float64) {
	for _, p := range particles {
		cell, past := math.Modf(p.Position)
		index = append(index, int(cell), (int(cell)+1)%cells)
		charges = append(charges, p.Charge*(1-past), p.Charge*past)
	}
	return index, charges
}

// push drives a particle down the slope of the density.
func (p *particle) push(density []float64) {
	cell := int(p.Position)
	p.Velocity += float64(stiffness * p.Charge * (density[cell] - density[(cell+1)%cells]))
	p.Position = around(p.Position + p.Velocity)
}

func around(position float64) float64 { return math.Mod(math.Mod(position, cells)+cells, cells) }
