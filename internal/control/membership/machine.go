// Package membership is one rank's side of the control protocol in spec/wire.md: how the ranks of a
// job join, how they know that the others are alive, and how a failure reaches them all.
//
// It is a state machine, with no clock, goroutine, lock or I/O. The caller gives a [Machine] its
// inputs, with the time, and performs the [Output] values that result; package job does that for a
// real rank. Any message may be lost, so each is either repeated or expendable.
//
// join.go is joining as any rank sees it, and rendezvous.go is rank 0's part in that. heartbeat.go
// detects lost ranks, notice.go spreads failures, noticelog.go repairs lost notices, and rollcall.go
// finds the ranks that are late for a call.
package membership

import (
	"log/slog"
	"slices"
	"sort"
	"time"

	"github.com/rankfold/rankfold/internal/control/recent"
	"github.com/rankfold/rankfold/internal/fault"
)

// Config says which job to join, and as whom.
type Config struct {
	Name, Attempt string
	Rank, Size    int
	Instance      uint64        // random and not 0; tells this process from another that claims its rank
	Silence       time.Duration // how long a rank may be silent before it is lost
	Constants     Constants
}

// A Machine is what one rank knows of its job. After each input, the caller owes it two things: to
// perform [Machine.Outputs], and to call [Machine.Tick] at [Machine.Deadline]. It is not safe for
// concurrent use.
type Machine struct {
	config    Config
	subjects  Subjects
	constants string // as a hello carries them

	began, now time.Time
	timers     []timer // earliest first
	outputs    []Output
	trouble    error // what kept messages from the server at the last CheckBus
	closed     bool

	session    uint64      // rank 0's instance, once known; tells this run from earlier ones
	instances  []uint64    // by rank, once the first round is over
	join       *join       // the round that this rank is in, or nil
	rendezvous *rendezvous // on rank 0 only

	watches  map[int]*watch // by rank; empty until heartbeats begin
	lastBeat time.Time
	finished bool // its heartbeats are goodbyes

	gone        []bool   // by rank: lost, or left
	departures  []Notice // why those ranks are gone
	repeated    []Notice // the departures that this rank has announced
	brokenTeams recent.Map[uint64, Notice]
	announced   noticeLog
	received    map[int]uint64 // by rank, how many of its numbered notices have arrived without a gap

	inquiries map[Call][]*inquiry // that this rank has made
	rollCalls map[Call]*rollCall  // that it coordinates
}

type timer struct {
	due time.Time
	run func()
}

// New returns the machine of a rank that begins to join now. Its first outputs are subscriptions.
func New(config Config, now time.Time) *Machine {
	m := &Machine{
		config: config, subjects: SubjectsOf(config.Name), constants: config.Constants.String(),
		began: now, now: now,
		instances: make([]uint64, config.Size), gone: make([]bool, config.Size),
		watches: make(map[int]*watch), received: make(map[int]uint64),
		inquiries: make(map[Call][]*inquiry), rollCalls: make(map[Call]*rollCall),
	}
	m.emit(Subscribe{m.subjects.All()})
	m.emit(Subscribe{m.subjects.to(config.Instance)})
	if config.Rank == 0 {
		m.rendezvous = new(rendezvous)
		m.emit(Subscribe{m.subjects.hello()})
	}
	return m
}

// Session returns the number that all ranks share once they have met, and 0 before.
func (m *Machine) Session() uint64 { return m.session }

// Outputs returns what the inputs since its last call have given the caller to do, in order.
func (m *Machine) Outputs() []Output {
	outputs := m.outputs
	m.outputs = nil
	return outputs
}

// Deadline returns when Tick is next needed, if it is at all.
func (m *Machine) Deadline() (due time.Time, needed bool) {
	if len(m.timers) == 0 {
		return time.Time{}, false
	}
	return m.timers[0].due, true
}

// Tick does what has fallen due. It may be called early, or late.
func (m *Machine) Tick(now time.Time) {
	m.now = now
	for len(m.timers) > 0 && !m.timers[0].due.After(now) {
		run := m.timers[0].run
		m.timers = m.timers[1:]
		run()
	}
}

