// Package nas has what the NAS Parallel Benchmarks share: their classes of problem, their random
// numbers and their verification. NASA's report RNR-94-007 defines the benchmarks.
package nas

import (
	"context"
	"errors"
	"flag"
	"fmt"
	"log"
	"math"

	"github.com/rankfold/rankfold/collective"
	"github.com/rankfold/rankfold/launch"
)

// Main launches the ranks, and has them run the benchmark on the problem that -class names.
func Main[Problem any](classes map[string]Problem, benchmark func(context.Context, *collective.Team, Problem) error) {
	problem := classes["S"]
	flag.Func("class", "`size` of the problem: S, W or A (default S)", func(class string) error {
		var known bool
		if problem, known = classes[class]; !known {
			return errors.New("the classes are S, W and A")
		}
		return nil
	})
	launch.Main()
	log.SetFlags(0)
	err := collective.Run(context.Background(), func(ctx context.Context, team *collective.Team) error {
		if err := benchmark(ctx, team, problem); err != nil {
			return err
		}
		Println(team, "verified")
		return nil
	})
	if err != nil {
		log.Fatal(err)
	}
}

// Println prints on rank 0 only. A float gets enough digits to tell it from any other.
func Println(team *collective.Team, values ...any) {
	if team.Rank() == 0 {
		fmt.Println(values...)
	}
}

// Verify returns an error unless a result is within a relative tolerance of the published one.
func Verify(got, published, tolerance float64) error {
	if math.Abs(got/published-1) <= tolerance {
		return nil
	}
	return fmt.Errorf("verification failed: got %v, and the published result is %v", got, published)
}
