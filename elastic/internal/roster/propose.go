package roster

import (
	"slices"
	"time"
)

// A membership cannot commit without all its members. So the next may follow at once if it has one of
// them, who is idle. Otherwise it must wait until the record has stood still for a whole lease.

// propose returns the record that this member should write now, or nil.
func (m *Machine) propose(now time.Time) *Record {
	known, lease := m.ledger.known.Record, m.config.lease()
	switch {
	case m.phase == closing && m.report.Outcome != "":
		return new(known.ended(m.report.Outcome, m.report.Text))
	case m.phase == closing:
		return new(known.followedBy(nil, 0))
	case !m.isSteward():
		return nil
	}
	if members := m.nextMembers(now); members != nil {
		return new(known.followedBy(members, lease))
	}
	if m.isListed() && m.isRenewalDue(now) {
		return new(known.renewed(lease, m.committing))
	}
	return nil
}

// isSteward reports whether this member has given up all that are listed before it. That one member
// writes is only a courtesy, which saves conflicts.
func (m *Machine) isSteward() bool {
	for _, member := range m.ledger.known.Members {
		if member.ID == m.config.ID {
			return true
		}
		if !m.peers.isGone(member.ID) {
			return false
		}
	}
	return true
}

func (m *Machine) isRenewalDue(now time.Time) bool {
	l := &m.ledger
	return l.leaseEpoch != l.known.Epoch || m.committing && !l.known.Committed ||
		now.Sub(l.leaseFrom) >= m.config.lease()/renewalsPerLease
}

// nextMembers returns the next membership, or nil if it is too soon for one. Survivors keep their
// order, and newcomers follow.
func (m *Machine) nextMembers(now time.Time) []Member {
	known := &m.ledger.known
	if m.phase != idle {
		return nil
	}
	members, allIdle := m.survivors()
	if !allIdle {
		return nil
	}
	least := m.config.MinSize
	if len(members) == 0 {
		if len(known.Members) > 0 && now.Sub(m.ledger.knownAt) < known.Lease {
			return nil
		}
		members = []Member{{ID: m.config.ID, Process: m.config.Process, Since: known.Epoch + 1}}
		least = max(least, m.startSize())
	}
	members = append(members, m.peers.newcomers(known.Epoch)...)
	members = members[:min(len(members), MaxMembers)]
	if len(members) < least && !slices.ContainsFunc(members, func(member Member) bool { return member.Leaving }) {
		return nil
	}
	return members
}

// survivors returns the listed members that have not been given up, if they are all idle.
func (m *Machine) survivors() (members []Member, allIdle bool) {
	known := &m.ledger.known
	for _, member := range known.Members {
		switch {
		case member.ID == m.config.ID:
			member.Leaving = m.leaving
		case m.peers.isGone(member.ID):
			continue
		case m.peers.isIdleAt(member.ID, known.Epoch):
			member.Leaving = m.peers.byID[member.ID].Leaving
		default:
			return nil, false
		}
		members = append(members, member)
	}
	return members, true
}

// A Queue is those who wait for the next team, as far as one of them knows.
type Queue struct {
	Place   int // its own, by the order of their ids
	Waiting int
	Needed  int // at least as many
}

// Queue is for operators, and reports false unless the member waits.
func (m *Machine) Queue() (q Queue, waits bool) {
	q.Waiting = 1
	isAtWork := false
	for id, p := range m.peers.byID {
		switch {
		case m.peers.isGone(id):
			continue
		case !p.Idle:
			isAtWork = true
		case id < m.config.ID:
			q.Place++
			q.Waiting++
		default:
			q.Waiting++
		}
	}
	q.Needed = q.Waiting
	if !isAtWork {
		q.Needed = max(q.Waiting, m.config.MinSize, m.startSize())
	}
	return q, m.phase == idle && !m.left && m.ending == nil
}

// startSize returns how many members a membership of newcomers alone waits for.
func (m *Machine) startSize() int {
	switch {
	case m.peers.witnessed || m.membership.Epoch > 0:
		return 0
	case m.config.Launched:
		return m.config.StartSize - len(m.peers.exited)
	}
	return m.config.StartSize
}
