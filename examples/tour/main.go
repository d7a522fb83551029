// Tour holds the lessons of docs/tutorial.md. It runs those that its arguments name, or else all
// that succeed:
//
//	go run ./examples/tour -n 4
//	go run ./examples/tour -n 4 failure
package main

import (
	"context"
	"flag"
	"log"

	"github.com/rankfold/rankfold/collective"
	"github.com/rankfold/rankfold/launch"
)

var lessons = map[string]func(context.Context, *collective.Team) error{
	"layouts": layouts, "prefixes": prefixes, "missing": missing, "failure": failure, "gpu": onGPU,
}

func main() {
	launch.Main()
	log.SetFlags(0)
	names := flag.Args()
	if len(names) == 0 {
		names = []string{"layouts", "prefixes", "missing", "gpu"}
	}
	for _, name := range names {
		if lessons[name] == nil {
			log.Fatalf("there is no lesson %q, only layouts, prefixes, missing, failure and gpu", name)
		}
	}
	err := collective.Run(context.Background(), func(ctx context.Context, team *collective.Team) error {
		for _, name := range names {
			if err := lessons[name](ctx, team); err != nil {
				return err
			}
		}
		return nil
	})
	if err != nil {
		log.Fatal(err)
	}
}
