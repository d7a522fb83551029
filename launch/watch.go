package launch

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"syscall"
	"time"

	"github.com/rankfold/rankfold/launch/internal/agent"
)

// A job that does not end by itself goes through these stages, each with its time limit.
type stage int

const (
	meeting  stage = iota // no rank has started yet
	running               // the ranks run, for as long as they like
	draining              // a rank has failed, or all have exited and left descendants; lasts reportTime
	stopping              // the processes have been asked to stop; lasts Config.Grace
	killing               // they have been sent SIGKILL; after killTime, their hosts are abandoned
)

const (
	// reportTime lets the survivors of a failure notice it and say so themselves.
	reportTime = 1500 * time.Millisecond
	killTime   = 2 * time.Second
)

// A watcher follows a job from its start to its end, on one goroutine.
type watcher struct {
	*launcher
	nodes *nodes // nil if there is no other launcher

	stage       stage
	stageEnds   <-chan time.Time
	interrupted bool
	failures    []*Error      // in the order seen, without those of stopped ranks
	stopped     []int         // the ranks that exited after the launcher had signalled them
	cause       *agent.Report // the first report of a rank's own failure, or else the first of any
}

// watch runs the job and returns its first failure, if any.
func (l *launcher) watch(ctx context.Context, signals <-chan syscall.Signal) *Error {
	w := &watcher{launcher: l}
	var states <-chan nodeState
	var beats <-chan time.Time
	if l.Nodes > 1 {
		var err error
		w.nodes, err = joinNodes(l)
		if err != nil {
			return failf("%v", err)
		}
		defer w.nodes.leave()
		states, beats = w.nodes.inbox, w.nodes.beats.C
	}
	interrupt := ctx.Done()
	var latecomersDue, headcounts <-chan time.Time
	var finishes <-chan struct{}
	if l.group != nil {
		finishes = l.group.roll.Finishes()
		latecomersDue, headcounts = l.group.latecomers.C, l.group.headcounts.C
	}
	for w.advance() {
		select {
		case e := <-l.events:
			w.handle(e)
		case <-w.stageEnds:
			w.escalate()
		case err := <-l.output.failed:
			w.fail(outputFailure(err))
		case sig := <-signals:
			w.forward(sig)
		case <-latecomersDue:
			w.stopLatecomers()
		case <-finishes:
			w.stopIdleReplacements()
		case <-headcounts:
			w.countHeads()
		case <-interrupt:
			interrupt = nil
			w.interrupt(interruption(ctx))
		case s := <-states:
			w.fail(w.nodes.hear(s))
		case <-beats:
			w.fail(w.nodes.beat())
		}
	}
	select {
	case err := <-l.output.failed:
		w.fail(outputFailure(err))
	default:
	}
	return w.verdict()
}

func outputFailure(err error) *Error { return failf("cannot pass on the ranks' output: %v", err) }

// advance makes the moves that follow from the last event, and reports whether the job goes on.
func (w *watcher) advance() bool {
	if w.stage == meeting && (w.nodes == nil || w.nodes.met) {
		for a := range w.hosts {
			w.startRanks(a)
		}
		w.stage = running
	}
	exited := true
	for _, h := range w.hosts {
		exited = exited && len(h.running) == 0
	}
	if w.stage == running && exited {
		w.enter(draining, reportTime)
	}
	done := len(w.hosts) == 0
	if w.group != nil {
		return !w.groupIsOver(done)
	}
	if w.nodes != nil {
		done = w.nodes.update(w.firstFailure(), done)
	}
	return !done
}

func (w *watcher) enter(s stage, limit time.Duration) { w.stage, w.stageEnds = s, time.After(limit) }

func (w *watcher) anyBusy() bool {
	for _, h := range w.hosts {
		if !h.idle {
			return true
		}
	}
	return false
}

// escalate moves on from a stage whose time is up.
func (w *watcher) escalate() {
	switch w.stage {
	case draining:
		if w.firstFailure() == nil && !w.interrupted && w.anyBusy() {
			fmt.Fprintf(w.output, "the ranks have ended; stopping the processes that they left running %v ago\n", reportTime)
		}
		w.signal(syscall.SIGTERM)
		w.enter(stopping, w.Grace)
	case stopping:
		w.signal(syscall.SIGKILL)
		w.enter(killing, killTime)
	default:
		for a, h := range w.hosts {
			if !h.idle {
				w.failUnlessElastic(failf("processes may be left on %s, which did not confirm their end", hostName(a.Host)))
			}
			// An idle host only has output to deliver, which deserves a slow reader's time.
			if !h.idle || w.interrupted {
				w.abandon(a)
			}
		}
	}
}

func (w *watcher) abandon(a *agent.Agent) {
	a.Abandon()
	delete(w.hosts, a)
}

func (w *watcher) signal(sig syscall.Signal) {
	for a := range w.hosts {
		a.Signal(sig)
	}
}

