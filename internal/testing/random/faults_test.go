package random

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	"github.com/rankfold/rankfold/collective"
)

var (
	errPanic     = errors.New("a planted panic")
	errGiveUp    = errors.New("a planted error")
	errReturnNil = errors.New("a planted return")
)

// A fault is what one rank does wrong in a collective step, and the errors that may come of it.
type fault struct {
	text    string
	culprit int     // a rank of the job
	own     error   // what the culprit may get
	common  []error // what any rank may get
	certain bool    // the call can succeed nowhere; otherwise the fault may come too late, or never

	run      func(c *caller, call func(*caller) error) error // the culprit's step, if not nil
	delay    time.Duration                                   // of the others, so that the culprit has to wait
	returns  error                                           // from the rank's function, in place of the step
	panicsOn bool                                            // the panic ends the rank
	leaves   bool                                            // the culprit leaves the job, and so all its teams
}

func (f *fault) explains(err error, rank int) bool {
	if rank == f.culprit && f.own != nil && errors.Is(err, f.own) {
		return true
	}
	if rank == f.culprit && errors.Is(f.own, errPanic) && strings.Contains(err.Error(), "panicked") {
		return true // what its later calls return is of no exported kind
	}
	return slices.ContainsFunc(f.common, func(kind error) bool { return errors.Is(err, kind) })
}

// An exposure says which of a team's steps may fail.
type exposure struct {
	faults []*fault
	from   int  // the index of the first step that they can reach
	doomed bool // no further collective call can succeed
}

// expose lets f reach the team from its last call on. The culprit has come through that call, so
// every rank has at least begun it, and has all earlier steps behind it.
func (t *team) expose(f *fault) {
	if len(t.faults) == 0 {
		t.from = t.lastCall
	}
	t.faults = append(t.faults, f)
	t.doomed = t.doomed || f.certain
}

// faultsReaching returns the faults that may fail a step. What fails a call fails all that it made.
func (t *team) faultsReaching(index int) []*fault {
	var inherited []*fault
	if t.maker != nil {
		inherited = t.maker.team.faultsReaching(t.maker.index)
	}
	if index < t.from && len(inherited) == 0 {
		return nil
	}
	return slices.Concat(inherited, t.faults)
}

// exposeToLeavers ends the program. Where the job's team is broken, Close waits for nobody, and a
// rank that has finished leaves the others in their last calls.
func (p *program) exposeToLeavers() {
	if len(p.teams[0].faults) == 0 {
		return
	}
	for _, t := range p.teams {
		t.expose(&fault{common: aborted})
	}
}

// plant now and then puts a fault in s, and exposes the teams that it can reach.
func (d *draft) plant(s *step) {
	odds := d.faultOdds
	if s.delicate {
		odds /= 3
	}
	if s.fault == nil && odds > 0 && d.oneIn(odds) {
		s.fault = d.drawFault(s)
	}
	if s.fault == nil {
		return
	}
	if !s.fault.leaves {
		s.team.expose(s.fault)
		return
	}
	for _, t := range d.program.teams {
		if slices.Contains(t.members, s.fault.culprit) {
			t.expose(s.fault)
		}
	}
}

// drawFault returns a fault for s, or nil if the one drawn does not suit it.
func (d *draft) drawFault(s *step) *fault {
	kind := pick(d.dice, endAtALook, endAtALook, endByTimer, endByTimer, abort, otherCall, returnNil, returnError)
	if s.delicate && d.oneIn(2) {
		kind = endAtALook
	}
	if s.isPairwise { // another call, or a Close, need not meet the ranks that wait
		kind = pick(d.dice, endAtALook, endByTimer, abort, returnError)
	}
	if s.callsBack && d.oneIn(2) {
		kind = panicInFunction
	}
	f := kind(d)
	f.culprit = pick(d.dice, s.team.members...)
	if f.leaves && d.depth > 0 { // the model does not know how far the rank's other goroutines are
		return nil
	}
	if slices.Contains(f.common, collective.ErrMismatch) && s.team.size() == 1 {
		return nil
	}
	return f
}

// runWithFault takes the step as the job's rank me, and recovers a planted panic.
func (s *step) runWithFault(c *caller, me int) error {
	f := s.fault
	if f == nil {
		return s.run(c)
	}
	if f.culprit != me || f.run == nil {
		time.Sleep(f.delay)
		return s.run(c)
	}
	return recovered(func() error { return f.run(c, s.run) })
}

