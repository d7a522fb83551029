// Train teaches a small neural network which points lie inside a circle, with the samples shared
// out among the ranks. The weights have the same bits on any number of them:
//
//	go run ./examples/train -n 4
//
// If each rank summed its samples' gradients and the ranks then added their sums, the rounding would
// depend on who had which sample. AllReduceRows takes one row for each sample instead.
package main

import (
	"context"
	"flag"
	"fmt"
	"log"

	"github.com/rankfold/rankfold/collective"
	"github.com/rankfold/rankfold/datagen"
	"github.com/rankfold/rankfold/launch"
)

const (
	sampleCount = 1000
	rate        = 0.2
	momentum    = 0.9
)

var steps = flag.Int("steps", 400, "number of `steps` of gradient descent")

func main() {
	launch.Main()
	if err := collective.Run(context.Background(), train); err != nil {
		log.Fatal(err)
	}
}

func train(ctx context.Context, team *collective.Team) error {
	samples, err := collective.Generate(ctx, team, sampleCount, newSample)
	if err != nil {
		return err
	}
	net := newNetwork()

	// A row is one sample's gradient, followed by its loss.
	const width = len(net) + 1
	rows := make([]float64, len(samples.Local())*width)
	mean := make([]float64, width)
	var velocity network
	for step := range *steps {
		for i, s := range samples.Local() {
			row := rows[i*width:]
			row[width-1] = net.backpropagate(s, row)
		}
		if err := collective.AllReduceRows(ctx, team, mean, rows, collective.Mean); err != nil {
			return err
		}
		for j := range net {
			velocity[j] = float64(momentum*velocity[j]) - float64(rate*mean[j])
			net[j] += velocity[j]
		}
		if team.Rank() == 0 && step%100 == 0 {
			fmt.Printf("step %3d: loss %v\n", step, mean[width-1])
		}
	}
	if team.Rank() == 0 {
		fmt.Println("weights:", net)
	}
	return nil
}

// A sample is a point, with the label 1 if it is inside the circle and otherwise -1.
type sample struct{ x, y, label float64 }

func newSample(i int) sample {
	x, y := random(sampleSeed, 2*i), random(sampleSeed, 2*i+1)
	if float64(x*x)+float64(y*y) < 0.6 {
		return sample{x, y, 1}
	}
	return sample{x, y, -1}
}

const sampleSeed, weightSeed = 1, 2

// random returns value i of a sequence in [-1, 1), which is the same on every rank.
func random(seed uint64, i int) float64 {
	return float64(2*datagen.Uniform[float64](seed)(i)) - 1
}
