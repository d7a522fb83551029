package launch

import (
	"fmt"
	"slices"
	"syscall"
	"time"

	"github.com/rankfold/rankfold/internal/control/roll"
	"github.com/rankfold/rankfold/launch/internal/agent"
)

// elasticGrace covers the 30 s that a leaving member has by default to reach a commit, and its saving.
const elasticGrace = 40 * time.Second

// A group is what the launcher knows of an elastic job. A rank here is only a place for one process
// at a time; the members number themselves.
//
// The job ends when no process is left. It has succeeded if one that finished the group's work exited
// with status 0, or the last did, or if no process began a group, any did.
type group struct {
	roll         *roll.Keeper
	members      map[int]string // of the running processes, by rank
	replaced     int
	replacements map[int]*agent.Agent // of the running processes that are such, by rank

	finished  bool   // a member has finished the group's work and exited with status 0
	succeeded bool   // a process that began no group has exited with status 0
	lastLoss  *Error // why the last process ended, or nil for status 0

	// A process that missed the finish may wait for ever, frozen or alone in a new group.
	// It gets the silence limit, which is as long as the group would have waited for it.
	latecomers *time.Timer
	silence    time.Duration

	headcounts *time.Ticker
	wasShort   bool // of members, at the last count
}

func newGroup(l *launcher) (*group, error) {
	keeper, err := roll.Keep(l.bus, l.job.Name)
	if err != nil {
		return nil, err
	}
	g := &group{roll: keeper, members: map[int]string{}, replacements: map[int]*agent.Agent{}, latecomers: time.NewTimer(l.job.Silence), silence: l.job.Silence}
	g.latecomers.Stop()
	g.headcounts = time.NewTicker(g.silence / 4)
	return g, nil
}

// enrol returns the name of a rank's new process.
func (g *group) enrol(rank int) string {
	g.members[rank] = g.roll.Enrol()
	return g.members[rank]
}

// remove tells the members that a rank's process is gone, and returns its name.
func (g *group) remove(rank int) string {
	member := g.members[rank]
	delete(g.members, rank)
	delete(g.replacements, rank)
	g.roll.Exited(member)
	return member
}

func (g *group) finish() {
	if !g.finished {
		g.finished = true
		g.latecomers.Reset(g.silence)
	}
}

// hasFinisher reports whether a process that still runs has finished the group's work.
func (g *group) hasFinisher() bool {
	for _, member := range g.members {
		if g.roll.State(member) == roll.Finished {
			return true
		}
	}
	return false
}

// failure returns how the job has failed, once no process is left, or nil.
func (g *group) failure() *Error {
	if g.finished || g.succeeded && !g.roll.HasBegun() || g.lastLoss == nil {
		return nil
	}
	failure := *g.lastLoss
	failure.Message = "no rank is left: " + failure.Message
	return &failure
}

// hear takes in another node's state, and returns the failure in it if that ends the job.
func (g *group) hear(s nodeState, wasDone bool) *Error {
	g.succeeded = g.succeeded || s.Succeeded
	if s.Finished {
		g.finish()
	}
	if wasDone && s.Node != 0 { // it may have been given up, and must not take the others with it
		return nil
	}
	failure := s.failure()
	if failure != nil && !s.Loss {
		return failure
	}
	if s.Done {
		g.lastLoss = failure
	}
	return nil
}

// memberExited handles the end of a process, which is a failure unless that is nil.
func (w *watcher) memberExited(host string, exit agent.Exit, failure *Error) {
	g := w.group
	member := g.remove(exit.Rank)
	if w.stage != running {
		return
	}
	state := g.roll.FinalState(member)
	g.lastLoss = failure
	const lastSignal = 64
	killed := 128 < exit.Status && exit.Status <= 128+lastSignal // which a script that runs the program reports too
	switch {
	case failure == nil:
		g.succeeded = g.succeeded || state == roll.Silent
		if state == roll.Finished {
			g.finish()
		}
	case state == roll.Finished && !killed: // nobody will repeat what it had to do after the group's end
		w.fail(failure)
	case exit.Error != "" || couldNotStart(exit.Status): // another would not start either
		fmt.Fprintln(w.output, failure)
	default:
		fmt.Fprintln(w.output, failure)
		w.replace(exit.Rank, host)
	}
}

