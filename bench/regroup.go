package main

import (
	"context"
	"errors"
	"fmt"
	"os"
	"strconv"
	"syscall"
	"time"

	"github.com/rankfold/rankfold/collective"
	"github.com/rankfold/rankfold/elastic"
)

// regroup times a change of an elastic group: the "kill" of one of four members, or a "newcomer" to three.
func regroup(change, transport string, stateBytes int) probe {
	return probe{key: "regroup " + change + transport, label: "rankfold", run: func(m *machine) (sample, error) {
		return m.printedTime(m.rankfold, "run", "-n", "4", "--elastic", "--transport", transport, "--", m.self, childCommand, change, strconv.Itoa(stateBytes))
	}}
}

// runMember commits an array again and again, until the members change. The time is from the start of
// the last commit, or from just before the kill, until Keep has restored the array on all members.
func runMember(change string, stateBytes int) error {
	const commitsBeforeKill = 3
	startSize := 4
	if change == "newcomer" {
		startSize = 3
		if os.Getenv("RANKFOLD_RANK") == "3" {
			time.Sleep(time.Second)
		}
	}
	var changedAt time.Time
	return elastic.Run(context.Background(), func(ctx context.Context, g *elastic.Group) error {
		team, commits := g.Team(), 0
		a, err := collective.NewArray[int64](ctx, team, stateBytes/8)
		if err != nil {
			return err
		}
		if err := g.Keep(ctx, elastic.Array("a", a), elastic.Value("commits", &commits)); err != nil {
			return err
		}
		if commits > 0 {
			return printRegrouping(ctx, a, changedAt)
		}
		if err := a.Fill(func(i int) int64 { return int64(i) }); err != nil {
			return err
		}
		for err == nil {
			changedAt = time.Now()
			if change == "kill" && commits == commitsBeforeKill && team.Rank() == 0 {
				err = syscall.Kill(os.Getpid(), syscall.SIGKILL)
			}
			commits++
			err = errors.Join(err, g.Commit(ctx))
		}
		return err
	}, elastic.StartSize(startSize))
}

// printRegrouping prints the longest time since changedAt, which is zero on a newcomer, if a is whole.
func printRegrouping(ctx context.Context, a *collective.Array[int64], changedAt time.Time) error {
	if err := a.Team().Barrier(ctx); err != nil {
		return err
	}
	var elapsed time.Duration
	if !changedAt.IsZero() {
		elapsed = time.Since(changedAt)
	}
	for i, v := range a.Local() {
		if v != int64(a.GlobalIndex(i)) {
			return fmt.Errorf("element %d was restored as %d", a.GlobalIndex(i), v)
		}
	}
	longest, err := collective.AllReduceValue(ctx, a.Team(), elapsed.Microseconds(), collective.Max)
	if err == nil && a.Team().Rank() == 0 {
		fmt.Println(longest)
	}
	return err
}
