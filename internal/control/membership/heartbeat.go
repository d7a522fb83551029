package membership

import (
	"fmt"
	"math/bits"
	"slices"
	"time"
)

// Each rank publishes a heartbeat, and watches those of the live ranks 1, 2, 4, ... places before
// it. So a beat reaches log(ranks) watchers, and a whole host can die without its ranks going
// unnoticed. A rank also watches itself, to tell the others' silence from its own loss of the server.

// suspicionGrace lets a rank's own account of why it left arrive before it is called lost.
const suspicionGrace = 250 * time.Millisecond

// A watch is what this rank knows of another's heartbeats, or of its own.
type watch struct {
	heard     bool // ever
	silentFor time.Duration
	grace     time.Duration // added to the silence limit
	// finished says that the rank has said goodbye. That excuses a hang-up.
	finished bool
}

func (m *Machine) beatPeriod() time.Duration {
	return min(max(m.config.Silence/10, 10*time.Millisecond), 250*time.Millisecond)
}

func (m *Machine) isBeating() bool { return len(m.watches) > 0 }

func (m *Machine) startHeartbeats() {
	m.lastBeat = m.now
	m.watchRank(m.config.Rank)
	m.watchPredecessors()
	m.after(m.beatPeriod(), m.beat)
}

// watchPredecessors makes sure that the live ranks 1, 2, 4, ... places before this one are watched.
func (m *Machine) watchPredecessors() {
	var places uint
	for distance := 1; distance < m.config.Size; distance++ {
		rank := (m.config.Rank - distance + m.config.Size) % m.config.Size
		if m.gone[rank] {
			continue
		}
		places++
		if bits.OnesCount(places) == 1 {
			m.watchRank(rank)
		}
	}
}

func (m *Machine) watchRank(rank int) {
	if m.watches[rank] == nil {
		m.watches[rank] = new(watch)
		m.emit(Subscribe{m.subjects.beat(m.session, rank)})
	}
}

// receiveBeat takes a heartbeat or a goodbye.
func (m *Machine) receiveBeat(msg *Message) {
	w := m.watches[msg.Rank]
	if w == nil {
		return
	}
	if msg.Kind == KindGoodbye && !w.finished {
		// As a rule this rank finishes too, by the frames that are on their way. But their sender may
		// just have died, and its silence could not be told from that of the ranks that have left.
		m.after(m.beatPeriod(), func() {
			if !m.finished {
				m.emit(AllClosing{})
			}
		})
	}
	*w = watch{heard: true, finished: w.finished || msg.Kind == KindGoodbye}
}

func (m *Machine) publishBeat() {
	kind := KindBeat
	if m.finished {
		kind = KindGoodbye
	}
	m.publish(m.subjects.beat(m.session, m.config.Rank), Message{Kind: kind})
}

// beat does all that is done once in each period.
func (m *Machine) beat() {
	// Time for which this process was stopped says nothing about the others.
	elapsed := min(m.now.Sub(m.lastBeat), 2*m.beatPeriod())
	m.lastBeat = m.now
	m.publishBeat()
	m.repeatNotices(elapsed)
	m.detectLosses(elapsed)
	m.watchPredecessors()
	m.after(m.beatPeriod(), m.beat)
}

// detectLosses lets time pass for the watched ranks, and announces those that have been silent too long.
func (m *Machine) detectLosses(elapsed time.Duration) {
	self := m.config.Rank
	if m.gone[self] || m.finished {
		return
	}
	own := m.watches[self]
	if own.silentFor > 0 { // the last beat has not come back, and an error may have to say why
		m.emit(CheckBus{})
	}
	// Time for which this rank does not hear even itself says nothing about the others.
	deaf := own.silentFor > 2*m.beatPeriod()
	// A rank that hears no other is probably the one that is cut off. It lets the others speak
	// first, lest it come back just in time to tell them that they have lost each other.
	isolated := m.isIsolated()
	for _, w := range m.watches {
		if w == own || !deaf {
			w.silentFor += elapsed
		}
		if w != own && isolated {
			w.grace = 2 * m.beatPeriod()
		}
	}

	overdue := m.overdue()
	if slices.Contains(overdue, self) {
		how := fmt.Sprintf("had no contact with the NATS server for %v", m.config.Silence)
		if m.trouble != nil {
			how += " (" + m.trouble.Error() + ")"
		}
		m.Announce(Notice{Failure: Lost, Ranks: []int{self}, Text: how})
	} else if len(overdue) > 0 && !deaf {
		m.Announce(Notice{Failure: Lost, Ranks: overdue, Text: fmt.Sprintf("went silent for %v", m.config.Silence)})
	}
}

// overdue returns the ranks that are to blame for heartbeats that have not come.
func (m *Machine) overdue() (ranks []int) {
	limit := m.config.Silence
	for rank, w := range m.watches {
		if m.gone[rank] || w.silentFor <= limit+m.beatPeriod()+w.grace {
			continue
		}
		// A rank cannot begin to beat until rank 0 gives it the roster, so the fault may be rank 0's.
		mayLackRoster := !w.heard && rank != m.config.Rank && m.join != nil && m.join.silentFor >= limit/2
		if !mayLackRoster {
			ranks = append(ranks, rank)
		} else if m.join.silentFor > limit {
			ranks = append(ranks, 0)
		}
	}
	slices.Sort(ranks)
	return slices.Compact(ranks)
}

// isIsolated reports whether this rank has several others to watch, and has long heard none of them.
func (m *Machine) isIsolated() bool {
	for rank, w := range m.watches {
		if rank != m.config.Rank && w.silentFor < m.config.Silence/2 {
			return false
		}
	}
	return len(m.watches) > 2
}

// Suspect reports that a transport has lost a rank, in words such as "hung up". Unless that rank turns
// out to have left on purpose, it is soon announced as lost.
func (m *Machine) Suspect(now time.Time, rank int, how string) {
	m.now = now
	m.after(suspicionGrace, func() {
		finished := m.watches[rank] != nil && m.watches[rank].finished
		if !finished && !m.gone[rank] && !m.gone[m.config.Rank] {
			m.Announce(Notice{Failure: Lost, Ranks: []int{rank}, Text: how})
		}
	})
}

// Disconnect reports that this rank can never use the NATS server again. It gives itself up at once,
// so that nobody else is blamed for that.
func (m *Machine) Disconnect(cause error) {
	if m.closed || m.gone[m.config.Rank] {
		return
	}
	n := Notice{Failure: Lost, Ranks: []int{m.config.Rank}, Text: "cannot use the NATS server: " + cause.Error()}
	if m.session == 0 { // it is in no run yet, and a notice with no session would end any
		m.learn(n)
		return
	}
	m.Announce(n)
}