var aborted = []error{collective.ErrAborted}

// mostDelay is long enough for a rank that waits to go to sleep.
const mostDelay = 4 * time.Millisecond

func endAtALook(d *draft) *fault {
	look := pick(d.dice, 1, 2, 2, 2, 2, 3, 3, 4, 6, 12) // the second is mostly in the first wait
	delay := d.moment(mostDelay)
	stall := delay + d.moment(mostDelay)
	err := pick(d.dice, context.Canceled, context.DeadlineExceeded)
	return &fault{
		text: fmt.Sprintf("%v at look %d, and a stall of %v", err, look, stall),
		own:  err, common: aborted, delay: delay,
		run: func(c *caller, call func(*caller) error) error {
			c.ctx = newFuse(look, err, stall)
			return call(c)
		},
	}
}

func endByTimer(d *draft) *fault {
	after := d.moment(2 * time.Millisecond)
	f := &fault{own: context.DeadlineExceeded, common: aborted, delay: d.moment(2*after + 1)}
	f.run = func(c *caller, call func(*caller) error) error {
		ctx, cancel := context.WithTimeout(c.ctx, after)
		defer cancel()
		c.ctx = ctx
		return call(c)
	}
	if d.oneIn(2) {
		f.own = context.Canceled
		f.run = func(c *caller, call func(*caller) error) error {
			ctx, cancel := context.WithCancel(c.ctx)
			time.AfterFunc(after, cancel)
			c.ctx = ctx
			return call(c)
		}
	}
	f.text = fmt.Sprintf("%v after %v", f.own, after)
	return f
}

func panicInFunction(d *draft) *fault {
	at, escapes := pick(d.dice, 1, 1, 2, 5, 50), d.oneIn(3)
	return &fault{
		text: fmt.Sprintf("the function panics in its call %d, recovered %v", at, !escapes),
		own:  errPanic, common: aborted, panicsOn: escapes, leaves: escapes,
		run: func(c *caller, call func(*caller) error) error {
			c.callsLeft = at
			return call(c)
		},
	}
}

// mayPanic begins every function that the program passes to a collective call.
func (c *caller) mayPanic() {
	if c.callsLeft == 0 {
		return
	}
	c.callsLeft--
	if c.callsLeft == 0 {
		panic(errPanic)
	}
}

func abort(d *draft) *fault {
	// An earlier fault may keep the culprit from this step, and then its other teams go on.
	leaves := d.team.maker == nil
	return &fault{
		text: "Abort instead", common: aborted, certain: !leaves, leaves: leaves,
		run: func(c *caller, _ func(*caller) error) error {
			c.team.Abort(errGiveUp)
			return c.team.Err()
		},
	}
}

func otherCall(*draft) *fault {
	return &fault{
		text: "another call instead", common: []error{collective.ErrMismatch}, certain: true,
		run: func(c *caller, _ func(*caller) error) error {
			return collective.Broadcast(c.ctx, c.team, output[[7]byte](c, 1), 0) // no step has this type
		},
	}
}

// The Close that follows the return fails with the mismatch, and so aborts the rank's teams.
func returnNil(*draft) *fault {
	kinds := []error{collective.ErrMismatch, collective.ErrAborted}
	return &fault{text: "return nil", returns: errReturnNil, common: kinds, certain: true, leaves: true}
}

func returnError(*draft) *fault {
	return &fault{text: "return an error", returns: errGiveUp, own: errGiveUp, common: aborted, certain: true, leaves: true}
}

// A fuse is a context that ends when it has been looked at so many times. Whoever first asks it why
// is stalled, as a thread may be anywhere, which lets other ranks finish the call that fails here.
type fuse struct {
	context.Context
	looksLeft atomic.Int64
	done      chan struct{}
	err       error
	stall     func()
}

func newFuse(looks int, err error, stall time.Duration) *fuse {
	f := &fuse{Context: context.Background(), done: make(chan struct{}), err: err}
	f.stall = sync.OnceFunc(func() { time.Sleep(stall) })
	f.looksLeft.Store(int64(looks))
	return f
}

func (f *fuse) Done() <-chan struct{} {
	if f.looksLeft.Add(-1) == 0 {
		close(f.done)
	}
	return f.done
}

func (f *fuse) Err() error {
	select {
	case <-f.Done():
		f.stall()
		return f.err
	default:
		return nil
	}
}
