package job

import (
	"cmp"
	"context"
	"strconv"
	"time"

	"github.com/rankfold/rankfold/internal/fault"
)

const (
	firstHelloDelay = 25 * time.Millisecond
	lastHelloDelay  = 400 * time.Millisecond
	// supersededGrace lets an attempt finish meeting although a later one has just met.
	supersededGrace = 2 * time.Second
	// refusalGrace lets rank 0 learn that its run has failed, and take a refusal back.
	refusalGrace = time.Second
)

// A meeting is one round of the rendezvous, as any rank sees it: the rank repeats its
// hello to rank 0 until it has every page of the roster. j.mu guards it.
type meeting struct {
	job     *Job
	round   int
	card    Card
	roster  []Card
	known   int           // cards in roster
	session uint64        // of the pages so far
	missing []int         // whom rank 0 last said that it waits for
	note    string        // and whom it has refused
	heard   bool          // from rank 0
	quiet   time.Duration // since then, or since the round began
	newer   string        // a later attempt that has met
	doomed  time.Duration // since then
	refusal string        // why rank 0 has refused this rank
	refused time.Duration // since then
	done    chan error
}

// Meet gives all ranks a card with this body, and returns theirs. Rounds count from 0; from the end of
// the first, the ranks watch each other's heartbeats.
func (j *Job) Meet(ctx context.Context, round int, body []byte) ([]Card, error) {
	if len(body) > MaxCardBody {
		return nil, fault.Invalid("this rank's card has %d bytes, and may have %d", len(body), MaxCardBody)
	}
	card := Card{Instance: j.instance, Body: body}
	m := &meeting{
		job: j, round: round, card: card, roster: make([]Card, j.Size),
		missing: []int{0}, done: make(chan error, 1),
	}
	j.mu.Lock()
	j.meeting = m
	if len(j.departed) > 0 {
		m.end(j.departed[0].Err())
	}
	if j.registrar != nil {
		j.registrar.open(card)
	}
	m.hello()
	j.mu.Unlock()

	for delay := firstHelloDelay; ; delay = min(2*delay, lastHelloDelay) {
		select {
		case err := <-m.done:
			return m.roster, err
		case <-ctx.Done():
			j.mu.Lock()
			m.end(fault.BlameLate(m.missing, m.missing, "%w while waiting for %s to join%s", ctx.Err(), fault.Name(m.missing), m.detail()))
		case <-time.After(delay):
			j.mu.Lock()
			m.tick(delay)
		}
		j.mu.Unlock()
	}
}

func (m *meeting) hello() {
	j := m.job
	j.send(j.subjects.hello(), message{
		Kind: kindHello, Size: j.Size, Round: m.round, Cards: m.card.appendTo(nil), Constants: j.built,
		Age: time.Since(j.began).Milliseconds(),
	})
}

func (m *meeting) tick(elapsed time.Duration) {
	j := m.job
	m.quiet += elapsed
	if m.newer != "" {
		m.doomed += elapsed
	}
	if m.refusal != "" {
		m.refused += elapsed
	}
	switch trouble := j.post.bus.Trouble(); {
	case j.meeting != m:
	case m.refused > refusalGrace:
		m.acceptRefusal()
	case m.doomed > supersededGrace:
		m.end(fault.Blame([]int{j.Rank}, "%w: rank %d was refused: it belongs to attempt %s, and attempt %s has started",
			fault.ErrMismatch, j.Rank, j.Attempt, m.newer))
	case trouble != nil && time.Since(j.began) > j.Silence && (!m.heard || m.quiet > j.Silence):
		m.end(fault.Blame([]int{j.Rank}, "%w: rank %d cannot use the NATS server: %w", fault.ErrRankLost, j.Rank, trouble))
	case m.heard && m.quiet > j.Silence+lastHelloDelay:
		m.end(fault.Blame([]int{0}, "%w: rank 0 was silent for %v while the ranks were joining", fault.ErrRankLost, j.Silence))
	default:
		m.hello()
	}
}

func (m *meeting) detail() string {
	if trouble := m.job.post.bus.Trouble(); trouble != nil {
		return " (" + trouble.Error() + ")"
	}
	if note := cmp.Or(m.refusal, m.note); note != "" {
		return " (refused: " + note + ")"
	}
	return ""
}

func (m *meeting) acceptRefusal() {
	rank := m.job.Rank
	m.end(fault.Blame([]int{rank}, "%w: rank %d was refused: %s", fault.ErrMismatch, rank, m.refusal))
}

func (m *meeting) hear(from *message) {
	j := m.job
	switch {
	case from.Attempt != j.Attempt:
		if from.Session != 0 && m.round == 0 && follows(from.Attempt, j.Attempt) {
			m.newer = from.Attempt
		}
	case from.Kind == kindRefused:
		if m.refusal = from.Text; j.Rank == 0 { // a second registrar must not gather ranks
			m.acceptRefusal()
		}
	case from.Kind == kindEnding:
		m.refusal, m.refused = "", 0
	case from.Version != Version || from.Round != m.round:
	case from.Kind == kindCalling:
		m.hello()
	case from.Kind == kindWaiting:
		m.heard, m.quiet = true, 0
		m.missing, m.note = unpackRanks(from.Ranks, j.Size), from.Text
		m.refusal, m.refused = "", 0
	case from.Size == j.Size && from.Session != 0 && (m.round == 0 || from.Session == j.session):
		m.readPage(from)
	}
}

func (m *meeting) readPage(page *message) {
	j := m.job
	cards := unpackCards(page.Cards)
	if page.First > j.Size-len(cards) {
		return
	}
	if page.Session != m.session {
		clear(m.roster)
		m.session, m.known = page.Session, 0
	}
	for i, card := range cards {
		if m.roster[page.First+i].Instance == 0 {
			m.roster[page.First+i] = card
			m.known++
		}
	}
	// A roster without this process is another run's, or has the rank's rightful owner.
	if m.known == j.Size && m.roster[j.Rank].equal(m.card) {
		if m.round == 0 {
			for rank := range m.roster {
				j.instances[rank] = m.roster[rank].Instance
			}
			j.startWatching(m.session)
		}
		m.end(nil)
	}
}

// end settles the meeting, unless it is settled.
func (m *meeting) end(err error) {
	if m.job.meeting == m {
		m.job.meeting = nil
		m.done <- err
	}
}

// follows reports whether both attempts are numbers, and a is the greater.
func follows(a, b string) bool {
	x, errA := strconv.ParseUint(a, 10, 64)
	y, errB := strconv.ParseUint(b, 10, 64)
	return errA == nil && errB == nil && x > y
}
