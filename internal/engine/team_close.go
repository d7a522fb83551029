package engine

import (
	"context"
	"errors"
	"fmt"

	"github.com/rankfold/rankfold/internal/control/job"
	"github.com/rankfold/rankfold/internal/engine/exchange"
	"github.com/rankfold/rankfold/internal/engine/signature"
	"github.com/rankfold/rankfold/internal/fault"
	"github.com/rankfold/rankfold/internal/lane"
	"github.com/rankfold/rankfold/internal/tuning"
)

var closed = &failure{err: fmt.Errorf("the team is %w", fault.ErrClosed)}

// Close waits for all ranks and frees the team. The root team's takes the teams derived
// from it along, and leaves the job. On a broken team it frees, and returns the cause.
func (t *Team) Close(ctx context.Context) error {
	if t.isNone() || t.cause.Load() == closed {
		return nil
	}
	if t.isRoot() {
		return t.closeJob(ctx)
	}
	return t.conclude(t.run(ctx, &signature.Signature{Kind: signature.Close}, nil, (*call).close))
}

// close is the Close of any team but the root.
func (c *call) close() error {
	f, err := c.letGo(c.announceClose(c.team))
	if err != nil || !f.Has(exchange.Messaged) {
		return err
	}
	return c.checkReceived(c.team)
}

// letGo is an exchange, after which the ranks unmap the GPU memory that they have lent each other.
func (c *call) letGo(f exchange.Flags) (exchange.Flags, error) {
	f, err := c.exchange(f|lentIf(c.sharer.Lending()), nil)
	if err != nil || !f.Has(exchange.Lent) {
		return f, err
	}
	return f, c.sharer.Reclaim()
}

// lentIf returns the flags with which a rank asks for its GPU memory back.
func lentIf(lent bool) exchange.Flags {
	if lent {
		return exchange.Lent
	}
	return 0
}

// conclude frees the team after its Close call, which has ended with err.
func (t *Team) conclude(err error) error {
	if err != nil {
		t.Abort(err)
		return err
	}
	t.end(closed)
	return nil
}

func (t *Team) closeJob(ctx context.Context) error {
	w := t.world
	w.job.Retire()
	derived := w.closeDerived()
	err := t.run(ctx, &signature.Signature{Kind: signature.Close}, nil, func(c *call) error {
		w.closing.Store(true)
		err := c.closeAll(derived)
		if errors.Is(err, lane.ErrHalted) && t.cause.Load() == closed { // by world.AllClosing
			return nil
		}
		return err
	})
	if t.cause.Load() == closed { // AllClosing may also come while this rank is giving the call up
		err = nil
	}
	derived.finish(t.cause.Load())
	if err := t.conclude(err); err != nil {
		return firstError(derived.mismatch, err)
	}
	w.job.Finish()
	ctx, cancel := context.WithTimeout(ctx, w.job.Silence)
	defer cancel()
	return firstError(derived.mismatch, w.leave(ctx, true))
}

// closeAll is close for the root team, and ends the derived teams once all ranks have arrived.
func (c *call) closeAll(derived *closer) error {
	w := c.team.world
	teams := w.liveTeams()
	f, err := c.exchange(c.announceClose(teams...)|lentIf(w.ledger.Used()), nil)
	if err == nil && f.Has(exchange.Messaged) {
		err = c.checkReceived(teams...)
	}
	if err != nil {
		return err
	}
	derived.finish(closed)
	if !f.Has(exchange.Lent) {
		return nil
	}
	return c.sharer.ReclaimAll(len(w.liveTeams()) > 1) // a team keeps its mappings until its call returns
}

// Abort breaks the team on all ranks and frees it here. The root team's leaves the job.
func (t *Team) Abort(cause error) {
	if t.isNone() || t.cause.Load() == closed {
		return
	}
	if cause == nil {
		cause = errors.New("no cause given")
	}
	err := fault.Blame([]int{t.rank}, "%w by rank %d: %w", fault.ErrAborted, t.rank, cause)
	t.breakWith(t.abortion(err, cause.Error(), t.currentCall()))
	first := t.cause.Load()
	if !t.end(first) || !t.isRoot() {
		return
	}

	// Whoever hears that this rank has left should hear the first cause before it.
	w := t.world
	w.job.Announce(first.notice)
	w.job.Announce(job.Notice{Failure: job.Left, Ranks: []int{w.job.Rank}, Text: cause.Error()})
	w.endDerived(first)
	ctx, cancel := context.WithTimeout(context.Background(), tuning.LastWords)
	defer cancel()
	if err := w.leave(ctx, false); err != nil {
		w.job.Log.Warn("leaving the job", "error", err)
	}
}

// end frees the team now, or when its call returns. It reports whether it was the first to.
func (t *Team) end(cause *failure) bool {
	t.record(cause)
	t.haltNow()
	before := t.state.Or(ended)
	if before&(inCall|ended) == 0 {
		t.release()
	}
	if split := t.split.Load(); split != nil { // its goroutine may be the one to free the team
		<-split.ended
	}
	return before&ended == 0
}

func (t *Team) release() {
	w, c := t.world, &t.call
	c.peers.Drop()
	t.mail.Close()
	t.closings.End()
	if c.relay.near != nil {
		c.relay.near.Drop()
	}
	err := errors.Join(c.devices.close(), c.sharer.Close())
	for s := range t.arrays {
		err = errors.Join(err, s.release())
	}
	for p := range t.onGPUs {
		err = errors.Join(err, p.release())
	}
	if err != nil {
		w.job.Log.Warn("freeing a team", "error", err)
	}

	w.mu.Lock()
	defer w.mu.Unlock()
	delete(w.teams, t.id)
	w.ended.Add(t.id, t.calls())
}