// forward passes on a signal that the launcher has caught. A second Ctrl-C ends an elastic job's long grace.
func (w *watcher) forward(sig syscall.Signal) {
	switch {
	case w.Elastic && w.stage == stopping && sig == syscall.SIGINT:
		w.escalate()
	case w.stage != meeting:
		w.signal(sig)
	}
}

func (w *watcher) interrupt(cause *Error) {
	w.interrupted = true
	w.fail(cause)
	w.signal(cmp.Or(cause.Signal, syscall.SIGTERM))
	w.enter(stopping, w.Grace)
}

// fail records a failure, unless it is nil or known, and begins the end of the job.
func (w *watcher) fail(e *Error) {
	if e == nil || slices.ContainsFunc(w.failures, func(known *Error) bool { return *known == *e }) {
		return
	}
	w.failures = append(w.failures, e)
	if w.stage == meeting {
		for a := range w.hosts {
			w.abandon(a)
		}
	}
	if w.stage < draining {
		w.enter(draining, reportTime)
	}
}

func (w *watcher) failUnlessElastic(e *Error) {
	if w.Elastic {
		fmt.Fprintln(w.output, e)
		return
	}
	w.fail(e)
}

func (w *watcher) handle(e agent.Event) {
	h := w.hosts[e.Agent]
	if e.Gone {
		w.forget(e.Agent)
	}
	if h == nil { // it was abandoned
		return
	}
	switch {
	case e.Report != nil:
		if w.cause == nil || w.cause.Secondary && !e.Report.Secondary {
			w.cause = e.Report
		}
	case e.Exit != nil:
		h.running = slices.DeleteFunc(h.running, func(rank int) bool { return rank == e.Exit.Rank })
		w.exited(e.Agent, *e.Exit)
	case e.Idle:
		h.idle = true
	case e.Gone && !h.idle:
		w.lost(e.Agent, h.running, failf("lost the ranks on %s: %v", hostName(e.Agent.Host), e.Err))
	}
}

// lost handles the end of an agent whose ranks were still running.
func (w *watcher) lost(a *agent.Agent, ranks []int, failure *Error) {
	if w.group != nil && w.stage != meeting {
		w.membersLost(a.Host, ranks, failure)
		return
	}
	for _, rank := range ranks {
		w.supervisor.Exited(rank, "was cut off from the launcher", false)
	}
	w.lostHost = true
	w.fail(failure)
}

func (w *watcher) exited(a *agent.Agent, exit agent.Exit) {
	how := fmt.Sprintf("exited with status %d", exit.Status)
	if exit.Signal != 0 {
		how = "was killed by " + signalName(exit.Signal)
	} else if exit.Error != "" {
		how = "could not start: " + exit.Error
	}
	who := fmt.Sprintf("rank %d", exit.Rank)
	if a.Host != "" {
		who += " on " + a.Host
	} else if w.Nodes > 1 {
		who += fmt.Sprintf(" on node %d", w.Node)
	}
	var failure *Error
	if exit.Status != 0 {
		failure = &Error{Message: who + " " + how, Rank: exit.Rank, Status: exit.Status, Signal: exit.Signal}
	}
	if w.group != nil {
		w.memberExited(a.Host, exit, failure)
		return
	}
	w.supervisor.Exited(exit.Rank, how, exit.Status == 0)
	if w.stage >= stopping {
		w.stopped = append(w.stopped, exit.Rank)
		return
	}
	w.fail(failure)
}

// firstFailure prefers the rank that the job blames, since those who notice its failure may exit before it.
func (w *watcher) firstFailure() *Error {
	if len(w.failures) == 0 {
		return nil
	}
	first := w.failures[0]
	blamed, ok := w.supervisor.FirstFailure()
	if !ok || first.Rank < 0 {
		return first
	}
	if i := slices.IndexFunc(w.failures, func(e *Error) bool { return e.Rank == blamed }); i >= 0 {
		return w.failures[i]
	}
	return first
}

// verdict returns the first failure, in a rank's own words if any has reported them. Otherwise it
// points to the culprit if that hung until it was stopped.
func (w *watcher) verdict() *Error {
	first := w.firstFailure()
	if w.nodes != nil && first != errCancelled && !w.isLeaving() {
		first = cmp.Or(w.nodes.verdict, first)
	}
	if first == nil || first == errCancelled {
		return first
	}
	if w.cause != nil && first.Signal == 0 {
		return &Error{Message: w.cause.Text, Rank: w.cause.Rank, Status: w.cause.Status}
	}
	if blamed, ok := w.supervisor.FirstFailure(); ok && first.Rank >= 0 && slices.Contains(w.stopped, blamed) {
		explained := *first
		explained.Message += fmt.Sprintf(" after a failure of rank %d", blamed)
		return &explained
	}
	return first
}
