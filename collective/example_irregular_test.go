package collective_test

import (
	"context"
	"fmt"
	"log"

	"github.com/rankfold/rankfold/collective"
)

// Each rank fetches the row before its own and the row after them, in a grid whose ends meet.
func ExamplePlan() {
	err := collective.RunLocal(context.Background(), 3, func(ctx context.Context, team *collective.Team) error {
		const rows, columns = 6, 2
		u, err := collective.Generate(ctx, team, rows*columns, func(i int) int { return i }, collective.WholeRows(columns))
		if err != nil {
			return err
		}
		lo, hi := collective.Share(rows, team.Rank(), team.Size())
		plan, err := collective.NewPlan(ctx, u, []int{(lo + rows - 1) % rows, hi % rows}, collective.Width(columns))
		if err != nil {
			return err
		}
		halo := make([]int, 2*columns)
		err = plan.Fetch(ctx, halo, u)
		if err == nil && team.Rank() == 0 {
			fmt.Println(halo[:columns], u.Local(), halo[columns:])
		}
		return err
	})
	if err != nil {
		log.Fatal(err)
	}
	// Output: [10 11] [0 1 2 3] [4 5]
}

// Rank 1 hands rank 0 an item, with no barrier.
func ExampleArray_PutSignal() {
	err := collective.RunLocal(context.Background(), 2, func(ctx context.Context, team *collective.Team) error {
		inbox, err := collective.NewArray[float64](ctx, team, 2, collective.BlockSize(0))
		if err != nil {
			return err
		}
		counts, err := collective.NewArray[uint64](ctx, team, 1)
		if err != nil {
			return err
		}
		filled := collective.Atomic(counts, 0)
		if team.Rank() == 1 {
			return inbox.PutSignal(ctx, []float64{1.5, 2.5}, 0, filled, 1)
		}
		if _, err := filled.WaitUntil(ctx, func(n uint64) bool { return n > 0 }); err != nil {
			return err
		}
		fmt.Println(inbox.Local())
		return nil
	})
	if err != nil {
		log.Fatal(err)
	}
	// Output: [1.5 2.5]
}

// Each rank passes a message to the next, in a ring.
func ExampleSendRecv() {
	err := collective.RunLocal(context.Background(), 3, func(ctx context.Context, team *collective.Team) error {
		next, previous := (team.Rank()+1)%team.Size(), (team.Rank()+team.Size()-1)%team.Size()
		greeting := fmt.Appendf(nil, "hello from rank %d", team.Rank())
		received, err := collective.SendRecv(ctx, team, nil, greeting, next, previous)
		if err == nil && team.Rank() == 0 {
			fmt.Println(string(received))
		}
		return err
	})
	if err != nil {
		log.Fatal(err)
	}
	// Output: hello from rank 2
}
