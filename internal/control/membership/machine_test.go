package membership

import (
	"bytes"
	"cmp"
	"errors"
	"runtime"
	"slices"
	"testing"

	"github.com/rankfold/rankfold/internal/fault"
)

// published returns the messages among a machine's outputs.
func published(m *Machine) (messages []Publish) {
	for _, output := range m.Outputs() {
		if p, ok := output.(Publish); ok {
			messages = append(messages, p)
		}
	}
	return messages
}

// Rules: WIRE-4, WIRE-11.
func TestARosterOfLargeCardsComesInPagesInAnyOrder(t *testing.T) {
	const size = 40
	machines, cards := make([]*Machine, size), make([]Card, size)
	for rank := range machines {
		cards[rank] = Card{Instance: uint64(rank + 1), Body: bytes.Repeat([]byte{byte(rank)}, MaxCardBody-rank*rank)}
		machines[rank] = New(Config{Name: "demo", Rank: rank, Size: size, Instance: cards[rank].Instance}, epoch)
		machines[rank].Meet(epoch, 0, cards[rank].Body)
	}
	carry := func(p Publish, to *Machine) {
		msg, err := Decode(p.Message.Encode())
		if err != nil {
			t.Fatalf("a %s: %v", p.Message.Kind, err)
		}
		to.Receive(epoch, msg)
	}
	for _, m := range machines[1:] {
		carry(published(m)[0], machines[0])
	}
	pages := slices.DeleteFunc(published(machines[0]), func(p Publish) bool { return p.Message.Kind != KindRoster })
	if len(pages) != 3 {
		t.Fatalf("140 KiB of cards took %d pages", len(pages))
	}
	for _, page := range []int{2, 0, 2, 1} {
		carry(pages[page], machines[1])
	}
	outputs := machines[1].Outputs()
	if met, _ := outputs[len(outputs)-1].(Met); !slices.EqualFunc(met.Roster, cards, Card.equal) {
		t.Errorf("rank 1 got %s, %v", instancesOf(met.Roster), met.Err)
	}
}

// Rules: WIRE-11.
func TestACardBeyondTheLimitIsNeitherSentNorRead(t *testing.T) {
	card := Card{Instance: 1, Body: make([]byte, MaxCardBody+1)}
	m := New(Config{Rank: 1, Size: 2, Instance: 1}, epoch)
	m.Outputs()
	m.Meet(epoch, 0, card.Body)
	outputs := m.Outputs()
	if met, _ := outputs[0].(Met); len(outputs) != 1 || !errors.Is(met.Err, fault.ErrInvalid) {
		t.Errorf("got %v", outputs)
	}
	if unpackCards(card.appendTo(nil)) != nil {
		t.Error("it is read")
	}
}

// Rules: WIRE-18.
func TestTheNewestNoticesAreKeptAndResentInBatches(t *testing.T) {
	s := &stage{t: t, now: epoch, size: 2}
	s.command("met", nil)
	m := s.processes[0].Machine
	for team := range uint64(maxKept + 10) {
		m.Announce(Notice{Failure: Aborted, Ranks: []int{0}, Team: 100 + team})
		m.Outputs()
	}
	m.Receive(epoch, &Message{Version: Version, Kind: KindResend, Attempt: "0", Session: m.Session(), Rank: 1, Number: 1})
	sent := published(m)
	first, tally := sent[0].Message, sent[len(sent)-1].Message
	if len(sent) != 65 || first.Number != 11 || first.Team != 110 || tally.Kind != KindTally || tally.First != 11 || tally.Number != 65_546 {
		t.Errorf("got %d messages, from %+v to %+v", len(sent), first, tally)
	}
}

func allocated() uint64 {
	var stats runtime.MemStats
	runtime.ReadMemStats(&stats)
	return stats.TotalAlloc
}

// FuzzControl hands two messages to a rank 0 and a rank 1, while they wait for rank 2 or
// once all have met. Nothing may crash or hang them, and no message cost more than 1 MiB.
func FuzzControl(f *testing.F) {
	all := samples()
	for i, m := range all {
		f.Add(m.Encode(), all[(i+1)%len(all)].Encode(), false)
		f.Add(m.Encode(), m.Encode(), true)
	}
	f.Add(malformed["huge bytes"], malformed["a huge map"], true)
	f.Fuzz(func(t *testing.T, first, second []byte, met bool) {
		s := &stage{t: t, now: epoch, size: 3}
		zero := s.start("a0", 0, nil)
		s.start("a1", 1, nil)
		if met {
			s.start("a2", 2, nil)
		}
		s.act(zero, "inquires", nil)
		for _, data := range [][]byte{first, second} {
			before := allocated()
			if msg, err := Decode(data); err == nil {
				// No fuzzer would guess these.
				msg.Attempt, msg.Session = cmp.Or(msg.Attempt, "0"), cmp.Or(msg.Session, zero.Session())
				for _, p := range s.processes {
					p.Receive(s.now, msg)
				}
			}
			s.settle()
			if cost := allocated() - before; cost > 1<<20 {
				t.Errorf("a message cost %d bytes", cost)
			}
		}
		s.wait("2s")
	})
}
