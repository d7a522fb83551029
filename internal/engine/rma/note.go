package rma

import (
	"errors"

	"github.com/rankfold/rankfold/internal/lane"
)

// A note is a few words from one rank's service to another's, or to its own. Notes arrive in order
// with the sender's puts, and a fence waits for them.
type note struct {
	kind  noteKind
	id    uint64 // of an array, a team or a lock
	value uint64
}

// A noteKind says what a note means. The values travel and never change.
type noteKind uint8

const (
	wakeNote noteKind = iota // an atomic has changed a cell of the array

	watchNote   // tell me when you close the team
	closingNote // I am closing it, and have sent you so many messages

	// To a lock's home, with a ticket.
	lockNote
	tryLockNote
	leaveNote // the ticket holds the lock no more, or waits no more
	keptNote  // its rank is closing, and will never unlock

	// From there, with the ticket.
	grantedNote
	refusedNote
	strandedNote // the holder will never unlock; its rank is in the value's top bits

	awaitNote // I have long waited for you in this call of the team, which has no opening exchange
)

// tell sends a note, and never waits. One to a rank that is gone is dropped.
func (s *Service) tell(peer int, n note) {
	if peer == s.rank {
		s.hear(peer, n)
		return
	}
	c := s.clientOf(peer)
	err := c.post(true, request{kind: noteRequest, detail: uint8(n.kind), id: n.id, offset: n.value})
	if err == nil {
		c.flush()
	} else if !errors.Is(err, lane.ErrHalted) { // somebody may wait for the note for ever
		s.job.Suspect(s.rank, "cannot send one-sided requests: "+err.Error())
	}
}

// hear acts on a note. One about something that is gone is dropped.
func (s *Service) hear(from int, n note) {
	switch n.kind {
	case wakeNote:
		s.lookup(n.id).alarm.ring()
	case awaitNote:
		s.awaited(n.id, n.value, from)
	case watchNote, closingNote:
		if t := s.Team(n.id); t != nil {
			t.hear(from, n)
		}
	default:
		s.mu.Lock()
		l := s.locks[n.id]
		s.mu.Unlock()
		if l != nil {
			l.hear(from, n)
		}
	}
}
