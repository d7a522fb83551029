package arrayfile_test

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"log"
	"os"
	"path/filepath"

	"github.com/rankfold/rankfold/arrayfile"
	"github.com/rankfold/rankfold/collective"
)

// A job resumes from its checkpoint, if there is one, on any number of ranks.
func Example() {
	dir, err := os.MkdirTemp("", "example")
	if err != nil {
		log.Fatal(err)
	}
	checkpoint := filepath.Join(dir, "state.npy")

	step := func(ctx context.Context, team *collective.Team) error {
		state, err := collective.NewArray[float64](ctx, team, 100)
		if err != nil {
			return err
		}
		err = arrayfile.LoadInto(ctx, state, checkpoint)
		if errors.Is(err, fs.ErrNotExist) {
			err = state.Fill(func(int) float64 { return 1 })
		}
		if err != nil {
			return err
		}
		if err := collective.PrefixReduce(ctx, state, state, collective.Sum); err != nil {
			return err
		}
		largest, err := collective.AllReduce(ctx, state, collective.Max)
		if err != nil {
			return err
		}
		if team.Rank() == 0 {
			fmt.Println(largest)
		}
		return arrayfile.Save(ctx, checkpoint, state)
	}
	ctx := context.Background()
	if err := errors.Join(collective.RunLocal(ctx, 5, step), collective.RunLocal(ctx, 3, step), os.RemoveAll(dir)); err != nil {
		log.Fatal(err)
	}
	// Output:
	// 100
	// 5050
}