// membersLost handles the loss of a host, or of the way to it. Replacements go to the other hosts.
func (w *watcher) membersLost(host string, ranks []int, failure *Error) {
	for _, rank := range ranks {
		w.group.remove(rank)
	}
	if w.stage != running || len(ranks) == 0 {
		return
	}
	w.group.lastLoss = failure
	fmt.Fprintln(w.output, failure)
	for _, rank := range ranks {
		w.replace(rank, w.leastBusyHostBut(host))
	}
}

// replace starts a new process for a rank, if it may. The process has an agent of its own, since
// the old one ends with its last process.
func (w *watcher) replace(rank int, host string) {
	g := w.group
	if g.replaced == w.Restarts || g.finished || g.hasFinisher() {
		return
	}
	g.replaced++
	fmt.Fprintf(w.output, "replacing rank %d on %s (restart %d of %d)\n", rank, hostName(host), g.replaced, w.Restarts)
	a, err := w.startAgent(host, []int{rank}, agent.Streams{})
	if err != nil {
		fmt.Fprintln(w.output, err)
		return
	}
	w.startRanks(a)
	g.replacements[rank] = a
}

// stopIdleReplacements follows the group's finish. One that has yet to begin would do all the work again.
func (w *watcher) stopIdleReplacements() {
	g := w.group
	for rank, a := range g.replacements {
		if g.roll.State(g.members[rank]) == roll.Silent {
			fmt.Fprintf(w.output, "the group has finished; stopping the replacement of rank %d\n", rank)
			a.Signal(syscall.SIGKILL)
			delete(g.replacements, rank)
		}
	}
}

// leastBusyHostBut returns the host with the fewest running ranks, of those that have any. If no other
// has, it returns the lost one, which may be back.
func (w *watcher) leastBusyHostBut(lost string) string {
	load := map[string]int{}
	for a, h := range w.hosts {
		load[a.Host] += len(h.running)
	}
	others := slices.DeleteFunc(slices.Clone(w.Hosts), func(host string) bool { return host == lost || load[host] == 0 })
	if len(others) == 0 {
		return lost
	}
	return slices.MinFunc(others, func(a, b string) int { return load[a] - load[b] })
}

// stopLatecomers ends a job whose group has finished, once no member of that is at work any more.
func (w *watcher) stopLatecomers() {
	if w.stage != running {
		return
	}
	if w.group.hasFinisher() {
		w.group.latecomers.Reset(w.group.silence)
		return
	}
	fmt.Fprintln(w.output, "the group has finished; stopping the ranks that had no part in that")
	w.signal(syscall.SIGTERM)
	w.enter(stopping, w.Grace)
}

// countHeads fails a job whose group waits for members that cannot come: nobody else has its server.
// It takes two counts, since the members of a group that has just finished exit one by one.
func (w *watcher) countHeads() {
	g := w.group
	left, needed := len(g.members), g.roll.MinSize()
	isShort := w.stage == running && w.server != nil && w.nodes == nil && left < needed && !g.finished && !g.hasFinisher()
	if isShort && g.wasShort {
		w.fail(failf("the group needs %d members, and only %d can still run", needed, left))
	}
	g.wasShort = isShort
}

// isLeaving reports whether this node has been told to stop, and the others can go on without it.
func (w *watcher) isLeaving() bool {
	return w.Elastic && w.interrupted && w.nodes != nil && w.nodes.met && w.server == nil
}

// groupIsOver tells the other nodes how an elastic job stands, and reports whether this launcher's
// part in it is over. done says that its own processes are gone.
func (w *watcher) groupIsOver(done bool) bool {
	g, n := w.group, w.nodes
	over := done && (n == nil || n.busy == 0 || w.isLeaving())
	if over && len(w.failures) == 0 {
		w.fail(g.failure())
	}
	if n == nil {
		return over
	}
	next := n.own
	next.Finished, next.Succeeded = g.finished, g.succeeded
	next.Done = over || done && w.Node != 0
	switch failure := w.firstFailure(); {
	case failure != nil:
		next.setFailure(failure)
		next.Loss = w.isLeaving()
	case next.Done && w.Node != 0 && g.lastLoss != nil:
		next.setFailure(g.lastLoss)
		next.Loss = true
	}
	n.become(next)
	return over
}
