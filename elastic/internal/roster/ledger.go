package roster

import (
	"cmp"
	"time"
)

// A Request is a read of the ledger or, if Write is set, a compare-and-set.
type Request struct {
	Write    *Record
	Replaces uint64 // the revision that must be the newest, or 0 if there is none
}

// A ledgerView is what a member knows of the ledger. It has one request under way at most.
type ledgerView struct {
	isRead     bool
	firstEpoch uint64 // in its first read; groups that ended before that are not its own
	known      Entry  // the newest that it has seen
	knownAt    time.Time
	isBehind   bool   // there may be a newer one
	older      *Entry // read after known: a stale read, unless the ledger has been rewound

	pending    *Request
	askedAt    time.Time
	readAfter  time.Time // failures are not retried in a tight loop
	writeAfter time.Time

	leaseEpoch uint64
	leaseFrom  time.Time // when it sent its last write that is known to have succeeded
}

func (m *Machine) dueRequest(now time.Time) *Request {
	l := &m.ledger
	if l.pending != nil || now.Before(l.readAfter) {
		return nil
	}
	if l.isRead && !l.isBehind && !now.Before(l.writeAfter) {
		l.pending = m.dueWrite(now)
	}
	if l.pending == nil && (!l.isRead || l.isBehind || now.Sub(l.askedAt) >= m.config.period()) {
		l.pending, l.isBehind = new(Request), false
	}
	if l.pending != nil {
		l.askedAt = now
	}
	return l.pending
}

func (m *Machine) dueWrite(now time.Time) *Request {
	l := &m.ledger
	if older := l.older; older != nil {
		// Only a write can tell the two apart. This one succeeds just if the ledger has gone back.
		l.older = nil
		return &Request{Write: new(l.known.ended(Rewound, "")), Replaces: older.Revision}
	}
	if next := m.propose(now); next != nil {
		next.Line = cmp.Or(next.Line, m.config.ID)
		return &Request{Write: next, Replaces: l.known.Revision}
	}
	return nil
}

// Answer ends the request with the entry that was read, or written.
func (m *Machine) Answer(now time.Time, e Entry) {
	l := &m.ledger
	if l.pending.Write != nil {
		l.leaseEpoch, l.leaseFrom = e.Epoch, l.askedAt
	}
	l.pending = nil
	if e.contradicts(&l.known.Record) { // the key is another group's now, which must not be disturbed
		e.Record = l.known.ended(Rewound, "")
	}
	if !l.isRead {
		l.isRead, l.firstEpoch = true, e.Epoch
	} else if e.Serial <= l.known.Serial {
		if e.Revision != l.known.Revision && l.known.Serial > 0 {
			l.older = &e
		} else {
			l.known.Revision = e.Revision // the mark of a deletion may come and go
		}
		return
	}
	l.known, l.knownAt = e, now
	l.older = nil
	l.writeAfter = time.Time{}
	m.adopt(e.Record)
}

// Fail ends a request that was refused, or got no answer. A write may take effect all the same, even
// later. That needs no care: a read then shows it, and a record means the same whoever wrote it.
func (m *Machine) Fail(now time.Time) {
	l, retry := &m.ledger, now.Add(m.config.PollPeriod())
	if l.pending.Write != nil {
		l.writeAfter = retry
	} else {
		l.readAfter = retry
	}
	l.pending, l.isBehind = nil, true
}
