package job

import (
	"fmt"
	"time"
)

const (
	// A joining rank that has missed this many hellos gives way to another of its number.
	staleAfter = 5 * lastHelloDelay
)

// A registrar is rank 0's side of the rendezvous: it collects the cards of each round
// and publishes them. Afterwards it goes on refusing strangers. j.mu guards it.
type registrar struct {
	job         *Job
	rounds      []*round
	heard       []time.Time // by rank, in the first round
	lastRefusal string
	retired     bool
}

type round struct {
	cards []Card
	known int
}

// open begins the next round with rank 0's own card.
func (r *registrar) open(card Card) {
	j := r.job
	if r.rounds == nil {
		r.heard = make([]time.Time, j.Size)
	}
	r.rounds = append(r.rounds, &round{cards: make([]Card, j.Size)})
	j.send(j.subjects.all(), message{Kind: kindCalling, Round: len(r.rounds) - 1})
	r.record(len(r.rounds)-1, 0, card)
}

func (r *registrar) greet(hello *message) {
	j := r.job
	reply, cards := j.subjects.to(hello.Instance), unpackCards(hello.Cards)
	switch {
	case r.rounds == nil:
	case hello.Attempt != j.Attempt:
		j.send(reply, message{Kind: kindWaiting}) // which tells it of this attempt
	case hello.Instance != j.instance && hello.Rank == 0 && hello.Age > time.Since(j.began).Milliseconds():
		// Two registrars: the elder refuses the younger.
	case r.objection(hello) != "":
		if r.retired {
			return
		}
		r.lastRefusal = r.objection(hello)
		j.Log.Warn("refused a rank", "reason", r.lastRefusal)
		j.send(reply, message{Kind: kindRefused, Text: r.lastRefusal})
	case hello.Round < 0 || hello.Round >= len(r.rounds) || len(cards) != 1:
	case r.rounds[hello.Round].known == j.Size:
		if hello.Age > firstHelloDelay.Milliseconds() { // else it has not had time to miss the roster
			r.publish(hello.Round, reply)
		}
	case !r.record(hello.Round, hello.Rank, cards[0]):
		j.send(reply, message{Kind: kindWaiting, Round: hello.Round, Ranks: packRanks(r.missing(hello.Round)), Text: r.lastRefusal})
	}
}

// fail retires the registrar of a run that has failed. Those whom it has just refused
// may be the run's own ranks, which knew first and are joining the next.
func (r *registrar) fail() {
	if !r.retired && r.lastRefusal != "" {
		r.job.send(r.job.subjects.all(), message{Kind: kindEnding})
	}
	r.retired = true
}

// forget frees the place of a rank that has stopped waiting, so that it can try again at once.
func (r *registrar) forget(m *message) {
	j := r.job
	if r.rounds == nil || m.Rank == 0 || m.Rank >= j.Size || m.Instance == 0 {
		return
	}
	if first := r.rounds[0]; first.known < j.Size && first.cards[m.Rank].Instance == m.Instance {
		first.cards[m.Rank], r.heard[m.Rank] = Card{}, time.Time{}
		first.known--
	}
}

// objection returns why the sender of hello cannot join, or "".
func (r *registrar) objection(hello *message) string {
	j := r.job
	switch {
	case hello.Version != Version:
		return fmt.Sprintf("rank %d speaks protocol version %d, and rank 0 version %d", hello.Rank, hello.Version, Version)
	case hello.Size != j.Size || hello.Rank >= j.Size:
		return fmt.Sprintf("rank %d has a job of size %d, and rank 0 of size %d", hello.Rank, hello.Size, j.Size)
	case hello.Constants != j.built:
		theirs, ours := firstDifference(hello.Constants, j.built)
		return fmt.Sprintf("rank %d was built with %s, and rank 0 with %s", hello.Rank, theirs, ours)
	}
	first := r.rounds[0]
	holder := first.cards[hello.Rank].Instance
	replaceable := first.known < j.Size && hello.Rank != 0 && time.Since(r.heard[hello.Rank]) > staleAfter
	if holder != hello.Instance && !replaceable {
		return fmt.Sprintf("duplicate rank: another process has joined job %s as rank %d", j.Name, hello.Rank)
	}
	return ""
}

// record notes a card, and reports whether that completed the round.
func (r *registrar) record(number, rank int, card Card) bool {
	j, round := r.job, r.rounds[number]
	if round.cards[rank].Instance == 0 && card.Instance != 0 {
		round.known++
	}
	if card.Instance != 0 {
		round.cards[rank], r.heard[rank] = card, time.Now()
	}
	if round.known < j.Size {
		return false
	}
	j.session = j.instance
	r.publish(number, j.subjects.all())
	return true
}

func (r *registrar) publish(number int, subject string) {
	j, cards := r.job, r.rounds[number].cards
	for first := 0; first < len(cards); {
		packed, count := packPage(cards[first:])
		page := message{Kind: kindRoster, Session: j.session, Size: j.Size, Round: number, First: first, Cards: packed}
		first += count
		j.send(subject, page)
		if j.meeting != nil && j.meeting.round == number {
			j.meeting.readPage(&page)
		}
	}
}

// missing returns the first few ranks that have not joined a round.
func (r *registrar) missing(number int) []int {
	const most = 256
	var ranks []int
	for rank, card := range r.rounds[number].cards {
		if card.Instance == 0 {
			if ranks = append(ranks, rank); len(ranks) == most {
				break
			}
		}
	}
	return ranks
}
