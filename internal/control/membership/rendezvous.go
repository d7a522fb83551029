package membership

import (
	"fmt"
	"log/slog"
	"time"
)

const (
	// staleAfter is how long a joining rank may say no hello before another process may take its place.
	staleAfter = 5 * lastHelloDelay
	// maxMissing bounds the list of missing ranks that answers each hello.
	maxMissing = 256
)

// A rendezvous is rank 0's part in joining: it collects the cards of each round and publishes them
// as the roster. Afterwards it goes on refusing strangers.
type rendezvous struct {
	rounds      []*round
	lastHello   []time.Time // by rank
	lastRefusal string
	retired     bool // it refuses nobody any more
}

// A round is the cards that rank 0 has collected, by rank.
type round struct {
	cards []Card
	known int
}

func (r *round) isComplete() bool { return r.known == len(r.cards) }

// missing returns the first few ranks that have not given their cards.
func (r *round) missing() []int {
	var ranks []int
	for rank := 0; rank < len(r.cards) && len(ranks) < maxMissing; rank++ {
		if r.cards[rank].Instance == 0 {
			ranks = append(ranks, rank)
		}
	}
	return ranks
}

// isOpen reports whether this is a rank 0 that has begun its first round.
func (r *rendezvous) isOpen() bool { return r != nil && len(r.rounds) > 0 }

// openRound begins the next round with rank 0's own card.
func (m *Machine) openRound(card Card) {
	r := m.rendezvous
	number := len(r.rounds)
	if number == 0 {
		r.lastHello = make([]time.Time, m.config.Size)
	}
	r.rounds = append(r.rounds, &round{cards: make([]Card, m.config.Size)})
	m.publish(m.subjects.All(), Message{Kind: KindCalling, Round: number})
	m.recordCard(number, 0, card)
}

func (m *Machine) receiveHello(hello *Message) {
	r := m.rendezvous
	if !r.isOpen() {
		return
	}
	reply := m.subjects.to(hello.Instance)
	if hello.Attempt != m.config.Attempt {
		m.publish(reply, Message{Kind: KindWaiting}) // which tells the sender of this attempt
		return
	}
	if hello.Rank == 0 && hello.Instance != m.config.Instance && hello.Age > m.age().Milliseconds() {
		return // of two ranks 0, the elder refuses the younger
	}
	if reason := m.objection(hello); reason != "" {
		m.refuse(reply, reason)
		return
	}
	cards := unpackCards(hello.Cards)
	if hello.Round < 0 || hello.Round >= len(r.rounds) || len(cards) != 1 {
		return
	}
	current := r.rounds[hello.Round]
	if current.isComplete() {
		if hello.Age > firstHelloDelay.Milliseconds() { // else it has not had time to miss the roster
			m.publishRoster(hello.Round, reply)
		}
		return
	}
	m.recordCard(hello.Round, hello.Rank, cards[0])
	if !current.isComplete() {
		m.publish(reply, Message{Kind: KindWaiting, Round: hello.Round, Ranks: packRanks(current.missing()), Text: r.lastRefusal})
	}
}

// objection returns why the sender of hello cannot join, or "".
func (m *Machine) objection(hello *Message) string {
	switch {
	case hello.Version != Version:
		return fmt.Sprintf("rank %d speaks protocol version %d, and rank 0 version %d", hello.Rank, hello.Version, Version)
	case hello.Size != m.config.Size || hello.Rank >= m.config.Size:
		return fmt.Sprintf("rank %d has a job of size %d, and rank 0 of size %d", hello.Rank, hello.Size, m.config.Size)
	case hello.Constants != m.constants:
		theirs, ours := firstDifference(hello.Constants, m.constants)
		return fmt.Sprintf("rank %d was built with %s, and rank 0 with %s", hello.Rank, theirs, ours)
	}
	r := m.rendezvous
	first := r.rounds[0]
	isHolder := first.cards[hello.Rank].Instance == hello.Instance
	isFree := !first.isComplete() && hello.Rank != 0 && m.now.Sub(r.lastHello[hello.Rank]) > staleAfter
	if !isHolder && !isFree {
		return fmt.Sprintf("duplicate rank: another process has joined job %s as rank %d", m.config.Name, hello.Rank)
	}
	return ""
}

func (m *Machine) refuse(subject, reason string) {
	if m.rendezvous.retired {
		return
	}
	m.rendezvous.lastRefusal = reason
	m.warn("refused a rank", slog.String("reason", reason))
	m.publish(subject, Message{Kind: KindRefused, Text: reason})
}

// recordCard keeps a rank's card, and publishes the roster if that completes the round.
func (m *Machine) recordCard(number, rank int, card Card) {
	current := m.rendezvous.rounds[number]
	if current.cards[rank].Instance == 0 {
		current.known++
	}
	current.cards[rank] = card
	m.rendezvous.lastHello[rank] = m.now
	if current.isComplete() {
		m.session = m.config.Instance
		m.publishRoster(number, m.subjects.All())
	}
}

// publishRoster sends the cards of a round, in as many pages as they need. Rank 0 reads them directly.
func (m *Machine) publishRoster(number int, subject string) {
	cards := m.rendezvous.rounds[number].cards
	for first := 0; first < len(cards); {
		packed, count := packPage(cards[first:])
		page := Message{Kind: KindRoster, Session: m.session, Size: m.config.Size, Round: number, First: first, Cards: packed}
		m.publish(subject, page)
		if m.join != nil && m.join.round == number {
			m.readPage(m.join, &page)
		}
		first += count
	}
}

// receiveWithdrawal frees the place of a rank that has stopped waiting, so that it can try again at once.
func (m *Machine) receiveWithdrawal(msg *Message) {
	r := m.rendezvous
	if !r.isOpen() || msg.Rank == 0 || msg.Rank >= m.config.Size || msg.Instance == 0 {
		return
	}
	first := r.rounds[0]
	if !first.isComplete() && first.cards[msg.Rank].Instance == msg.Instance {
		first.cards[msg.Rank] = Card{}
		first.known--
		r.lastHello[msg.Rank] = time.Time{}
	}
}

// Retire stops rank 0 from refusing newcomers: this run is ending, and they may be of the next.
func (m *Machine) Retire() {
	if m.rendezvous != nil {
		m.rendezvous.retired = true
	}
}

// retireAfterFailure also takes back rank 0's refusals. Those whom it has just refused may be the
// run's own ranks, which knew of the failure first and are joining the next run.
func (m *Machine) retireAfterFailure() {
	if r := m.rendezvous; r != nil && !r.retired && r.lastRefusal != "" {
		m.publish(m.subjects.All(), Message{Kind: KindEnding})
	}
	m.Retire()
}
