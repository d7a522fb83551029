package job

import (
	"slices"
	"time"
)

// A rank whose deadline passes knows only which partner it waits for, and that partner may itself
// be waiting. So the roll is called. Deadlines tend to pass on all ranks at once, and they all
// turn to the same member of the team, the clerk, which asks once and tells all. That takes O(P)
// messages. A clerk that does not respond is replaced, in the end by the asker itself.

const (
	rollCallTries = 3
	rollCallDelay = 100 * time.Millisecond
)

type callKey struct{ team, call uint64 }

// A Roll is the outcome of a roll call.
type Roll struct {
	Absent []int // the ranks that had not begun the call, or did not answer
	// Reported says that another rank is giving the call up, and announces that for all.
	Reported bool
}

// An inquiry is this rank's wish for a roll call.
type inquiry struct {
	underWay bool // some clerk has called the roll since the last look
	roll     Roll
	answered chan struct{}
}

// A rollCall is the clerk's record.
type rollCall struct {
	unanswered map[int]bool
	absent     []int
	reporter   []int // the first asker that is giving the call up, if any
	tries      int
}

// Absent finds the members of a team that have not begun a call. A rank that is giving the call up
// must then Announce that, or Second it if the roll says Reported. Closing stop ends the wait with an empty roll.
func (j *Job) Absent(team, call uint64, members []int, givingUp bool, stop <-chan struct{}) Roll {
	key, asking := callKey{team, call}, &inquiry{answered: make(chan struct{})}
	request := message{Kind: kindInquiry, Team: team, Call: call}
	if givingUp {
		request.Failure = Aborted
	}
	j.mu.Lock()
	defer j.mu.Unlock()
	j.inquiries[key] = append(j.inquiries[key], asking)
	defer j.withdraw(key, asking)

	clerks := []int{members[0], members[len(members)-1], j.Rank}
	for range len(clerks) * (rollCallTries + 1) {
		j.sendTo(clerks[0], request)
		j.mu.Unlock()
		select {
		case <-asking.answered:
		case <-stop:
		case <-time.After(rollCallDelay):
		}
		j.mu.Lock()
		if isClosed(asking.answered) || isClosed(stop) || j.closed {
			break
		}
		if !asking.underWay && len(clerks) > 1 {
			clerks = clerks[1:]
		}
		asking.underWay = false
	}
	return asking.roll
}

func isClosed(c <-chan struct{}) bool {
	select {
	case <-c:
		return true
	default:
		return false
	}
}

func (j *Job) withdraw(key callKey, asking *inquiry) {
	j.inquiries[key] = slices.DeleteFunc(j.inquiries[key], func(other *inquiry) bool { return other == asking })
	if len(j.inquiries[key]) == 0 {
		delete(j.inquiries, key)
	}
}

// sendTo handles a message to this rank at once, since the bus may be what has failed.
func (j *Job) sendTo(rank int, m message) {
	if rank != j.Rank {
		j.send(j.subjects.to(j.instances[rank]), m)
		return
	}
	m.Rank = j.Rank
	j.handleFailures(&m)
}

// inquire makes this rank the clerk, unless it is that already.
func (j *Job) inquire(request *message) {
	key := callKey{request.Team, request.Call}
	roll := j.rollCalls[key]
	if roll == nil {
		if j.listener == nil {
			return
		}
		members := j.listener.Members(key.team)
		if members == nil {
			return
		}
		roll = &rollCall{unanswered: make(map[int]bool)}
		for _, rank := range members {
			roll.unanswered[rank] = true
		}
		j.rollCalls[key] = roll
		defer j.callRoll(key, roll)
	}
	if request.Failure == Aborted && roll.reporter == nil {
		roll.reporter = []int{request.Rank}
	}
}

func (j *Job) callRoll(key callKey, roll *rollCall) {
	if roll.tries == rollCallTries {
		j.closeRoll(key, roll)
		return
	}
	roll.tries++
	question := message{Kind: kindRollCall, Team: key.team, Call: key.call}
	j.send(j.subjects.all(), question)
	j.sendTo(j.Rank, question)
	time.AfterFunc(rollCallDelay, func() {
		j.mu.Lock()
		defer j.mu.Unlock()
		if j.rollCalls[key] == roll && !j.closed {
			j.callRoll(key, roll)
		}
	})
}

func (j *Job) answer(question *message) {
	for _, asking := range j.inquiries[callKey{question.Team, question.Call}] {
		asking.underWay = true
	}
	arrived := j.listener != nil && j.listener.Arrived(question.Team, question.Call)
	j.sendTo(question.Rank, message{Kind: kindAnswer, Team: question.Team, Call: question.Call, Arrived: arrived})
}

func (j *Job) count(answer *message) {
	key := callKey{answer.Team, answer.Call}
	roll := j.rollCalls[key]
	if roll == nil || !roll.unanswered[answer.Rank] {
		return
	}
	delete(roll.unanswered, answer.Rank)
	if !answer.Arrived {
		roll.absent = append(roll.absent, answer.Rank)
	}
	if len(roll.unanswered) == 0 {
		j.closeRoll(key, roll)
	}
}

func (j *Job) closeRoll(key callKey, roll *rollCall) {
	delete(j.rollCalls, key)
	for rank := range roll.unanswered {
		if !j.gone[rank] { // it may have been waiting too, and given up first
			roll.absent = append(roll.absent, rank)
		}
	}
	slices.Sort(roll.absent)
	outcome := message{Kind: kindRoll, Team: key.team, Call: key.call, Late: packRanks(roll.absent), Ranks: packRanks(roll.reporter)}
	j.send(j.subjects.all(), outcome)
	j.sendTo(j.Rank, outcome)
}

func (j *Job) readRoll(outcome *message) {
	reporter := unpackRanks(outcome.Ranks, j.Size)
	roll := Roll{Absent: unpackRanks(outcome.Late, j.Size), Reported: len(reporter) > 0 && reporter[0] != j.Rank}
	if slices.Contains(roll.Absent, j.Rank) {
		return // a clerk that cannot hear this rank is no witness
	}
	for _, asking := range j.inquiries[callKey{outcome.Team, outcome.Call}] {
		if !isClosed(asking.answered) {
			asking.roll = roll
			close(asking.answered)
		}
	}
}
