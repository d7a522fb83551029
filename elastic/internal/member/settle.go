package member

import (
	"context"
	"errors"
	"time"

	"github.com/rankfold/rankfold/elastic/internal/roster"
	"github.com/rankfold/rankfold/internal/engine"
	"github.com/rankfold/rankfold/internal/engine/exchange"
	"github.com/rankfold/rankfold/internal/engine/signature"
)

// vote is one round of Keep or Commit, under the name of that call. Its flags say what any member
// wants to follow the commit: exchange.Regroup and exchange.Save.
func (t *term) vote(ctx context.Context, call signature.Kind, mine exchange.Flags) (all exchange.Flags, err error) {
	return (*engine.Team)(t.team).Vote(ctx, call, func() (exchange.Flags, error) { return mine, nil })
}

// settle follows the staging of a snapshot, and succeeds once that is the group's commit. In the first
// round rank 0 learns that all have staged it. In the second all learn that it then held the lease.
func (t *term) settle(ctx context.Context, call signature.Kind, mine exchange.Flags) (all exchange.Flags, err error) {
	if all, err = t.vote(ctx, call, mine); err != nil {
		return all, err
	}
	if t.rank > 0 {
		return t.vote(ctx, call, all)
	}
	return (*engine.Team)(t.team).Vote(ctx, call, func() (exchange.Flags, error) {
		hasNewcomers, err := t.agent.awaitLease(ctx, t.team.Done())
		if errors.Is(err, errStopped) {
			err = t.team.Err()
		}
		if hasNewcomers {
			return all | exchange.Regroup, err
		}
		return all, err
	})
}

// markCommitted returns once the record says that the group has state to lose.
func (t *term) markCommitted(ctx context.Context) error {
	if t.record.Committed {
		return nil
	}
	if t.rank == 0 {
		t.agent.step(func(m *roster.Machine, _ time.Time) { m.MarkCommitted() })
	}
	_, err := t.settle(ctx, signature.Keep, 0)
	return err
}
