// Sensors prints the statistics of a column of readings with gaps. A missing reading is a NaN,
// which each operator either passes on or ignores. From the repository's root:
//
//	go run ./examples/sensors -n 4
package main

import (
	"context"
	"flag"
	"fmt"
	"log"
	"math"

	"github.com/rankfold/rankfold/collective"
	"github.com/rankfold/rankfold/launch"
)

var (
	file   = flag.String("file", "examples/data/sensors.csv", "CSV `file` with a header, and the time in its first column")
	column = flag.String("column", "temperature", "`name` of the column of readings")
)

func main() {
	launch.Main()
	if err := collective.Run(context.Background(), report); err != nil {
		log.Fatal(err)
	}
}

func report(ctx context.Context, team *collective.Team) error {
	times, values, err := readColumn(*file, *column)
	if err != nil {
		return err
	}
	readings, err := collective.Generate(ctx, team, len(values), func(i int) float64 { return values[i] })
	if err != nil {
		return err
	}

	for _, op := range []collective.Op{collective.Mean, collective.MeanIgnoreNaN} {
		mean, err := collective.AllReduce(ctx, readings, op)
		if err != nil {
			return err
		}
		if team.Rank() == 0 {
			fmt.Printf("%-16v %v\n", op, mean)
		}
	}

	// Max finds the first missing reading. If all are missing, the other two find nothing.
	for _, op := range []collective.Op{collective.Max, collective.MaxIgnoreNaN, collective.MinIgnoreNaN} {
		value, at, err := collective.AllReduceLoc(ctx, readings, op)
		if err != nil {
			return err
		}
		if team.Rank() == 0 && at >= 0 {
			fmt.Printf("%-16v %v at %s\n", op, value, times[at])
		}
	}

	stretches, err := collective.Generate(ctx, team, len(values), func(i int) stretch { return single(values[i]) })
	if err != nil {
		return err
	}
	whole, err := collective.AllReduceFunc(ctx, stretches, join)
	if err == nil && team.Rank() == 0 {
		fmt.Printf("%-16v %d of %d readings\n", "longest gap", whole.longest, whole.length)
	}
	return err
}

// A stretch is some consecutive readings, and the lengths of three of its gaps.
type stretch struct{ length, leading, trailing, longest int }

func single(reading float64) stretch {
	if math.IsNaN(reading) {
		return stretch{length: 1, leading: 1, trailing: 1, longest: 1}
	}
	return stretch{length: 1}
}

// join is associative, as an operator must be, but not commutative: a gap that ends the left
// stretch runs on into the right one.
func join(left, right stretch) stretch {
	both := stretch{
		length:   left.length + right.length,
		leading:  left.leading,
		trailing: right.trailing,
		longest:  max(left.longest, left.trailing+right.leading, right.longest),
	}
	if left.leading == left.length {
		both.leading += right.leading
	}
	if right.trailing == right.length {
		both.trailing += left.trailing
	}
	return both
}
