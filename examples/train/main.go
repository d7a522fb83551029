// Train teaches a small neural network which points lie inside a circle, with the samples shared
// out among the ranks. The weights have the same bits on any number of them:
//
//	go run ./examples/train -n 4
//
// If each rank summed its samples' gradients and the ranks then added their sums, the rounding would
// depend on who had which sample. An Accumulator takes one row for each sample instead, and folds the
// rows as they come. As in mixed-precision training, they are bfloat16s, and are summed in float32.
//
// So the ranks may even change on the way. With -elastic, kill any of them, and the rest go on.
package main

import (
	"context"
	"errors"
	"flag"
	"fmt"
	"log"
	"os"
	"os/signal"
	"syscall"

	"github.com/rankfold/rankfold/collective"
	"github.com/rankfold/rankfold/datagen"
	"github.com/rankfold/rankfold/elastic"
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
	ctx, _ := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM) // a wish to leave
	err := elastic.Run(ctx, train)
	if err != nil && !errors.Is(err, context.Canceled) && !errors.Is(err, elastic.ErrFinished) {
		log.Fatal(err)
	}
}

// train is called again whenever the members change.
func train(ctx context.Context, g *elastic.Group) error {
	team := g.Team()
	samples, err := collective.Generate(ctx, team, sampleCount, newSample)
	if err != nil {
		return err
	}
	step, net, velocity := 0, newNetwork(), network{}
	if err := g.Keep(ctx, elastic.Value("step", &step), elastic.Value("net", &net), elastic.Value("velocity", &velocity)); err != nil {
		return err
	}

	first, _ := collective.Share(sampleCount, team.Rank(), team.Size())
	gradients, err := collective.NewAccumulator[float32](team, width, first, collective.Mean)
	if err != nil {
		return err
	}
	halves, row, mean := make([]collective.BFloat16, width), make([]float32, width), make([]float32, width)
	for step < *steps {
		for _, s := range samples.Local() {
			net.backpropagate(s, halves)
			if err := collective.Convert(row, halves); err != nil {
				return err
			}
			if err := gradients.Add(row); err != nil {
				return err
			}
		}
		if err := gradients.AllReduce(ctx, mean); err != nil {
			return err
		}
		for j := range net {
			velocity[j] = float64(momentum*velocity[j]) - float64(rate*float64(mean[j]))
			net[j] += velocity[j]
		}
		if team.Rank() == 0 && step%100 == 0 {
			fmt.Printf("step %3d: loss %v\n", step, mean[width-1])
		}
		step++
		if err := g.Commit(ctx); err != nil {
			return err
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
