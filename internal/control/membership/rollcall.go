package membership

import (
	"slices"
	"time"
)

// A rank whose deadline passes knows only which partner it waits for, and that partner may itself be
// waiting. A roll call finds the ranks that are really late. Deadlines tend to pass on all ranks at
// once, so they all send their inquiries to the same member of the team, the coordinator, which asks
// once and tells all. That takes O(P) messages. A coordinator that does not respond is replaced, in
// the end by the asker itself.

const (
	rollCallTries = 3
	rollCallDelay = 100 * time.Millisecond
	// inquiryTries leaves each of three coordinators the time for a whole roll call.
	inquiryTries = 3 * (rollCallTries + 1)
)

// A Call names one collective call of one team.
type Call struct{ Team, Number uint64 }

func (c Call) message(kind Kind) Message { return Message{Kind: kind, Team: c.Team, Call: c.Number} }

func callOf(msg *Message) Call { return Call{Team: msg.Team, Number: msg.Call} }

// A Roll is the outcome of a roll call.
type Roll struct {
	Absent []int // the ranks that had not begun the call, or did not answer
	// Reported says that another rank is giving the call up, and announces that for all.
	Reported bool
}

// An inquiry is this rank's request for a roll call.
type inquiry struct {
	id           uint64
	call         Call
	givingUp     bool
	coordinators []int // the one that is being asked, and then those to try next
	tries        int
	underWay     bool // some coordinator has called the roll since the last try
}

// A rollCall is the coordinator's record.
type rollCall struct {
	unanswered map[int]bool
	absent     []int
	reporter   []int // the first asker that is giving the call up, if any
	tries      int
}

// Inquire asks which of a team's members have not begun a call. It ends with one [RollTaken] that
// has the caller's id, and whose roll is empty if no coordinator responds. givingUp says that this
// rank is about to abort the call.
func (m *Machine) Inquire(now time.Time, id uint64, call Call, members []int, givingUp bool) {
	m.now = now
	if m.closed {
		m.emit(RollTaken{ID: id})
		return
	}
	q := &inquiry{id: id, call: call, givingUp: givingUp, coordinators: []int{members[0], members[len(members)-1], m.config.Rank}}
	m.inquiries[call] = append(m.inquiries[call], q)
	m.askCoordinator(q)
}

// StopInquiry ends an inquiry with an empty roll, unless it is over.
func (m *Machine) StopInquiry(id uint64, call Call) {
	open := m.inquiries[call]
	at := slices.IndexFunc(open, func(q *inquiry) bool { return q.id == id })
	if at < 0 {
		return
	}
	if len(open) == 1 {
		delete(m.inquiries, call)
	} else {
		m.inquiries[call] = slices.Delete(open, at, at+1)
	}
	m.emit(RollTaken{ID: id})
}

func (m *Machine) askCoordinator(q *inquiry) {
	request := q.call.message(KindInquiry)
	if q.givingUp {
		request.Failure = Aborted
	}
	q.tries++
	q.underWay = false
	m.sendTo(q.coordinators[0], request)
	m.after(rollCallDelay, func() { m.retryInquiry(q) })
}

func (m *Machine) retryInquiry(q *inquiry) {
	if !slices.Contains(m.inquiries[q.call], q) {
		return
	}
	if q.tries == inquiryTries {
		m.StopInquiry(q.id, q.call)
		return
	}
	if !q.underWay && len(q.coordinators) > 1 {
		q.coordinators = q.coordinators[1:]
	}
	m.askCoordinator(q)
}

func (m *Machine) receiveInquiry(msg *Message) {
	request := FindMembers{Call: callOf(msg), Asker: msg.Rank, GivingUp: msg.Failure == Aborted}
	if roll := m.rollCalls[request.Call]; roll != nil {
		roll.addAsker(request)
		return
	}
	m.emit(request)
}

// Coordinate answers [FindMembers], and makes this rank the coordinator of that roll call.
func (m *Machine) Coordinate(now time.Time, request FindMembers, members []int) {
	m.now = now
	if roll := m.rollCalls[request.Call]; roll != nil {
		roll.addAsker(request)
		return
	}
	roll := &rollCall{unanswered: make(map[int]bool)}
	for _, rank := range members {
		roll.unanswered[rank] = true
	}
	roll.addAsker(request)
	m.rollCalls[request.Call] = roll
	m.callRoll(request.Call, roll)
}

func (r *rollCall) addAsker(request FindMembers) {
	if request.GivingUp && r.reporter == nil {
		r.reporter = []int{request.Asker}
	}
}

// callRoll asks all ranks, again and again until the members have answered or the tries are used up.
func (m *Machine) callRoll(call Call, roll *rollCall) {
	if m.rollCalls[call] != roll {
		return
	}
	if roll.tries == rollCallTries {
		m.closeRoll(call, roll)
		return
	}
	roll.tries++
	m.sendToAll(call.message(KindRollCall))
	m.after(rollCallDelay, func() { m.callRoll(call, roll) })
}

// sendToAll reaches this rank too, even without the bus.
func (m *Machine) sendToAll(msg Message) {
	m.publish(m.subjects.All(), msg)
	m.sendTo(m.config.Rank, msg)
}

func (m *Machine) receiveRollCall(msg *Message) {
	for _, q := range m.inquiries[callOf(msg)] {
		q.underWay = true
	}
	m.emit(CheckArrival{Call: callOf(msg), Coordinator: msg.Rank})
}

// ReportArrival answers [CheckArrival].
func (m *Machine) ReportArrival(question CheckArrival, arrived bool) {
	answer := question.Call.message(KindAnswer)
	answer.Arrived = arrived
	m.sendTo(question.Coordinator, answer)
}

func (m *Machine) receiveAnswer(answer *Message) {
	roll := m.rollCalls[callOf(answer)]
	if roll == nil || !roll.unanswered[answer.Rank] {
		return
	}
	delete(roll.unanswered, answer.Rank)
	if !answer.Arrived {
		roll.absent = append(roll.absent, answer.Rank)
	}
	if len(roll.unanswered) == 0 {
		m.closeRoll(callOf(answer), roll)
	}
}

func (m *Machine) closeRoll(call Call, roll *rollCall) {
	delete(m.rollCalls, call)
	for rank := range roll.unanswered {
		if !m.gone[rank] { // one that is gone may have been waiting too, and given up first
			roll.absent = append(roll.absent, rank)
		}
	}
	slices.Sort(roll.absent)
	outcome := call.message(KindRoll)
	outcome.Late, outcome.Ranks = packRanks(roll.absent), packRanks(roll.reporter)
	m.sendToAll(outcome)
}

func (m *Machine) receiveRoll(outcome *Message) {
	absent, reporter := unpackRanks(outcome.Late, m.config.Size), unpackRanks(outcome.Ranks, m.config.Size)
	if slices.Contains(absent, m.config.Rank) {
		return // a coordinator that cannot hear this rank is no witness
	}
	m.endInquiries(callOf(outcome), Roll{Absent: absent, Reported: len(reporter) > 0 && reporter[0] != m.config.Rank})
}

func (m *Machine) endInquiries(call Call, roll Roll) {
	for _, q := range m.inquiries[call] {
		m.emit(RollTaken{ID: q.id, Roll: roll})
	}
	delete(m.inquiries, call)
}
