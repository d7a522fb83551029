package random

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"sync"
	"time"

	"github.com/rankfold/rankfold/collective"
)

// A caller is one rank, in one step.
type caller struct {
	dice    // for what the ranks need not agree on, such as working in place
	program *program
	ctx     context.Context
	team    *collective.Team
	rank    int // in the team
	loans   []loan

	callsLeft int // of the program's functions, until one panics; 0 for never
}

// findings are what the ranks have seen, as they run.
type findings struct {
	mu        sync.Mutex
	complaint error  // the first; later ones are likely its effects
	returned  []loan // slices whose calls are over
	passed    int    // steps that gave the model's results, on one rank each
	failed    int    // and that gave an error which a fault explains
}

func (f *findings) complain(err error) {
	f.mu.Lock()
	defer f.mu.Unlock()
	if f.complaint == nil {
		f.complaint = err
	}
}

func (f *findings) count(err error) {
	f.mu.Lock()
	defer f.mu.Unlock()
	if err == nil {
		f.passed++
	} else {
		f.failed++
	}
}

// verdict returns what went wrong so far, or nil.
func (f *findings) verdict() error {
	f.mu.Lock()
	defer f.mu.Unlock()
	if f.complaint != nil {
		return f.complaint
	}
	for _, l := range f.returned {
		if !l.isUntouched() {
			return fmt.Errorf("%s: a slice changed after the call had returned", l.borrower)
		}
	}
	return nil
}

// errWrong marks a result that is not the model's, which no fault excuses.
var errWrong = errors.New("wrong result")

func wrong(format string, args ...any) error {
	return fmt.Errorf("%w: %s", errWrong, fmt.Sprintf(format, args...))
}

// runRank is the function that a rank gives to collective.Run.
func (p *program) runRank(_ context.Context, job *collective.Team) error {
	p.teams[0].handles[job.Rank()] = job
	if err := p.runSteps(p.main, job); !errors.Is(err, errReturnNil) {
		return err
	}
	return nil
}

// runSteps goes on after every failure that a fault explains. It returns an error to end the rank.
func (p *program) runSteps(steps []*step, job *collective.Team) error {
	for _, s := range steps {
		if s.team != nil {
			if err := p.runStep(s, job); err != nil {
				return err
			}
			continue
		}
		errs := make([]error, len(s.branches))
		var running sync.WaitGroup
		for i, branch := range s.branches {
			running.Go(func() { errs[i] = p.runSteps(branch, job) })
		}
		running.Wait()
		if err := errors.Join(errs...); err != nil {
			return err
		}
	}
	return nil
}

func (p *program) runStep(s *step, job *collective.Team) error {
	me := job.Rank()
	if s.fault != nil && s.fault.culprit == me && s.fault.returns != nil {
		return s.fault.returns
	}
	rank := slices.Index(s.team.members, me)
	if rank < 0 || s.team.handles[rank] == nil {
		return nil
	}

	var beside sync.WaitGroup
	var besideComplaint error
	if s.beside != nil {
		c := p.newCaller(s.beside, rank)
		beside.Go(func() { besideComplaint = s.excuse(c.finish(s, s.beside.run(c)), me) })
	}
	c := p.newCaller(s, rank)
	wasBroken := c.team.Err() != nil
	err := c.finish(s, s.runWithFault(c, me))
	beside.Wait()
	p.count(err)

	if complaint := errors.Join(s.judge(c, me, err, wasBroken), besideComplaint); complaint != nil {
		complaint = fmt.Errorf("%v\non rank %d of the job: %w", s, me, complaint)
		p.complain(complaint)
		job.Abort(complaint)
		return complaint
	}
	if errors.Is(err, errPanic) && s.fault != nil && s.fault.panicsOn {
		panic(errPanic)
	}
	if err != nil && s.makesArray {
		s.team.handles[rank] = nil
		if !wasBroken {
			time.Sleep(mostDelay) // ending the team at once would hide a late write to its slice
		}
	}
	return nil
}

func (p *program) newCaller(s *step, rank int) *caller {
	return &caller{dice: newDice(s.seed, uint64(rank)), program: p, ctx: context.Background(), team: s.team.handles[rank], rank: rank}
}

// judge returns what is wrong with the outcome of a step on the job's rank me, or nil.
func (s *step) judge(c *caller, me int, err error, wasBroken bool) error {
	switch {
	case !s.isCollective && (!s.isPairwise || err == nil):
		return s.excuse(err, me)
	case err == nil && wasBroken:
		return errors.New("the call succeeded on a broken team")
	case err == nil && s.mustFail:
		return errors.New("the call succeeded, although a rank did not make it properly")
	case err == nil:
		return nil
	}
	if complaint := s.excuse(err, me); complaint != nil {
		return complaint
	}
	select {
	case <-c.team.Done():
		return nil
	default:
		return fmt.Errorf("the call failed, and left its team unbroken: %w", err)
	}
}

// excuse returns nil if err is nil, or is explained by a fault that can reach the step.
func (s *step) excuse(err error, me int) error {
	if err == nil || errors.Is(err, errWrong) {
		return err
	}
	for _, f := range s.team.faultsReaching(s.index) {
		if f.explains(err, me) {
			return nil
		}
	}
	return fmt.Errorf("no fault explains this: %w", err)
}

// judgeEnd takes note of how the job ended on a rank, as collective.Run reports it.
func (p *program) judgeEnd(rank int, err error) {
	end := step{team: p.teams[0], index: p.teams[0].steps}
	if complaint := end.excuse(err, rank); complaint != nil {
		p.complain(fmt.Errorf("at the end of rank %d: %w", rank, complaint))
	}
}
