package lane

import (
	"context"
	"errors"
	"slices"
)

// A Bell wakes a goroutine that sleeps on some lanes. It may ring for nothing.
type Bell chan struct{}

// NewBell returns a bell that has not rung.
func NewBell() Bell { return make(Bell, 1) }

// Ring wakes the sleeper, or else cuts its next sleep short. It never blocks, and a
// nil bell ignores it.
func (b Bell) Ring() {
	select {
	case b <- struct{}{}:
	default:
	}
}

// ErrHalted is what a wait returns when it was called off.
var ErrHalted = errors.New("halted")

// A Waiter turns attempts on lanes into waits. It polls for as long as a lane finds
// that worthwhile, touching no channel, timer or context, and then sleeps.
type Waiter struct {
	Bell       Bell            // the one that the lanes were opened with
	Other      Bell            // if not nil, the one that some of them were
	Halt, Gone <-chan struct{} // closing either calls off every wait
	Sleeping   func()          // if not nil, called before each sleep

	Spins int   // the tries before a wait is timed; no more than its lanes make without a pause
	Peer  int   // whom the next wait is for, as the meter will show
	Meter Meter // times the waits
}

// Reserve waits for room for a frame of n bytes.
func (w *Waiter) Reserve(ctx context.Context, l Lane, n int) (frame []byte, err error) {
	err = w.Until(ctx, func() bool {
		frame = l.Reserve(n)
		return frame != nil
	}, l)
	return frame, err
}

// Peek waits for a frame.
func (w *Waiter) Peek(ctx context.Context, l Lane) (frame []byte, err error) {
	for tries := range w.Spins { // Until's own loop, without its calls through a function: small calls wait here
		if frame = l.Peek(); frame != nil {
			return frame, nil
		}
		l.Backoff(tries)
	}
	err = w.afterSpins(ctx, func() bool {
		frame = l.Peek()
		return frame != nil
	}, l)
	return frame, err
}

// Until waits for any of several lanes. try makes the attempts that the caller is waiting on,
// with Reserve or Peek, and reports whether one of them has succeeded.
func (w *Waiter) Until(ctx context.Context, try func() bool, lanes ...Lane) error {
	for tries := range w.Spins {
		if try() {
			return nil
		}
		backoff(lanes, tries)
	}
	return w.afterSpins(ctx, try, lanes...)
}

// backoff pauses as the first lane does that wants to go on polling, and reports whether there is one.
func backoff(lanes []Lane, tries int) bool {
	return slices.ContainsFunc(lanes, func(l Lane) bool { return l.Backoff(tries) })
}

// afterSpins is the part of a wait that is timed.
func (w *Waiter) afterSpins(ctx context.Context, try func() bool, lanes ...Lane) error {
	if try() {
		return nil
	}
	w.Meter.begin(w.Peer)
	defer w.Meter.end()
	for tries := w.Spins; backoff(lanes, tries); tries++ {
		if try() {
			return nil
		}
	}
	return w.SleepUntil(ctx, try, lanes...)
}

// SleepUntil is the end of Until, for a caller whose try has just failed and that should not poll.
func (w *Waiter) SleepUntil(ctx context.Context, try func() bool, lanes ...Lane) error {
	for {
		for _, l := range lanes {
			l.Watch()
		}
		if try() {
			return nil
		}
		if w.Sleeping != nil {
			w.Sleeping()
		}
		select {
		case <-w.Bell:
		case <-w.Other:
		case <-ctx.Done():
			return ctx.Err()
		case <-w.Halt:
			return ErrHalted
		case <-w.Gone:
			return ErrHalted
		}
		if try() {
			return nil
		}
	}
}
