package lane

import (
	"context"
	"errors"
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

// A Waiter turns a lane's attempts into waits. It polls for as long as the lane finds
// that worthwhile, touching no channel, timer or context, and then sleeps.
type Waiter struct {
	Bell       Bell            // the one that the lanes were opened with
	Halt, Gone <-chan struct{} // closing either calls off every wait
	Sleeping   func()          // if not nil, called before each sleep
}

// Reserve waits for room for a frame of n bytes.
func (w *Waiter) Reserve(ctx context.Context, l Lane, n int) ([]byte, error) {
	return w.wait(ctx, l, func() []byte { return l.Reserve(n) })
}

// Peek waits for a frame.
func (w *Waiter) Peek(ctx context.Context, l Lane) ([]byte, error) {
	return w.wait(ctx, l, l.Peek)
}

func (w *Waiter) wait(ctx context.Context, l Lane, try func() []byte) ([]byte, error) {
	for tries := 0; ; tries++ {
		if frame := try(); frame != nil {
			return frame, nil
		}
		if !l.Linger(tries) {
			break
		}
	}
	for {
		l.Watch()
		if frame := try(); frame != nil {
			return frame, nil
		}
		if w.Sleeping != nil {
			w.Sleeping()
		}
		select {
		case <-w.Bell:
			if frame := try(); frame != nil {
				return frame, nil
			}
		case <-ctx.Done():
			return nil, ctx.Err()
		case <-w.Halt:
			return nil, ErrHalted
		case <-w.Gone:
			return nil, ErrHalted
		}
	}
}
