// Package member is the life of one member of an elastic group. It performs what packages roster and
// recovery decide.
//
// run.go goes from one membership to the next, and term.go is the work in one. group.go and keep.go
// are the calls that the program makes there, and handover.go is the work where it is not called.
// agent.go keeps the member's place meanwhile.
package member

import (
	"cmp"
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"sync"
	"sync/atomic"
	"time"

	"github.com/rankfold/rankfold/elastic/internal/recovery"
	"github.com/rankfold/rankfold/elastic/internal/roster"
	"github.com/rankfold/rankfold/elastic/internal/snapshot"
	"github.com/rankfold/rankfold/internal/control/roll"
	"github.com/rankfold/rankfold/internal/fault"
)

// The errors of package elastic, which says what each means.
var (
	ErrRegroup   = errors.New("the group is changing its members")
	ErrFinished  = errors.New("the group has finished without this member")
	ErrStateLost = errors.New("every copy of part of the group's last commit is lost; the next run of this name starts afresh")
)

var (
	errNoGrace = errors.New("the member's grace ran out before it could hand over or save a commit")
	errRewound = errors.New("the group's key in JetStream has vanished or gone back to an older value, so its members cannot be known")
)

// A Func is the program's work in one membership.
type Func func(context.Context, *Group) error

type member struct {
	*settings
	f     Func
	agent *agent

	caller  context.Context // whose end makes the member leave
	leaving atomic.Bool
	grace   struct {
		sync.Once
		*time.Timer
	}

	// These belong to the goroutine of Run.
	store      snapshot.Store
	savedAt    time.Time // when the group last wrote to its folder
	finishedIn uint64    // the last epoch in which f returned nil
	failure    error     // the member's own, with which it is leaving
}

func newID() string { return rand.Text()[:16] }

// Run takes part in a group until that ends, or the member has left it.
func Run(ctx context.Context, f Func, opts []Option) error {
	s, err := configure(opts)
	if err := cmp.Or(err, ctx.Err()); err != nil {
		return err
	}
	b, l, err := s.network.Connect(ctx, s.job)
	if err != nil {
		return fmt.Errorf("joining group %s: %w", s.job.Name, err)
	}
	m := &member{settings: s, f: f, caller: ctx, agent: startAgent(context.WithoutCancel(ctx), s, b, l)}
	defer m.close()
	defer context.AfterFunc(ctx, m.leave)()
	if s.Simulated != nil {
		defer context.AfterFunc(s.Simulated.Killed, func() { m.agent.fail(context.Cause(s.Simulated.Killed)) })()
	}

	roll.Report(ctx, b, s.launch, roll.Progress{Member: s.job.Member, MinSize: s.MinSize})
	if err := m.run(); err != nil {
		return err
	}
	roll.Report(context.WithoutCancel(ctx), b, s.launch, roll.Progress{Member: s.job.Member, Finished: true})
	return nil
}

func (m *member) run() error {
	for {
		var membership roster.Record
		var ending *roster.Ending
		var isDue, isOver bool
		err := m.agent.await(m.agent.alive, nil, func(machine *roster.Machine) bool {
			membership, isDue = machine.Membership()
			ending, isOver = machine.End()
			return isDue || isOver
		})
		if isOver {
			return m.verdict(ending)
		}
		if err != nil || m.agent.alive.Err() != nil {
			return m.reasonToQuit()
		}
		report, err := m.serve(membership)
		if err != nil {
			return cmp.Or(m.failure, err)
		}
		if m.isLeaving() {
			m.leave()
		}
		m.agent.step(func(machine *roster.Machine, _ time.Time) { machine.Done(report) })
	}
}

func (m *member) isLeaving() bool {
	return m.leaving.Load() || m.failure != nil || m.caller.Err() != nil
}

// leave asks to hand this member's data over, and starts the grace for that.
func (m *member) leave() {
	m.grace.Do(func() {
		m.leaving.Store(true)
		m.grace.Timer = time.AfterFunc(m.Grace, func() { m.agent.fail(errNoGrace) })
		m.agent.step(func(machine *roster.Machine, _ time.Time) { machine.Leave() })
	})
}

// verdict returns the result of a member that has left, or else whose group has ended.
func (m *member) verdict(ending *roster.Ending) error {
	switch {
	case m.failure != nil:
		return m.failure
	case ending == nil:
		return m.caller.Err()
	case ending.Outcome == roster.Finished && ending.Epoch == m.finishedIn:
		return nil
	case ending.Outcome == roster.Finished:
		return ErrFinished
	case ending.Outcome == roster.Mismatched:
		return fmt.Errorf("%w: %s", fault.ErrMismatch, ending.Text)
	case ending.Outcome == roster.StateLost:
		return ErrStateLost
	}
	return errRewound
}

// reasonToQuit returns the result of a member whose agent has given up.
func (m *member) reasonToQuit() error {
	cause := context.Cause(m.agent.alive)
	switch {
	case m.failure != nil:
		return m.failure
	case errors.Is(cause, errNoGrace):
		return fmt.Errorf("%w: %w", m.caller.Err(), cause)
	}
	return fmt.Errorf("group %s: %w", m.job.Name, cause)
}

func (m *member) close() {
	m.grace.Do(func() {}) // so that no timer starts from here on
	if m.grace.Timer != nil {
		m.grace.Stop()
	}
	m.agent.stop()
	m.store.Retain(recovery.Stamp{})
}
