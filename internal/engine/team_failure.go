package engine

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/rankfold/rankfold/internal/control/job"
	"github.com/rankfold/rankfold/internal/engine/exchange"
	"github.com/rankfold/rankfold/internal/engine/signature"
	"github.com/rankfold/rankfold/internal/fault"
	"github.com/rankfold/rankfold/internal/lane"
)

// finishGrace is how long a call may go on after the team broke in a later one. The
// culprit has finished this call, so all that it needs is on its way.
const finishGrace = 500 * time.Millisecond

// A failure is why a team is broken or closed.
type failure struct {
	err    error
	notice job.Notice // as the other ranks are told
}

// Done is closed once the team is broken or closed.
func (t *Team) Done() <-chan struct{} { return t.done }

// Err returns the first cause of the team's breaking or closing, or nil.
func (t *Team) Err() error {
	if t.isNone() {
		return errNoTeam
	}
	if f := t.failed(); f != nil {
		return f.err
	}
	return nil
}

// failed returns the first cause, or nil. Done is closed just after that is set, and whoever is told of it must find Done closed.
func (t *Team) failed() *failure {
	f := t.cause.Load()
	if f != nil {
		<-t.done
	}
	return f
}

// record reports whether f is the first cause.
func (t *Team) record(f *failure) bool {
	first := t.cause.CompareAndSwap(nil, f)
	if first {
		if f != closed && !t.isRoot() {
			t.world.derived.Store(f)
		}
		close(t.done)
	}
	<-t.done // as in failed
	return first
}

func (t *Team) haltNow() { t.halts.Do(func() { close(t.halt) }) }

// hear breaks the team if a notice, of this team or of a departure, concerns it.
func (t *Team) hear(n job.Notice) {
	if n.Failure == job.Left && t.cause.Load() != nil {
		return
	}
	local := n
	local.Ranks, local.Late = t.ranksOf(n.Ranks), t.ranksOf(n.Late)
	if len(local.Ranks) == 0 && !slices.Contains(n.Ranks, t.world.job.Rank) {
		return
	}
	if n.Failure != job.Mismatch && !slices.Equal(local.Ranks, n.Ranks) {
		local.Text += " (" + fault.Name(n.Ranks) + " of the job)"
	}
	first := t.record(&failure{local.Err(), n})
	cannotFinish := n.Failure == job.Lost || !n.Departure() && t.calls() >= n.Call
	if cannotFinish {
		t.haltNow()
	} else if first {
		time.AfterFunc(finishGrace, t.haltNow)
	}
}

// ranksOf translates ranks of the job, leaving out those that are not in the team.
func (t *Team) ranksOf(members []int) []int {
	var ranks []int
	for _, member := range members {
		if rank := slices.Index(t.members, member); rank >= 0 {
			ranks = append(ranks, rank)
		}
	}
	slices.Sort(ranks)
	return ranks
}

func (t *Team) membersOf(ranks []int) []int {
	members := make([]int, len(ranks))
	for i, rank := range ranks {
		members[i] = t.members[rank]
	}
	return members
}

// abortion is the failure of this rank with err, from the given call on.
func (t *Team) abortion(err error, text string, call uint64) *failure {
	return &failure{err, job.Notice{Failure: job.Aborted, Ranks: []int{t.world.job.Rank}, Team: t.id, Call: call, Text: text}}
}

// breakWith breaks the team on all ranks, unless it is broken.
func (t *Team) breakWith(f *failure) {
	if t.record(f) {
		t.world.job.Announce(f.notice)
	}
	t.haltNow()
}

// disagree breaks the team with a mismatch for which some ranks are at fault, and returns it.
func (t *Team) disagree(ranks []int, format string, args ...any) error {
	n := job.Notice{Failure: job.Mismatch, Ranks: ranks, Team: t.id, Call: t.currentCall(), Text: fmt.Sprintf(format, args...)}
	err := n.Err()
	n.Ranks = t.membersOf(ranks)
	t.breakWith(&failure{err, n})
	return err
}

// Lose tells all ranks, this one too, what a transport would if this rank's process had died.
func (t *Team) Lose() {
	if !t.isNone() {
		t.DeclareLost([]int{t.rank}, "ended without leaving the job")
	}
}

