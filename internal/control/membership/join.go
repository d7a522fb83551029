package membership

import (
	"cmp"
	"slices"
	"strconv"
	"time"

	"github.com/rankfold/rankfold/internal/fault"
)

// Ranks join in rounds. In each, a rank repeats a hello with its card, backing off, until rank 0 has
// sent it every page of the roster: the cards of all ranks. Heartbeats begin after round 0.

const (
	firstHelloDelay = 25 * time.Millisecond
	lastHelloDelay  = 400 * time.Millisecond
	// supersededGrace lets an attempt finish joining although a later one has just met.
	supersededGrace = 2 * time.Second
	// refusalGrace lets rank 0 learn that its run has failed, and take a refusal back.
	refusalGrace = time.Second
)

// A join is this rank's progress in one round. Its durations add up the delays between hellos, so
// that time for which the process was stopped does not count.
type join struct {
	round int
	card  Card

	roster  []Card
	known   int    // cards in roster
	session uint64 // of the pages so far

	heard       bool          // rank 0 has answered
	silentFor   time.Duration // since it last did, or since the round began
	missing     []int         // whom it then waited for
	lastRefusal string        // and why it had last refused anybody

	refusal    string // why rank 0 has refused this rank
	refusedFor time.Duration

	laterAttempt  string // that has met
	supersededFor time.Duration
}

// Meet begins a round, in which this rank's card has the given body. Rounds count from 0, and each
// ends with one [Met] before the next may begin.
func (m *Machine) Meet(now time.Time, round int, body []byte) {
	m.now, m.trouble = now, nil
	j := &join{
		round: round, card: Card{Instance: m.config.Instance, Body: body},
		roster: make([]Card, m.config.Size), missing: []int{0},
	}
	m.join = j
	switch {
	case m.closed:
		m.endJoin(fault.ErrClosed)
	case len(body) > MaxCardBody:
		m.endJoin(fault.Invalid("this rank's card has %d bytes, and may have %d", len(body), MaxCardBody))
	case len(m.departures) > 0:
		m.endJoin(m.departures[0].Err())
	default:
		if m.rendezvous != nil {
			m.openRound(j.card)
		}
		m.sayHello(j)
		m.retryJoinAfter(j, firstHelloDelay)
	}
}

// StopMeeting ends the round, unless it is over, with an error that wraps cause and names the ranks
// that are missing.
func (m *Machine) StopMeeting(cause error) {
	j := m.join
	if j == nil {
		return
	}
	var detail string
	if m.trouble != nil {
		detail = " (" + m.trouble.Error() + ")"
	} else if refusal := cmp.Or(j.refusal, j.lastRefusal); refusal != "" {
		detail = " (refused: " + refusal + ")"
	}
	m.endJoin(fault.BlameLate(j.missing, j.missing, "%w while waiting for %s to join%s", cause, fault.Name(j.missing), detail))
}

// Missing returns the first few ranks that the round under way is waiting for, as far as this rank knows.
func (m *Machine) Missing() []int {
	if m.join == nil {
		return nil
	}
	return slices.Clone(m.join.missing)
}

// MeetLocally stands in for joining among ranks that share a process, and so cannot be lost. They
// send no heartbeats. The machine keeps instances, which lists those of all ranks.
func (m *Machine) MeetLocally(instances []uint64) { m.session, m.instances = 1, instances }

func (m *Machine) sayHello(j *join) {
	m.publish(m.subjects.hello(), Message{
		Kind: KindHello, Size: m.config.Size, Round: j.round, Cards: j.card.appendTo(nil),
		Constants: m.constants, Age: m.age().Milliseconds(),
	})
}

// age returns the time since this rank began to join.
func (m *Machine) age() time.Duration { return m.now.Sub(m.began) }

func (m *Machine) retryJoinAfter(j *join, delay time.Duration) {
	m.after(delay, func() {
		if m.join != j {
			return
		}
		j.elapse(delay)
		if err := m.joinFailure(j); err != nil {
			m.endJoin(err)
			return
		}
		m.sayHello(j)
		m.emit(CheckBus{})
		m.retryJoinAfter(j, min(2*delay, lastHelloDelay))
	})
}

