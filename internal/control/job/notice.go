package job

import (
	"slices"
	"time"

	"github.com/rankfold/rankfold/internal/fault"
)

// A Failure is a kind of notice.
type Failure string

// The failures.
const (
	Lost     Failure = "lost"     // the ranks died or went silent
	Left     Failure = "left"     // the rank gave up the whole job
	Aborted  Failure = "aborted"  // the rank broke one team
	Mismatch Failure = "mismatch" // the ranks of one team disagreed
)

func (f Failure) known() bool { return f == Lost || f == Left || f == Aborted || f == Mismatch }

// RootTeam is the id of the team of all ranks.
const RootTeam = 3

// A Notice tells all ranks of a failure.
type Notice struct {
	Failure Failure
	Ranks   []int  // at fault, numbered as in the job
	Late    []int  // that had not begun the call when a deadline passed
	Team    uint64 // that is broken; Lost and Left break every team of those ranks
	Call    uint64 // the team's first call that cannot complete
	Text    string
}

// Departure reports whether the notice's ranks are gone for good.
func (n Notice) Departure() bool { return n.Failure == Lost || n.Failure == Left }

// Err returns the error that the notice amounts to.
func (n Notice) Err() error {
	switch n.Failure {
	case Lost:
		return fault.Blame(n.Ranks, "%w: %s %s", fault.ErrRankLost, fault.Name(n.Ranks), n.Text)
	case Mismatch:
		return fault.Blame(n.Ranks, "%w: %s", fault.ErrMismatch, n.Text)
	default:
		return fault.BlameLate(n.Ranks, n.Late, "%w by %s: %s", fault.ErrAborted, fault.Name(n.Ranks), n.Text)
	}
}

func (n Notice) message() message {
	return message{Kind: kindNotice, Failure: n.Failure, Ranks: packRanks(n.Ranks), Late: packRanks(n.Late), Team: n.Team, Call: n.Call, Text: n.Text}
}

func noticeOf(m *message, size int) Notice {
	return Notice{Failure: m.Failure, Ranks: unpackRanks(m.Ranks, size), Late: unpackRanks(m.Late, size), Team: m.Team, Call: m.Call, Text: m.Text}
}

// A Listener is the job's view of the teams. Its methods are called with the job
// locked: they neither block nor call the job.
type Listener interface {
	// Hear is told of each failure at least once.
	Hear(Notice)
	// Arrived reports whether this rank has begun a team's call.
	Arrived(team, call uint64) bool
	// Members returns the ranks of a team, or nil if this rank does not have it.
	Members(team uint64) []int
}

// Listen sets the listener.
func (j *Job) Listen(l Listener) {
	j.mu.Lock()
	defer j.mu.Unlock()
	j.listener = l
}

// Recall tells the listener again what concerns a team that it has only now created.
func (j *Job) Recall(team uint64) {
	j.mu.Lock()
	defer j.mu.Unlock()
	if n, ok := j.broken.Get(team); ok {
		j.listener.Hear(n)
	}
	for _, n := range j.departed {
		j.listener.Hear(n)
	}
}

// Announce tells all ranks, this one included, of a failure.
func (j *Job) Announce(n Notice) {
	j.mu.Lock()
	defer j.mu.Unlock()
	if !j.closed {
		j.announce(n)
	}
}

// Second is Announce for a broken team that another rank has undertaken to announce. It steps in
// if no notice of the team has come after a while.
func (j *Job) Second(n Notice) {
	time.AfterFunc(rollCallTries*rollCallDelay, func() {
		j.mu.Lock()
		defer j.mu.Unlock()
		if _, heard := j.broken.Get(n.Team); !heard && !j.closed {
			j.announce(n)
		}
	})
}

func (j *Job) announce(n Notice) {
	m := n.message()
	switch {
	case len(j.watched) == 0: // there are no heartbeats to repeat it with
	case n.Departure():
		j.repeats = append(j.repeats, n)
	default:
		m = j.bulletin.add(n)
	}
	j.send(j.subjects.all(), m)
	j.learn(n)
}

// repeatNotices goes with each heartbeat. A broken team is forgotten once any rank that has not
// heard of it would be lost. A loss is repeated for good, in case the lost rank comes back.
func (j *Job) repeatNotices(elapsed time.Duration) {
	j.bulletin.age(elapsed, 2*j.Silence)
	if len(j.bulletin.kept) > 0 {
		j.send(j.subjects.all(), j.bulletin.tally())
	}
	for _, n := range j.repeats {
		j.send(j.subjects.all(), n.message())
	}
}

// handleFailures takes the messages by which ranks fetch notices and find who is late.
func (j *Job) handleFailures(m *message) {
	switch m.Kind {
	case kindTally:
		j.checkTally(m)
	case kindResend:
		j.resend(m)
	case kindInquiry:
		j.inquire(m)
	case kindRollCall:
		j.answer(m)
	case kindAnswer:
		j.count(m)
	case kindRoll:
		j.readRoll(m)
	}
}

// learn passes on a notice that is news.
func (j *Job) learn(n Notice) {
	if n.Departure() {
		n.Ranks = slices.DeleteFunc(slices.Clone(n.Ranks), func(rank int) bool { return j.gone[rank] })
		if len(n.Ranks) == 0 {
			return
		}
		for _, rank := range n.Ranks {
			j.gone[rank] = true
		}
		j.departed = append(j.departed, n)
		if j.meeting != nil {
			j.meeting.end(n.Err())
		}
	} else if len(n.Ranks) == 0 || !j.broken.Add(n.Team, n) {
		return
	}
	if j.registrar != nil && (n.Departure() || n.Team == RootTeam) {
		j.registrar.fail()
	}
	j.Log.Warn("failure", "kind", n.Failure, "ranks", n.Ranks, "cause", n.Text)
	if j.listener != nil {
		j.listener.Hear(n)
	}
}
