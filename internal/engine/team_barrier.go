package engine

import (
	"context"
	"errors"
	"fmt"

	"github.com/rankfold/rankfold/internal/engine/exchange"
	"github.com/rankfold/rankfold/internal/engine/signature"
	"github.com/rankfold/rankfold/internal/fault"
	"github.com/rankfold/rankfold/internal/lane"
)

// Fence returns once all of this rank's earlier puts, on any team, have taken effect.
func (t *Team) Fence(ctx context.Context) error {
	if t.isNone() {
		return errNoTeam
	}
	return t.fence(ctx, "Fence")
}

func (t *Team) fence(ctx context.Context, what string) error {
	if cause := t.failed(); cause != nil {
		return cause.err
	}
	err := ctx.Err()
	if err == nil {
		err = t.world.rma.Fence(ctx, t.halt)
	}
	if err != nil {
		return t.explain(what, err)
	}
	return t.Err() // the service skips ranks that are gone, whose loss has broken the team by then
}

// explain turns the error of a one-sided operation into the caller's.
func (t *Team) explain(what string, err error) error {
	switch {
	case err == nil:
		return nil
	case errors.Is(err, lane.ErrHalted) && t.Err() != nil:
		return t.Err()
	}
	return fmt.Errorf("%s: %w", what, err)
}

// Barrier completes this rank's puts, and returns once all ranks have done so.
func (t *Team) Barrier(ctx context.Context) error {
	return t.run(ctx, &signature.Signature{Kind: signature.Barrier}, nil, (*call).barrier)
}

// BarrierAfter is Barrier after some work of this rank's own. If that fails or panics, all ranks fail.
func (t *Team) BarrierAfter(ctx context.Context, work func() error) (err error) {
	failed := errPanicked
	defer func() { err = t.run(ctx, &signature.Signature{Kind: signature.Barrier}, failed, (*call).barrier) }()
	failed = work()
	return nil
}

// Vote is one round of an elastic group's Keep or Commit, and gives all ranks the flags that any has
// set. This rank's are what mine returns, which it may take its time over.
func (t *Team) Vote(ctx context.Context, kind signature.Kind, mine func() (exchange.Flags, error)) (all exchange.Flags, err error) {
	err = t.run(ctx, &signature.Signature{Kind: kind}, nil, func(c *call) error {
		if all, err = mine(); err == nil {
			all, err = c.exchange(all, nil)
		}
		return err
	})
	return all & (exchange.Regroup | exchange.Save), err
}

func (c *call) barrier() error {
	if err := c.team.world.rma.Fence(c.context(), c.team.halt); err != nil {
		return err
	}
	return c.sync()
}

// A splitBarrier is a Barrier that runs on a goroutine of its own, because the others
// need this rank's part in the exchange while its program is busy.
type splitBarrier struct {
	ended   chan struct{}
	err     error // set before ended is closed
	waitCtx lateContext
}

// Notify begins a Barrier.
func (t *Team) Notify(ctx context.Context) error {
	c, err := t.begin(ctx, &signature.Signature{Kind: signature.Barrier}, nil)
	if err != nil {
		return err
	}
	split := &splitBarrier{ended: make(chan struct{}), waitCtx: lateContext{Context: context.Background(), done: make(chan struct{})}}
	c.peers.Context = &split.waitCtx
	t.split.Store(split)
	go func() {
		defer close(split.ended)
		split.err = c.complete((*call).barrier)
	}()
	return nil
}

// Wait ends the Barrier that Notify began.
func (t *Team) Wait(ctx context.Context) error {
	if t == nil {
		return errNoTeam
	}
	split := t.split.Swap(nil)
	if split == nil {
		return t.run(ctx, &signature.Signature{Kind: signature.Barrier}, fault.Invalid("Wait without Notify"), nil)
	}
	select {
	case <-split.ended:
	case <-ctx.Done():
		split.waitCtx.end(ctx.Err())
		<-split.ended
	}
	return split.err
}

// A lateContext stands in for a context that is not known yet. Unlike a cancellable
// one, it can pass on that a deadline was exceeded.
type lateContext struct {
	context.Context
	done chan struct{}
	err  error
}

func (l *lateContext) end(err error) {
	l.err = err
	close(l.done)
}

func (l *lateContext) Done() <-chan struct{} { return l.done }

func (l *lateContext) Err() error {
	select {
	case <-l.done:
		return l.err
	default:
		return nil
	}
}
