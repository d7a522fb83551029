package collective

import (
	"context"

	"github.com/rankfold/rankfold/internal/engine"
)

// A Lock lets one rank of a team at a time into a critical section, in the order of their asking. A rank
// holds it, not a goroutine. It is not re-entrant: a rank's goroutines queue as other ranks do.
//
// Only [NewLock] and [Lock.Free] are collective. The other methods need nothing of other ranks' programs,
// and are safe from any goroutine.
type Lock engine.Lock

func (l *Lock) engine() *engine.Lock { return (*engine.Lock)(l) }

// NewLock returns a lock that nobody holds. It belongs to the team, and ends with it.
func NewLock(ctx context.Context, t *Team) (*Lock, error) {
	l, err := t.engine().NewLock(ctx)
	return (*Lock)(l), err
}

// Lock sleeps until this rank holds the lock. If ctx ends first, the rank leaves the queue and the team
// stays usable. If the holder closes the team or frees the lock instead of unlocking, Lock breaks the
// team with [ErrMismatch].
func (l *Lock) Lock(ctx context.Context) error {
	_, err := l.engine().Acquire(ctx, true)
	return err
}

// TryLock takes the lock if nobody holds it, and reports whether it did.
func (l *Lock) TryLock(ctx context.Context) (bool, error) { return l.engine().Acquire(ctx, false) }

// Unlock is a [Team.Fence], so that the next holder sees this rank's puts, and then passes the lock on. It
// is [ErrInvalid] unless this rank holds the lock. If it returns ctx's error, the rank still does.
func (l *Lock) Unlock(ctx context.Context) error { return l.engine().Unlock(ctx) }

// Free waits for all ranks, and frees the lock.
func (l *Lock) Free(ctx context.Context) error { return l.engine().Free(ctx) }
