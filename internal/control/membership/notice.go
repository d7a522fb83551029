package membership

import (
	"log/slog"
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

func (f Failure) isKnown() bool { return f == Lost || f == Left || f == Aborted || f == Mismatch }

// RootTeam is the id of the team of all ranks.
const RootTeam = 3

// A Notice tells all ranks of a failure: that ranks have departed, or that one team is broken.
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

// EndsRun reports whether the notice breaks the team of all ranks.
func (n Notice) EndsRun() bool { return n.Departure() || n.Team == RootTeam }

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

// Message returns the message that carries the notice, without its sender.
func (n Notice) Message() Message {
	return Message{Kind: KindNotice, Failure: n.Failure, Ranks: packRanks(n.Ranks), Late: packRanks(n.Late), Team: n.Team, Call: n.Call, Text: n.Text}
}

// Notice returns the notice that m carries, without the ranks that a job of this size does not have.
func (m *Message) Notice(size int) Notice {
	return Notice{Failure: m.Failure, Ranks: unpackRanks(m.Ranks, size), Late: unpackRanks(m.Late, size), Team: m.Team, Call: m.Call, Text: m.Text}
}

// Announce tells all ranks, this one included, of a failure.
func (m *Machine) Announce(n Notice) {
	if m.closed {
		return
	}
	msg := n.Message()
	if m.isBeating() { // only heartbeats repair the loss of a notice
		if n.Departure() {
			m.repeated = append(m.repeated, n)
		} else {
			msg = m.announced.add(n)
		}
	}
	m.publish(m.subjects.All(), msg)
	m.learn(n)
}

// Second is for a broken team that another rank has undertaken to announce. This rank announces n
// only if no notice of the team has come in the time that a roll call may take.
func (m *Machine) Second(now time.Time, n Notice) {
	m.now = now
	m.after(rollCallTries*rollCallDelay, func() {
		if _, heard := m.brokenTeams.Get(n.Team); !heard {
			m.Announce(n)
		}
	})
}

// Recall delivers again the notices that may concern a team which this rank has only now created.
func (m *Machine) Recall(team uint64) {
	if n, broken := m.brokenTeams.Get(team); broken {
		m.emit(Deliver{n})
	}
	for _, n := range m.departures {
		m.emit(Deliver{n})
	}
}

// repeatNotices goes with each heartbeat. A broken team is forgotten once any rank that has not
// heard of it would be lost. A departure is repeated for good, in case a lost rank comes back.
func (m *Machine) repeatNotices(elapsed time.Duration) {
	m.announced.expire(elapsed, 2*m.config.Silence)
	if len(m.announced.kept) > 0 {
		m.publish(m.subjects.All(), m.announced.tally())
	}
	for _, n := range m.repeated {
		m.publish(m.subjects.All(), n.Message())
	}
}

func (m *Machine) receiveNotice(msg *Message) {
	if !m.believes(msg) {
		return
	}
	if msg.Number == m.received[msg.Rank]+1 {
		m.received[msg.Rank]++
	}
	m.learn(msg.Notice(m.config.Size))
}

// believes reports whether a notice is about this run, and comes from a sender that is still in it.
func (m *Machine) believes(notice *Message) bool {
	if notice.Session == 0 { // a launcher's, which is for whichever run is under way
		return notice.Except == 0 || notice.Except != m.session
	}
	// A rank that was cut off has lost all the others, and says so when it comes back.
	return notice.Session == m.session && !m.gone[notice.Rank]
}

// learn acts on a notice, as far as it is news.
func (m *Machine) learn(n Notice) {
	if n.Departure() {
		n.Ranks = slices.DeleteFunc(slices.Clone(n.Ranks), func(rank int) bool { return m.gone[rank] })
	}
	if len(n.Ranks) == 0 {
		return
	}
	if n.Departure() {
		for _, rank := range n.Ranks {
			m.gone[rank] = true
		}
		m.departures = append(m.departures, n)
	} else if isNew := m.brokenTeams.Add(n.Team, n); !isNew {
		return
	}
	if n.EndsRun() {
		m.retireAfterFailure()
	}
	m.warn("failure", slog.Any("kind", n.Failure), slog.Any("ranks", n.Ranks), slog.String("cause", n.Text))
	m.emit(Deliver{n})
	if n.Departure() {
		m.endJoin(n.Err())
	}
}
