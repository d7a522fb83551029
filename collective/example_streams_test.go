package collective_test

import (
	"context"
	"fmt"
	"log"

	"github.com/rankfold/rankfold/collective"
)

// Each rank makes its share of 1,000 rows one at a time, and never holds more than one.
func ExampleAccumulator() {
	err := collective.RunLocal(context.Background(), 3, func(ctx context.Context, team *collective.Team) error {
		lo, hi := collective.Share(1000, team.Rank(), team.Size())
		sums, err := collective.NewAccumulator[float32](team, 2, lo, collective.Sum)
		if err != nil {
			return err
		}
		row := make([]float32, 2)
		for i := lo; i < hi; i++ {
			row[0], row[1] = float32(i), 0.1
			if err := sums.Add(row); err != nil {
				return err
			}
		}
		if err = sums.AllReduce(ctx, row); err == nil && team.Rank() == 0 {
			fmt.Println(row)
		}
		return err
	})
	if err != nil {
		log.Fatal(err)
	}
	// Output: [499500 100]
}

func ExampleConvert() {
	halves := make([]collective.Float16, 3)
	if err := collective.Convert(halves, []float64{0.1, 2049, 1e6}); err != nil {
		log.Fatal(err)
	}
	fmt.Println(halves[0].Float32(), halves[1].Float32(), halves[2].Float32())
	// Output: 0.099975586 2048 +Inf
}
