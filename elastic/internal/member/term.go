package member

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"github.com/rankfold/rankfold/collective"
	"github.com/rankfold/rankfold/elastic/internal/roster"
	"github.com/rankfold/rankfold/internal/control/bus"
	"github.com/rankfold/rankfold/internal/engine"
	"github.com/rankfold/rankfold/internal/engine/exchange"
	"github.com/rankfold/rankfold/internal/engine/signature"
	"github.com/rankfold/rankfold/internal/fault"
)

const (
	// cancelDelay lets the program's calls report what broke the team, before its context ends.
	cancelDelay = 100 * time.Millisecond

	// maxEndingText keeps a record small.
	maxEndingText = 1000
)

// A term is a member's time in one membership, which runs as an ordinary job.
type term struct {
	*member
	record roster.Record
	rank   int
	team   *collective.Team
}

var errUnwound = errors.New("the member's function panicked or ended its goroutine")

// serve does a membership's work. An error means that the member can work in no other either.
func (m *member) serve(record roster.Record) (roster.Report, error) {
	t := &term{member: m, record: record, rank: record.Rank(m.roster.ID)}
	m.job.Log.Info("new membership", "epoch", record.Epoch, "rank", t.rank, "size", len(record.Members), "handover", record.IsHandover())
	if err := t.join(); err != nil {
		if isPassing(err) {
			return reportLoss(err), nil
		}
		return roster.Report{}, err
	}

	ctx, cancel := context.WithCancelCause(m.agent.alive)
	watched := make(chan struct{})
	go func() {
		defer close(watched)
		t.watch(ctx, cancel)
	}()
	defer func() {
		t.team.Abort(errUnwound) // every return has ended the team already
		cancel(nil)
		<-watched
	}()
	if record.IsHandover() {
		return t.handOver(ctx)
	}
	return t.call(ctx), nil
}

// join gives up once it is clear that some member will not come.
func (t *term) join() error {
	ctx, cancel := context.WithCancel(t.agent.alive)
	defer cancel()
	go func() {
		defer cancel()
		_ = t.agent.await(ctx, nil, func(m *roster.Machine) bool { return m.IsSuperseded() || m.IsDeserted() || m.Missing() != nil })
	}()
	job := *t.job
	job.Attempt, job.Rank, job.Size = fmt.Sprint("epoch-", t.record.Epoch), t.rank, len(t.record.Members)
	if isFirst := t.record.Members[0].Since == t.record.Epoch && !t.record.Committed; job.Trace != "" && !isFirst {
		job.Trace = filepath.Join(job.Trace, job.Attempt)
	}
	team, err := t.network.Join(ctx, &job)
	t.team = (*collective.Team)(team)
	if err != nil {
		return cmp.Or(ctx.Err(), err)
	}
	return nil
}

// isPassing reports whether joining may succeed in another membership.
func isPassing(err error) bool {
	return isFromAfar(err) || errors.Is(err, context.Canceled) || errors.Is(err, bus.ErrNoServer)
}

func isFromAfar(err error) bool {
	return errors.Is(err, fault.ErrRankLost) || errors.Is(err, fault.ErrAborted)
}

// watch breaks the team as soon as the agent knows it to be doomed, and then ends the program's context.
func (t *term) watch(ctx context.Context, cancel context.CancelCauseFunc) {
	var missing []int
	err := t.agent.await(ctx, t.team.Done(), func(m *roster.Machine) bool {
		missing = m.Missing()
		return missing != nil || m.IsSuperseded()
	})
	if team := (*engine.Team)(t.team); team.Err() == nil {
		switch {
		case err != nil:
			team.DeclareLost([]int{t.rank}, "gave up its place: "+context.Cause(ctx).Error())
		case missing != nil:
			team.DeclareLost(missing, "has ended, or left the group")
		default:
			team.DeclareLost([]int{t.rank}, "was given up by the group")
		}
	}
	select {
	case <-time.After(cancelDelay):
		cancel(t.team.Err())
	case <-ctx.Done():
	}
}

// call runs the program's function, and ends the team.
func (t *term) call(ctx context.Context) roster.Report {
	inner, release := context.WithCancelCause(ctx)
	defer release(nil)
	g := &Group{term: t, release: release}
	err := t.f(inner, g)
	if err == nil {
		t.finishedIn = t.record.Epoch
	}

	switch {
	case errors.Is(g.err, ErrRegroup):
		return reportLoss(t.team.Close(ctx))
	case errors.Is(g.err, ErrStateLost):
		_ = t.team.Close(ctx) // which lets the others come to the same verdict
		return roster.Report{Outcome: roster.StateLost}
	case g.stateDiffers:
		t.failure = cmp.Or(err, g.err)
		t.team.Abort(t.failure)
		return roster.Report{}
	case errors.Is(t.team.Err(), fault.ErrClosed) && err == nil:
		err = fault.Invalid("the function closed the group's team, which is for Run to do")
	case err == nil:
		// Closing is a barrier: once it succeeds anywhere, the function has returned nil everywhere.
		if err = t.team.Close(ctx); err == nil {
			return roster.Report{Outcome: roster.Finished}
		}
	}
	return t.fail(err)
}

// fail ends the team with the function's error, and says what follows from whichever failure came first.
func (t *term) fail(err error) roster.Report {
	isOwn := t.isOwnFault(err)
	cause := t.team.Err()
	t.team.Abort(err)
	switch {
	case isMismatchOfCalls(cause):
		if !errors.Is(err, fault.ErrMismatch) && !isFromAfar(err) { // which may be why its calls were others
			t.failure = fmt.Errorf("%w; and %w", err, cause)
		}
		return reportMismatch(cause)
	case isOwn:
		t.failure = err
		return roster.Report{}
	}
	return reportLoss(cause)
}

func isMismatchOfCalls(cause error) bool {
	_, isBlamed := errors.AsType[*fault.RankError](cause)
	return isBlamed && errors.Is(cause, fault.ErrMismatch) && !errors.Is(cause, fault.ErrAborted)
}

// isOwnFault reports whether err, which has ended the member's work, is the team's first failure.
func (t *term) isOwnFault(err error) bool {
	if isFromAfar(err) || isMismatchOfCalls(err) { // perhaps on a derived team, whose culprit has yet to return
		(*engine.Team)(t.team).Escalate()
	}
	cause := t.team.Err()
	if t.agent.alive.Err() != nil || errors.Is(cause, fault.ErrRankLost) {
		return false
	}
	blame, isBlamed := errors.AsType[*fault.RankError](cause)
	return !isBlamed || !errors.Is(cause, fault.ErrAborted) || slices.Contains(blame.Ranks, t.rank)
}

// reportLoss returns the report of a team that ended with err, which may be nil.
func reportLoss(err error) roster.Report {
	if blame, ok := errors.AsType[*fault.RankError](err); ok && errors.Is(err, fault.ErrRankLost) && !errors.Is(err, fault.ErrAborted) {
		return roster.Report{Lost: blame.Ranks}
	}
	return roster.Report{}
}

func reportMismatch(err error) roster.Report {
	text := strings.Replace(err.Error(), fault.ErrMismatch.Error()+": ", "", 1)
	return roster.Report{Outcome: roster.Mismatched, Text: text[:min(len(text), maxEndingText)]}
}

// breakTeam makes err the cause of the team's failure, unless it has one, and leaves its arrays in place.
func (t *term) breakTeam(ctx context.Context, call signature.Kind, err error) {
	_, _ = (*engine.Team)(t.team).Vote(ctx, call, func() (exchange.Flags, error) { return 0, err })
}
