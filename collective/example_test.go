package collective_test

import (
	"context"
	"errors"
	"fmt"
	"log"
	"math"

	"github.com/rankfold/rankfold/collective"
)

// Started by a launcher, this is one rank of many. Started alone, it is a team of one.
func ExampleRun() {
	err := collective.Run(context.Background(), func(ctx context.Context, team *collective.Team) error {
		ranks, err := collective.AllReduceValue(ctx, team, 1, collective.Sum)
		if err == nil && team.Rank() == 0 {
			fmt.Println("ranks:", ranks)
		}
		return err
	})
	if err != nil {
		log.Fatal(err)
	}
	// Output: ranks: 1
}

func ExampleRunLocal() {
	err := collective.RunLocal(context.Background(), 4, func(ctx context.Context, team *collective.Team) error {
		ranks, err := collective.AllReduceValue(ctx, team, 1, collective.Sum)
		if err == nil && team.Rank() == 0 {
			fmt.Println("ranks:", ranks)
		}
		return err
	})
	if err != nil {
		log.Fatal(err)
	}
	// Output: ranks: 4
}

// Each rank computes its own elements, and can then read anyone's.
func ExampleGenerate() {
	err := collective.RunLocal(context.Background(), 3, func(ctx context.Context, team *collective.Team) error {
		squares, err := collective.Generate(ctx, team, 6, func(i int) int { return i * i })
		if err != nil || team.Rank() != 0 {
			return err
		}
		all := make([]int, squares.Len())
		if err := squares.Get(ctx, all, 0); err != nil {
			return err
		}
		fmt.Println("rank 0 holds", squares.Local(), "of", all)
		return nil
	})
	if err != nil {
		log.Fatal(err)
	}
	// Output: rank 0 holds [0 1] of [0 1 4 9 16 25]
}

// A sum that rounds at every step has the same bits on any number of ranks.
func ExampleAllReduce() {
	for _, ranks := range []int{1, 2, 5} {
		err := collective.RunLocal(context.Background(), ranks, func(ctx context.Context, team *collective.Team) error {
			terms, err := collective.Generate(ctx, team, 1_000_000, func(i int) float64 { return 1 / float64(i+1) })
			if err != nil {
				return err
			}
			sum, err := collective.AllReduce(ctx, terms, collective.Sum)
			if err == nil && team.Rank() == 0 {
				fmt.Println(sum, "on", ranks)
			}
			return err
		})
		if err != nil {
			log.Fatal(err)
		}
	}
	// Output:
	// 14.392726722865726 on 1
	// 14.392726722865726 on 2
	// 14.392726722865726 on 5
}

// An exclusive prefix sum, here in place, turns the lengths of records into their offsets.
func ExamplePrefixReduce() {
	err := collective.RunLocal(context.Background(), 3, func(ctx context.Context, team *collective.Team) error {
		lengths := [][]int{{3, 1}, {4}, {1, 5, 9}}[team.Rank()]
		a, err := collective.Wrap(ctx, team, lengths)
		if err != nil {
			return err
		}
		if err := collective.PrefixReduce(ctx, a, a, collective.Sum, collective.Exclusive()); err != nil {
			return err
		}
		offsets := make([]int, a.Len())
		err = a.Get(ctx, offsets, 0)
		if err == nil && team.Rank() == 0 {
			fmt.Println(offsets)
		}
		return err
	})
	if err != nil {
		log.Fatal(err)
	}
	// Output: [0 3 4 8 9 14]
}

func ExampleAllReduceLoc() {
	err := collective.RunLocal(context.Background(), 2, func(ctx context.Context, team *collective.Team) error {
		readings := [][]float64{{12.5, math.NaN()}, {19.25, 7, 19.25}}[team.Rank()]
		a, err := collective.Wrap(ctx, team, readings)
		if err != nil {
			return err
		}
		for _, op := range []collective.Op{collective.Max, collective.MaxIgnoreNaN} {
			value, at, err := collective.AllReduceLoc(ctx, a, op)
			if err != nil {
				return err
			}
			if team.Rank() == 0 {
				fmt.Println(op, "is", value, "at", at)
			}
		}
		return nil
	})
	if err != nil {
		log.Fatal(err)
	}
	// Output:
	// max is NaN at 1
	// max-ignore-nan is 19.25 at 2
}

