package collective

import (
	"context"

	"github.com/rankfold/rankfold/internal/engine"
)

// A Team is one rank's handle on a group of ranks. Its collective methods and functions are
// for one goroutine at a time; the other methods are safe for any.
type Team engine.Team

func (t *Team) engine() *engine.Team { return (*engine.Team)(t) }

// Rank returns this rank's number in the team, from 0.
func (t *Team) Rank() int { return t.engine().Rank() }

// Size returns the number of ranks in the team.
func (t *Team) Size() int { return t.engine().Size() }

// HostRank returns this rank's number among the team's ranks on its host, from 0.
func (t *Team) HostRank() int { return t.engine().HostRank() }

// Barrier returns once all ranks have called it, and all their earlier puts have taken effect.
func (t *Team) Barrier(ctx context.Context) error { return t.engine().Barrier(ctx) }

// Notify is the first half of a [Team.Barrier], and returns at once. Until [Team.Wait], this
// rank may compute and use one-sided access, but makes no collective call on the team.
func (t *Team) Notify(ctx context.Context) error { return t.engine().Notify(ctx) }

// Wait is the second half of a [Team.Barrier]. It returns once all ranks have called
// [Team.Notify] or Barrier, and the puts that they made before that have taken effect.
func (t *Team) Wait(ctx context.Context) error { return t.engine().Wait(ctx) }

// Fence returns once this rank's earlier puts have taken effect. It is not collective.
func (t *Team) Fence(ctx context.Context) error { return t.engine().Fence(ctx) }

// Dup returns a new team of the same ranks, whose calls and failures are its own. It is collective.
func (t *Team) Dup(ctx context.Context) (*Team, error) {
	dup, err := t.engine().Dup(ctx)
	return (*Team)(dup), err
}

// Split returns the team of the ranks that give the same color, numbered in order of key and
// then of rank. It is collective. A rank that gives a negative color gets a nil team, on which
// [Team.Rank], [Team.Size], [Team.HostRank] and [Team.Done] panic.
func (t *Team) Split(ctx context.Context, color, key int) (*Team, error) {
	part, err := t.engine().Split(ctx, color, key)
	return (*Team)(part), err
}

// SplitByHost returns the team of the ranks on this host. It is collective.
func (t *Team) SplitByHost(ctx context.Context) (*Team, error) {
	part, err := t.engine().SplitByHost(ctx)
	return (*Team)(part), err
}

// Close waits for the other ranks, which may still be reading this one's data, and frees the
// team and its arrays. Closing the team that [Join] returned also closes those made from it,
// and leaves the job; ranks that still make calls on any of them get [ErrMismatch]. A broken
// team is freed too, and Close returns what broke it. Closing a closed or nil team does nothing.
func (t *Team) Close(ctx context.Context) error { return t.engine().Close(ctx) }

// Abort breaks the team on all ranks, which get [ErrAborted] with the text of cause, and frees
// it here. Aborting the team that [Join] returned takes this rank out of the job, and so
// breaks all its teams.
func (t *Team) Abort(cause error) { t.engine().Abort(cause) }

// Done is closed, with [Team.Err] set, once the team is broken or closed.
func (t *Team) Done() <-chan struct{} { return t.engine().Done() }

// Err returns what first broke the team, [ErrClosed] if it was closed unbroken, or nil.
func (t *Team) Err() error { return t.engine().Err() }