// Receive takes a message that has arrived on any of the machine's subscriptions.
func (m *Machine) Receive(now time.Time, msg *Message) {
	if m.closed {
		return
	}
	m.now = now
	switch msg.Kind {
	case KindHello:
		m.receiveHello(msg)
	case KindWithdrawn:
		m.receiveWithdrawal(msg)
	case KindCalling, KindWaiting, KindRefused, KindEnding, KindRoster:
		m.receiveWhileJoining(msg)
	default:
		if msg.Version == Version && msg.Attempt == m.config.Attempt && msg.Rank < m.config.Size {
			m.receiveFromAttempt(msg)
		}
	}
}

// receiveFromAttempt takes a message of this rank's version and attempt, but perhaps of another session.
func (m *Machine) receiveFromAttempt(msg *Message) {
	if msg.Kind == KindNotice {
		m.receiveNotice(msg)
		return
	}
	if msg.Session != m.session {
		return
	}
	if msg.Kind == KindBeat || msg.Kind == KindGoodbye {
		m.receiveBeat(msg)
	} else if msg.Rank != m.config.Rank && !m.gone[msg.Rank] {
		m.receiveFromMember(msg)
	}
}

// receiveFromMember takes the messages by which live ranks fetch notices and find who is late.
func (m *Machine) receiveFromMember(msg *Message) {
	switch msg.Kind {
	case KindTally:
		m.receiveTally(msg)
	case KindResend:
		m.receiveResend(msg)
	case KindInquiry:
		m.receiveInquiry(msg)
	case KindRollCall:
		m.receiveRollCall(msg)
	case KindAnswer:
		m.receiveAnswer(msg)
	case KindRoll:
		m.receiveRoll(msg)
	}
}

// ReportTrouble answers [CheckBus]: trouble is what keeps messages from the server, or nil.
func (m *Machine) ReportTrouble(trouble error) { m.trouble = trouble }

// Finish says that this rank has completed the job's closing call, though it may stay until its last
// frames have arrived. It no longer minds the others' silence, for they may have left.
func (m *Machine) Finish() {
	m.finished = true
	if m.isBeating() {
		m.publishBeat()
	}
}

// Close leaves the job, and ends every request that is still open. finished says that no rank needs
// this one any more, so that nobody misses it. Afterwards the machine sends nothing.
func (m *Machine) Close(finished bool) {
	if finished && m.isBeating() {
		m.publish(m.subjects.beat(m.session, m.config.Rank), Message{Kind: KindGoodbye})
		m.publish(m.subjects.Goodbye(), Message{Kind: KindGoodbye})
	}
	if m.session == 0 {
		m.publish(m.subjects.hello(), Message{Kind: KindWithdrawn})
	}
	m.closed, m.timers = true, nil
	m.endJoin(fault.ErrClosed)
	for call := range m.inquiries {
		m.endInquiries(call, Roll{})
	}
}

func (m *Machine) emit(output Output) { m.outputs = append(m.outputs, output) }

func (m *Machine) warn(text string, attrs ...slog.Attr) { m.emit(Warn{text, attrs}) }

// after has a later Tick call run. A timer cannot be stopped, so run checks that it is still wanted.
func (m *Machine) after(delay time.Duration, run func()) {
	if m.closed {
		return
	}
	due := m.now.Add(delay)
	at := sort.Search(len(m.timers), func(i int) bool { return m.timers[i].due.After(due) })
	m.timers = slices.Insert(m.timers, at, timer{due, run})
}

// publish fills in the fields that say who sends msg, and sends it.
func (m *Machine) publish(subject string, msg Message) {
	if m.closed {
		return
	}
	msg.Attempt, msg.Session, msg.Rank, msg.Instance = m.config.Attempt, m.session, m.config.Rank, m.config.Instance
	m.emit(Publish{subject, msg})
}

// sendTo sends msg to one member. A message to this rank skips the bus, which may be what has failed.
func (m *Machine) sendTo(rank int, msg Message) {
	if rank != m.config.Rank {
		m.publish(m.subjects.to(m.instances[rank]), msg)
		return
	}
	msg.Rank = rank
	m.receiveFromMember(&msg)
}
