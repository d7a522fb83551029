package job

import (
	"slices"
	"time"
)

const (
	rollCallTries = 3
	rollCallDelay = 100 * time.Millisecond
)

type rollCallKey struct{ team, call uint64 }

// A rollCall collects who has begun a call. A rank in the middle of an exchange knows
// only which partner it waits for, and that partner may itself be waiting.
type rollCall struct {
	unanswered map[int]bool
	absent     []int
	complete   chan struct{}
}

// Absent asks ranks whether they have begun a team's call, and returns those that have
// not, or do not answer within a moment.
func (j *Job) Absent(team, call uint64, ranks []int) []int {
	key := rollCallKey{team, call}
	roll := &rollCall{unanswered: make(map[int]bool), complete: make(chan struct{})}
	for _, rank := range ranks {
		roll.unanswered[rank] = true
	}
	j.mu.Lock()
	defer j.mu.Unlock()
	j.rollCalls[key] = roll
	for try := 0; try < rollCallTries && len(roll.unanswered) > 0; try++ {
		j.send(j.subjects.all(), message{Kind: kindRollCall, Team: team, Call: call})
		j.mu.Unlock()
		select {
		case <-roll.complete:
		case <-time.After(rollCallDelay):
		}
		j.mu.Lock()
	}
	if j.rollCalls[key] == roll {
		delete(j.rollCalls, key)
	}
	for rank := range roll.unanswered {
		if !j.gone[rank] { // it may have been waiting too, and given up first
			roll.absent = append(roll.absent, rank)
		}
	}
	slices.Sort(roll.absent)
	return roll.absent
}

func (j *Job) answer(question *message) {
	arrived := j.listener != nil && j.listener.Arrived(question.Team, question.Call)
	j.send(j.subjects.to(question.Instance), message{Kind: kindAnswer, Team: question.Team, Call: question.Call, Arrived: arrived})
}

func (j *Job) count(answer *message) {
	roll := j.rollCalls[rollCallKey{answer.Team, answer.Call}]
	if roll == nil || !roll.unanswered[answer.Rank] {
		return
	}
	delete(roll.unanswered, answer.Rank)
	if !answer.Arrived {
		roll.absent = append(roll.absent, answer.Rank)
	}
	if len(roll.unanswered) == 0 {
		close(roll.complete)
	}
}
