package launch_test

import (
	"context"
	"fmt"
	"log"

	"github.com/rankfold/rankfold/collective"
	"github.com/rankfold/rankfold/launch"
)

// As a program's main function, this runs on four ranks when given "-n 4".
func ExampleMain() {
	launch.Main()
	err := collective.Run(context.Background(), func(ctx context.Context, team *collective.Team) error {
		fmt.Println("rank", team.Rank(), "of", team.Size())
		return team.Barrier(ctx)
	})
	if err != nil {
		log.Fatal(err)
	}
}

// Any program can be the ranks. Each finds its place in its environment.
func ExampleRun() {
	err := launch.Run(context.Background(), launch.Config{
		Command: []string{"sh", "-c", "echo rank $RANKFOLD_RANK of $RANKFOLD_SIZE"},
		Ranks:   2,
	})
	if err != nil {
		log.Fatal(err)
	}
	// Unordered output:
	// rank 0 of 2
	// rank 1 of 2
}
