// Heat lets warmth spread through a plate, and draws the result. In each step a rank gets the cells
// that border on its own straight from the other ranks' memory, with no send to match.
//
//	go run ./examples/heat -n 4
//
// With -checkpoints, a job that is killed goes on where it last saved, on any number of ranks.
// With -device gpu, it runs the kernel in src/heat.cu. The final bits are always the same.
package main

import (
	"context"
	"flag"
	"log"

	"github.com/rankfold/rankfold/collective"
	"github.com/rankfold/rankfold/collective/ongpu"
	"github.com/rankfold/rankfold/launch"
)

var (
	steps       = flag.Int("steps", 500, "number of `steps` in time")
	picture     = flag.String("o", "heat.png", "PNG `file` to write")
	checkpoints = flag.String("checkpoints", "", "`folder` to save the plate in, and to resume from")
	every       = flag.Int("every", 100, "`steps` between checkpoints")
)

func main() {
	launch.Main()
	log.SetFlags(0)
	if err := collective.Run(context.Background(), simulate); err != nil {
		log.Fatal(err)
	}
}

func simulate(ctx context.Context, team *collective.Team) error {
	dev, err := ongpu.Device(team) // nil stands for the CPU
	if err != nil {
		return err
	}
	advance := stepOnCPU
	if dev != nil {
		if advance, err = loadStep(dev); err != nil {
			return err
		}
	}
	now, err := ongpu.NewArray[float64](ctx, team, dev, width*height)
	if err != nil {
		return err
	}
	next, err := collective.NewLike(ctx, now)
	if err != nil {
		return err
	}
	step, err := resume(ctx, now)
	if err != nil {
		return err
	}

	halo := make([]float64, 2*width)
	for step < *steps {
		// Past the barrier, all ranks have finished writing now and reading next.
		if err := team.Barrier(ctx); err != nil {
			return err
		}
		for part := range now.Runs() {
			if err := getHalo(ctx, halo, now, part); err != nil {
				return err
			}
			if err := advance(next, now, halo, part); err != nil {
				return err
			}
		}
		now, next, step = next, now, step+1
		if err := checkpoint(ctx, now, step); err != nil {
			return err
		}
	}
	return report(ctx, now)
}

// getHalo fills halo with the row's worth of cells before part and that after it, where the plate has them.
func getHalo(ctx context.Context, halo []float64, p plate, part collective.Extent) error {
	first, end := part.Global, part.Global+part.Len
	before, after := min(width, first), min(width, p.Len()-end)
	if err := p.Get(ctx, halo[width-before:width], first-before); err != nil {
		return err
	}
	return p.Get(ctx, halo[width:width+after], end)
}