// DeclareLost tells all ranks, this one too, that some ranks of the team are lost. how follows their names in the error.
func (t *Team) DeclareLost(ranks []int, how string) {
	t.world.job.Announce(job.Notice{Failure: job.Lost, Ranks: t.membersOf(ranks), Text: how})
}

// Escalate breaks the team of all ranks with the latest failure of any other team of this rank, if there
// has been one. The same ranks are at fault.
func (t *Team) Escalate() {
	if f := t.world.derived.Load(); f != nil && t.Err() == nil {
		n := f.notice
		n.Team, n.Call = t.id, 0
		t.world.job.Announce(n)
	}
}

// A unanimous error is one that every rank finds by itself in the same call.
type unanimous struct{ error }

func (u unanimous) Unwrap() error { return u.error }

// fail breaks the team with the error of the current call, and returns what to report.
func (c *call) fail(err error) error {
	t := c.team
	var disagreed *signature.Mismatch
	var pair exchange.PairMismatch
	switch {
	case errors.As(err, &disagreed):
		return t.disagree(disagreed.Ranks, "%s", disagreed.Text)
	case errors.As(err, &pair):
		ranks := []int{min(c.rank, pair.Peer), max(c.rank, pair.Peer)}
		return t.disagree(ranks, "%v on rank %d: %v, or gives another plan, array or choice of options", &c.sig, c.rank, pair)
	case errors.Is(err, lane.ErrHalted) && c.context().Err() == nil:
		return t.Err()
	case errors.Is(err, lane.ErrHalted):
		err = c.context().Err()
	}
	if err == c.context().Err() { //nolint:errorlint // only the context's own error, not one that wraps another's
		return c.giveUp()
	}
	from := c.sig.Call
	if errors.As(err, new(unanimous)) {
		from++ // let the others reach the same verdict
	}
	err = fmt.Errorf("%v: %w", &c.sig, err)
	t.breakWith(t.abortion(err, err.Error(), from))
	return err
}

// giveUp breaks the team because the call's context has ended, and returns what to report.
func (c *call) giveUp() error {
	t, err := c.team, errorOf(c.context())
	var roll job.Roll
	if errors.Is(err, context.DeadlineExceeded) {
		roll = t.world.job.Absent(t.id, c.sig.Call, t.members, true, t.done)
		if first := t.cause.Load(); first != nil && first.notice.Call == c.sig.Call && first.notice.Late != nil {
			roll.Absent = first.notice.Late
		}
	}
	if late := t.ranksOf(roll.Absent); len(late) > 0 {
		err = fault.BlameLate(late, late, "%w: %s had not arrived", err, fault.Name(late))
	}
	err = fmt.Errorf("%v: %w", &c.sig, err)
	f := t.abortion(err, err.Error(), c.sig.Call)
	f.notice.Late = roll.Absent
	if roll.Reported && t.record(f) {
		t.world.job.Second(f.notice)
	}
	t.breakWith(f)
	return err
}

// errorOf returns the error of a context that has ended, with its cause.
func errorOf(ctx context.Context) error {
	err := ctx.Err()
	if cause := context.Cause(ctx); !errors.Is(cause, err) {
		return fmt.Errorf("%w (%w)", err, cause)
	}
	return err
}

// making is what the current call creates. The call may succeed on the other ranks although it
// fails here, and they then have their side of it.
type making struct {
	team   uint64 // its id, or 0
	arrays [2]*store
	count  int // of those
}

// unmake takes back what a failed call has made. An array's users on other ranks hear that its
// team is broken.
func (c *call) unmake(cause error) {
	t := c.team
	for _, s := range c.making.arrays[:c.making.count] {
		delete(t.arrays, s)
		if err := s.release(); err != nil {
			t.world.job.Log.Warn("freeing an array", "error", err)
		}
	}
	if c.making.team != 0 && !errors.Is(cause, fault.ErrMismatch) {
		n := t.abortion(cause, "the call that made the team failed: "+cause.Error(), 1).notice
		n.Team = c.making.team
		t.world.job.Announce(n)
	}
}
