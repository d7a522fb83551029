package rma

import (
	"context"
	"errors"
	"slices"
	"sync"

	"github.com/rankfold/rankfold/internal/lane"
)

// A Lock is one rank's side of a lock. One rank, its home, keeps a queue of tickets, of which the first
// holds the lock. Each attempt of any rank is a ticket, which it sends there, and sleeps until the
// home answers. Ranks are numbered as in the job.
type Lock struct {
	team *Team
	id   uint64
	home int
	done <-chan struct{} // ends all waits

	mu      sync.Mutex
	issued  uint64                 // tickets so far
	waiting map[uint64]chan<- note // by ticket
	held    uint64                 // the ticket that holds the lock, or 0

	queue lockQueue // at the home
}

// ErrNotHeld says that a rank has unlocked a lock that it does not hold.
var ErrNotHeld = errors.New("this rank does not hold the lock")

// Stranded says that a lock will never be free, because its holder is closing the team or freeing the lock.
type Stranded struct{ Holder int }

func (Stranded) Error() string { return "the lock's holder will never unlock it" }

// ticketBits are the low bits of a note's value. Those above them can name a rank.
const ticketBits = 44

// NewLock starts to serve a lock.
func (t *Team) NewLock(id uint64, home int, done <-chan struct{}) *Lock {
	l := &Lock{team: t, id: id, home: home, done: done, waiting: make(map[uint64]chan<- note)}
	t.mu.Lock()
	if t.locks == nil {
		t.locks = make(map[*Lock]bool)
	}
	t.locks[l] = true
	t.mu.Unlock()

	t.service.mu.Lock()
	defer t.service.mu.Unlock()
	t.service.locks[id] = l
	return l
}

// Unregister stops serving the lock.
func (l *Lock) Unregister() {
	l.team.mu.Lock()
	delete(l.team.locks, l)
	l.team.mu.Unlock()

	l.team.service.mu.Lock()
	defer l.team.service.mu.Unlock()
	delete(l.team.service.locks, l.id)
}

func (l *Lock) tellHome(kind noteKind, ticket uint64) {
	l.team.service.tell(l.home, note{kind, l.id, ticket})
}

// Acquire queues for the lock, or unless wait is set only tries it. It reports whether this rank now
// holds it. freed ends the wait as the team's end does.
func (l *Lock) Acquire(ctx context.Context, wait bool, freed <-chan struct{}) (bool, error) {
	answered := make(chan note, 1)
	l.mu.Lock()
	l.issued++
	ticket := l.issued
	l.waiting[ticket] = answered
	l.mu.Unlock()
	if wait {
		l.tellHome(lockNote, ticket)
	} else {
		l.tellHome(tryLockNote, ticket)
	}

	err := lane.ErrHalted
	select {
	case n := <-answered:
		return l.accept(ticket, n)
	case <-ctx.Done():
		err = ctx.Err()
	case <-l.done:
	case <-freed:
	}
	l.mu.Lock()
	delete(l.waiting, ticket)
	l.mu.Unlock()
	l.tellHome(leaveNote, ticket) // which passes the lock on, if it has been granted meanwhile
	return false, err
}

func (l *Lock) accept(ticket uint64, n note) (bool, error) {
	switch n.kind {
	case refusedNote:
		return false, nil
	case strandedNote:
		return false, Stranded{int(n.value >> ticketBits)}
	}
	l.mu.Lock()
	defer l.mu.Unlock()
	l.held = ticket
	return true, nil
}

// IsHeld reports whether this rank holds the lock.
func (l *Lock) IsHeld() bool {
	l.mu.Lock()
	defer l.mu.Unlock()
	return l.held != 0
}

// Release passes the lock on. A fence waits until the home has heard.
func (l *Lock) Release() error {
	l.mu.Lock()
	ticket := l.held
	l.held = 0
	l.mu.Unlock()
	if ticket == 0 {
		return ErrNotHeld
	}
	l.tellHome(leaveNote, ticket)
	return nil
}

// Keep says that this rank will never unlock the lock, if it holds it, so that nobody waits for that.
func (l *Lock) Keep() {
	l.mu.Lock()
	ticket := l.held
	l.mu.Unlock()
	if ticket != 0 {
		l.tellHome(keptNote, ticket)
	}
}

func (l *Lock) hear(from int, n note) {
	l.mu.Lock()
	if n.kind < grantedNote {
		answers := l.queue.apply(n.kind, ticket{from, n.value})
		l.mu.Unlock()
		for _, a := range answers {
			l.team.service.tell(a.to.rank, note{a.kind, l.id, uint64(a.holder)<<ticketBits | a.to.number})
		}
		return
	}
	defer l.mu.Unlock()
	number := n.value & (1<<ticketBits - 1)
	if answered := l.waiting[number]; answered != nil {
		delete(l.waiting, number)
		answered <- n
	}
}

// A ticket is one attempt at a lock.
type ticket struct {
	rank   int
	number uint64
}

// A lockQueue is the tickets in the order of their arrival at a lock's home. The first holds the lock.
type lockQueue struct {
	tickets []ticket
	kept    bool // the first will never leave
}

// A verdict is what the home answers a ticket.
type verdict struct {
	to     ticket
	kind   noteKind
	holder int // with strandedNote
}

// apply acts on a ticket's note, and returns the answers that follow from it.
func (q *lockQueue) apply(kind noteKind, t ticket) (answers []verdict) {
	at := slices.Index(q.tickets, t)
	switch {
	case kind == tryLockNote && len(q.tickets) > 0:
		return []verdict{{to: t, kind: refusedNote}}
	case kind == lockNote || kind == tryLockNote:
		q.tickets = append(q.tickets, t)
		if len(q.tickets) == 1 {
			return []verdict{{to: t, kind: grantedNote}}
		}
	case kind == keptNote && at == 0:
		q.kept = true
	case kind == leaveNote && at >= 0:
		q.tickets = slices.Delete(q.tickets, at, at+1)
		q.kept = q.kept && at > 0
		if at == 0 && len(q.tickets) > 0 {
			return []verdict{{to: q.tickets[0], kind: grantedNote}}
		}
	}
	if q.kept {
		for _, waiter := range q.tickets[1:] {
			answers = append(answers, verdict{waiter, strandedNote, q.tickets[0].rank})
		}
		q.tickets = q.tickets[:1]
	}
	return answers
}