// Writing digits one after another is associative, but not commutative.
func ExampleAllReduceFunc() {
	err := collective.RunLocal(context.Background(), 3, func(ctx context.Context, team *collective.Team) error {
		type digits struct{ value, scale int }
		a, err := collective.Generate(ctx, team, 7, func(i int) digits { return digits{value: i + 1, scale: 10} })
		if err != nil {
			return err
		}
		number, err := collective.AllReduceFunc(ctx, a, func(left, right digits) digits {
			return digits{left.value*right.scale + right.value, left.scale * right.scale}
		})
		if err == nil && team.Rank() == 0 {
			fmt.Println(number.value)
		}
		return err
	})
	if err != nil {
		log.Fatal(err)
	}
	// Output: 1234567
}

func ExampleAllReduceEach() {
	err := collective.RunLocal(context.Background(), 3, func(ctx context.Context, team *collective.Team) error {
		votes := [][]int{{5, 0, 1}, {2, 2, 0}, {1, 7, 0}}[team.Rank()]
		err := collective.AllReduceEach(ctx, team, votes, votes, collective.Sum)
		if err == nil && team.Rank() == 0 {
			fmt.Println(votes)
		}
		return err
	})
	if err != nil {
		log.Fatal(err)
	}
	// Output: [8 9 1]
}

// The mean of each column of a table, whose four rows are shared out unevenly.
func ExampleAllReduceRows() {
	err := collective.RunLocal(context.Background(), 3, func(ctx context.Context, team *collective.Team) error {
		rows := [][]float64{
			{1, 10, 2, 20, 3, 30},
			{},
			{4, 40},
		}[team.Rank()]
		means := make([]float64, 2)
		err := collective.AllReduceRows(ctx, team, means, rows, collective.Mean)
		if err == nil && team.Rank() == 0 {
			fmt.Println(means)
		}
		return err
	})
	if err != nil {
		log.Fatal(err)
	}
	// Output: [2.5 25]
}

func ExampleTranspose() {
	err := collective.RunLocal(context.Background(), 2, func(ctx context.Context, team *collective.Team) error {
		const rows, columns = 2, 4
		src, err := collective.Generate(ctx, team, rows*columns, func(i int) int { return i }, collective.WholeRows(columns))
		if err != nil {
			return err
		}
		dst, err := collective.NewArray[int](ctx, team, rows*columns, collective.WholeRows(rows))
		if err != nil {
			return err
		}
		if err = collective.Transpose(ctx, dst, src, rows, columns); err == nil && team.Rank() == 0 {
			fmt.Println(src.Local(), dst.Local())
		}
		return err
	})
	if err != nil {
		log.Fatal(err)
	}
	// Output: [0 1 2 3] [0 4 1 5]
}

// Even numbers go to rank 0, and odd ones to rank 1.
func ExampleAllToAllV() {
	err := collective.RunLocal(context.Background(), 2, func(ctx context.Context, team *collective.Team) error {
		numbers := [][]int{{2, 1, 3, 5}, {4, 6, 8, 7}}[team.Rank()]
		counts := [][]int{{1, 3}, {3, 1}}[team.Rank()]
		received, from, err := collective.AllToAllV(ctx, team, nil, numbers, counts)
		if err == nil && team.Rank() == 0 {
			fmt.Println(received, from)
		}
		return err
	})
	if err != nil {
		log.Fatal(err)
	}
	// Output: [2 4 6 8] [1 3]
}

// The even ranks form one team, and the odd ranks another.
func ExampleTeam_Split() {
	err := collective.RunLocal(context.Background(), 5, func(ctx context.Context, team *collective.Team) error {
		half, err := team.Split(ctx, team.Rank()%2, team.Rank())
		if err != nil {
			return err
		}
		members := make([]int, half.Size())
		if err := collective.AllGather(ctx, half, members, []int{team.Rank()}); err != nil {
			return err
		}
		if team.Rank() == 0 {
			fmt.Println(members)
		}
		return half.Close(ctx)
	})
	if err != nil {
		log.Fatal(err)
	}
	// Output: [0 2 4]
}

