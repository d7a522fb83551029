package elastic_test

import (
	"context"
	"fmt"

	"github.com/rankfold/rankfold/collective"
	"github.com/rankfold/rankfold/elastic"
)

// This prints the same on any number of members, whichever of them come, go or die.
func ExampleRun() {
	err := elastic.Run(context.Background(), func(ctx context.Context, g *elastic.Group) error {
		u, err := collective.Generate(ctx, g.Team(), 4, func(int) float64 { return 1 })
		if err != nil {
			return err
		}
		step := 0
		if err := g.Keep(ctx, elastic.Value("step", &step), elastic.Array("u", u)); err != nil {
			return err
		}
		for step < 3 {
			if err := collective.PrefixReduce(ctx, u, u, collective.Sum); err != nil {
				return err
			}
			step++
			if err := g.Commit(ctx); err != nil {
				return err
			}
		}
		sum, err := collective.AllReduce(ctx, u, collective.Sum)
		if err == nil && g.Team().Rank() == 0 {
			fmt.Println(sum)
		}
		return err
	})
	if err != nil {
		fmt.Println(err)
	}
	// Output: 35
}
