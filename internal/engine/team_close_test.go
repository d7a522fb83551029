package engine_test

import (
	"context"
	"sync"
	"testing"

	"github.com/rankfold/rankfold/collective"
	"github.com/rankfold/rankfold/internal/testing/jobtest"
)

// A stallingContext ends as soon as a call sleeps on it, and calls stall before it says so.
type stallingContext struct {
	context.Context
	cancel, stall func()
}

func (c stallingContext) Done() <-chan struct{} {
	c.cancel()
	return c.Context.Done()
}

func (c stallingContext) Err() error {
	err := c.Context.Err()
	if err != nil {
		c.stall()
	}
	return err
}

// Rank 1's context ends in Close. Before it can give the call up, rank 0 finishes and says goodbye.
func TestARankThatGivesUpCloseTooLateStillLeavesTheJob(t *testing.T) {
	givingUp := make(chan struct{})
	jobtest.Run(t, jobtest.NATS, 2, func(ctx context.Context, team *collective.Team) error {
		if team.Rank() == 0 {
			<-givingUp
			return nil
		}
		short, cancel := context.WithCancel(ctx)
		defer cancel()
		return team.Close(stallingContext{Context: short, cancel: cancel, stall: sync.OnceFunc(func() {
			close(givingUp)
			select {
			case <-team.Done():
			case <-ctx.Done():
			}
		})})
	})
}