// A range may span several ranks, none of which makes a matching call.
func ExampleArray_Get() {
	err := collective.RunLocal(context.Background(), 3, func(ctx context.Context, team *collective.Team) error {
		squares, err := collective.Generate(ctx, team, 9, func(i int) int { return i * i })
		if err != nil {
			return err
		}
		// The others must have filled their parts first.
		if err := team.Barrier(ctx); err != nil {
			return err
		}
		middle := make([]int, 5)
		err = squares.Get(ctx, middle, 2)
		if err == nil && team.Rank() == 0 {
			fmt.Println(middle)
		}
		return err
	})
	if err != nil {
		log.Fatal(err)
	}
	// Output: [4 9 16 25 36]
}

// A collective call on the array sees every earlier put, with no barrier.
func ExampleArray_Put() {
	err := collective.RunLocal(context.Background(), 3, func(ctx context.Context, team *collective.Team) error {
		a, err := collective.NewArray[int](ctx, team, 6)
		if err != nil {
			return err
		}
		if team.Rank() == 2 {
			if err := a.Put(ctx, []int{100, 20, 3}, 1); err != nil {
				return err
			}
		}
		sum, err := collective.AllReduce(ctx, a, collective.Sum)
		if err == nil && team.Rank() == 0 {
			fmt.Println(sum)
		}
		return err
	})
	if err != nil {
		log.Fatal(err)
	}
	// Output: 123
}

// A shared counter hands each of ten tasks to whichever rank asks first.
func ExampleAtomic() {
	err := collective.RunLocal(context.Background(), 4, func(ctx context.Context, team *collective.Team) error {
		counter, err := collective.NewArray[int](ctx, team, 1)
		if err != nil {
			return err
		}
		done := 0
		for {
			task, err := collective.Atomic(counter, 0).FetchAdd(ctx, 1)
			if err != nil {
				return err
			}
			if task >= 10 {
				break
			}
			done++
		}
		total, err := collective.AllReduceValue(ctx, team, done, collective.Sum)
		if err == nil && team.Rank() == 0 {
			fmt.Println(total, "tasks done")
		}
		return err
	})
	if err != nil {
		log.Fatal(err)
	}
	// Output: 10 tasks done
}

// In a cyclic layout, a weaker guarantee lets each rank fold its own elements and send one value.
// The last bits may then depend on the rank count, so only the first digits are printed.
func ExampleRequire() {
	err := collective.RunLocal(context.Background(), 4, func(ctx context.Context, team *collective.Team) error {
		terms, err := collective.Generate(ctx, team, 1_000_000, func(i int) float64 { return 1 / float64(i+1) }, collective.BlockSize(1))
		if err != nil {
			return err
		}
		sum, err := collective.AllReduce(ctx, terms, collective.Sum, collective.Require(collective.GPUToGPU))
		if err == nil && team.Rank() == 0 {
			fmt.Printf("%.10f\n", sum)
		}
		return err
	})
	if err != nil {
		log.Fatal(err)
	}
	// Output: 14.3927267229
}

// Ranks that disagree get an error that names the odd one out, rather than a hang or a wrong result.
func ExampleRankError() {
	err := collective.RunLocal(context.Background(), 4, func(ctx context.Context, team *collective.Team) error {
		op := collective.Sum
		if team.Rank() == 2 {
			op = collective.Max
		}
		_, err := collective.AllReduceValue(ctx, team, 1.0, op)
		return err
	})
	fmt.Println("mismatch:", errors.Is(err, collective.ErrMismatch))
	if fault, ok := errors.AsType[*collective.RankError](err); ok {
		fmt.Println("ranks:", fault.Ranks)
	}
	// Output:
	// mismatch: true
	// ranks: [2]
}