func (j *join) elapse(elapsed time.Duration) {
	j.silentFor += elapsed
	if j.laterAttempt != "" {
		j.supersededFor += elapsed
	}
	if j.refusal != "" {
		j.refusedFor += elapsed
	}
}

// joinFailure returns why waiting any longer is pointless, or nil.
func (m *Machine) joinFailure(j *join) error {
	rank, limit := m.config.Rank, m.config.Silence
	switch {
	case j.refusedFor > refusalGrace:
		return m.refused(j.refusal)
	case j.supersededFor > supersededGrace:
		return m.refused("it belongs to attempt " + m.config.Attempt + ", and attempt " + j.laterAttempt + " has started")
	case m.trouble != nil && m.age() > limit && (!j.heard || j.silentFor > limit):
		return fault.Blame([]int{rank}, "%w: rank %d cannot use the NATS server: %w", fault.ErrRankLost, rank, m.trouble)
	case j.heard && j.silentFor > limit+lastHelloDelay:
		return fault.Blame([]int{0}, "%w: rank 0 was silent for %v while the ranks were joining", fault.ErrRankLost, limit)
	}
	return nil
}

func (m *Machine) refused(reason string) error {
	return fault.Blame([]int{m.config.Rank}, "%w: rank %d was refused: %s", fault.ErrMismatch, m.config.Rank, reason)
}

// receiveWhileJoining takes what a rank 0 says to the ranks that join, whatever its attempt and version.
func (m *Machine) receiveWhileJoining(msg *Message) {
	j := m.join
	if j == nil {
		return
	}
	switch {
	case msg.Attempt != m.config.Attempt:
		if msg.Session != 0 && j.round == 0 && isLater(msg.Attempt, m.config.Attempt) {
			j.laterAttempt = msg.Attempt
		}
	case msg.Kind == KindRefused && m.config.Rank == 0: // a second rank 0 must not gather ranks meanwhile
		m.endJoin(m.refused(msg.Text))
	case msg.Kind == KindRefused:
		j.refusal = msg.Text
	case msg.Kind == KindEnding:
		j.refusal, j.refusedFor = "", 0
	case msg.Version == Version && msg.Round == j.round:
		m.receiveInRound(j, msg)
	}
}

func (m *Machine) receiveInRound(j *join, msg *Message) {
	switch msg.Kind {
	case KindCalling:
		m.sayHello(j)
	case KindWaiting:
		j.heard, j.silentFor = true, 0
		j.missing, j.lastRefusal = unpackRanks(msg.Ranks, m.config.Size), msg.Text
		j.refusal, j.refusedFor = "", 0
	case KindRoster:
		if msg.Size == m.config.Size && msg.Session != 0 && (j.round == 0 || msg.Session == m.session) {
			m.readPage(j, msg)
		}
	}
}

// readPage adds a page to the roster, and ends the round if that completes it.
func (m *Machine) readPage(j *join, page *Message) {
	cards := unpackCards(page.Cards)
	if page.First > len(j.roster)-len(cards) {
		return
	}
	if page.Session != j.session {
		clear(j.roster)
		j.session, j.known = page.Session, 0
	}
	for i, card := range cards {
		if j.roster[page.First+i].Instance == 0 {
			j.roster[page.First+i] = card
			j.known++
		}
	}
	// A roster without this process is another run's, or has the rank's rightful owner.
	if j.known < len(j.roster) || !j.roster[m.config.Rank].equal(j.card) {
		return
	}
	if j.round == 0 {
		m.session = j.session
		for rank, card := range j.roster {
			m.instances[rank] = card.Instance
		}
		m.startHeartbeats()
	}
	m.join = nil
	m.emit(Met{Roster: j.roster})
}

// endJoin fails the round that this rank is in, if any.
func (m *Machine) endJoin(err error) {
	if m.join != nil {
		m.join = nil
		m.emit(Met{Err: err})
	}
}

// isLater reports whether both attempts are numbers, and a is the greater.
func isLater(a, b string) bool {
	x, errA := strconv.ParseUint(a, 10, 64)
	y, errB := strconv.ParseUint(b, 10, 64)
	return errA == nil && errB == nil && x > y
}
