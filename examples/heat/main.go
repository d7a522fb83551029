// Heat lets warmth spread through a plate, and draws the result. In each step a rank fetches its halo,
// the two rows that border on its own, by a plan.
//
//	go run ./examples/heat -n 4
//
// With -elastic, the job outlives ranks that are killed. With -checkpoints, it also outlives them all,
// and goes on where it last saved, on any number of ranks. With -device gpu, it runs the kernel in
// src/heat.cu, and fetches the halo into the GPU's memory. The final bits are always the same.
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
	"github.com/rankfold/rankfold/collective/ongpu"
	"github.com/rankfold/rankfold/elastic"
	"github.com/rankfold/rankfold/launch"
)

var (
	steps       = flag.Int("steps", 500, "number of `steps` in time")
	picture     = flag.String("o", "heat.png", "PNG `file` to write")
	checkpoints = flag.String("checkpoints", "", "`folder` to save the commits in, and to resume from")
	every       = flag.Int("every", 100, "`steps` between commits")
)

func main() {
	launch.Main()
	log.SetFlags(0)
	var folder elastic.Option
	if *checkpoints != "" {
		folder = elastic.Folder(*checkpoints, 0)
	}
	ctx, _ := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM) // a signal makes this member leave
	err := elastic.Run(ctx, simulate, folder)
	if err != nil && !errors.Is(err, context.Canceled) && !errors.Is(err, elastic.ErrFinished) {
		log.Fatal(err)
	}
}

// simulate is called again whenever the members change.
func simulate(ctx context.Context, g *elastic.Group) error {
	dev, err := ongpu.Device(g.Team()) // nil stands for the CPU
	if err != nil {
		return err
	}
	now, err := ongpu.Generate(ctx, g.Team(), dev, width*height, initial, collective.WholeRows(width))
	if err != nil {
		return err
	}
	next, err := collective.NewLike(ctx, now)
	if err != nil {
		return err
	}
	step := 0
	if err := g.Keep(ctx, elastic.Value("step", &step), elastic.Array("plate", now)); err != nil {
		return err
	}
	if step > *steps {
		return fmt.Errorf("the last commit is already past step %d", *steps)
	}
	if step > 0 && g.Team().Rank() == 0 {
		log.Printf("resuming after step %d", step)
	}

	halo, err := planHalo(ctx, now)
	if err != nil {
		return err
	}
	advance, err := stepperFor(dev)
	if err != nil {
		return err
	}
	for step < *steps {
		if err := advance(ctx, next, now, halo); err != nil {
			return err
		}
		if err := collective.Copy(ctx, now, next); err != nil { // now is the array that is kept
			return err
		}
		step++
		if *every > 0 && step%*every == 0 {
			if err := g.Commit(ctx); err != nil {
				return err
			}
		}
	}
	return report(ctx, now)
}
