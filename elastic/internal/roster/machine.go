// Package roster decides who is in an elastic group, by the protocol in spec/elastic.md.
//
// There is no election. Each membership is one compare-and-set of one [Record] in a ledger, whose
// reads may be stale, and whose writes may take effect although they seem to fail. Members tell each
// other in beacons that they are alive, and whether they are idle. Beacons only shape what is proposed:
// however many are lost, no two memberships can both commit.
//
// A [Machine] is one member's side of that, with no clock, goroutine, lock or I/O. peers.go has what
// it hears from the others, ledger.go its reads and writes, and propose.go what it decides to write.
package roster

import "time"

const (
	leastLease = 500 * time.Millisecond
	// A lease is renewed several times in its length, and its holder stops a tenth early, for clocks that drift.
	renewalsPerLease = 4
	driftsPerLease   = 10
)

// Config describes a member.
type Config struct {
	ID, Process        string
	StartSize, MinSize int
	Launched           bool          // StartSize counts a launcher's processes, so each exit lowers it
	Silence            time.Duration // how long a member may be unheard of before it is given up
}

func (c *Config) lease() time.Duration { return max(c.Silence, leastLease) }

// period is the time between beacons, and between reads.
func (c *Config) period() time.Duration { return periodFor(c.Silence) }

func periodFor(silence time.Duration) time.Duration {
	return min(max(silence/8, 5*time.Millisecond), time.Second)
}

// PollPeriod returns how often [Machine.Poll] is needed when there is no input.
func (c *Config) PollPeriod() time.Duration { return min(c.period()/2, 100*time.Millisecond) }

type phase int

const (
	idle    phase = iota // it takes part in no membership that it knows of, and never will
	working              // in its membership
	closing              // done with it, and writing the record that ends or vacates the group
)

// A Machine is what one member knows of its group. After each input, and at least once in
// [Config.PollPeriod], the caller owes it a [Machine.Poll]. It is not safe for concurrent use.
type Machine struct {
	config Config
	peers  peers
	ledger ledgerView

	phase      phase
	membership Record // the last that it has worked in
	report     Report // of that work
	leaving    bool
	committing bool // it wants the record to say Committed
	left       bool
	ending     *Ending

	lastBeacon   Beacon
	lastBeaconAt time.Time
}

// New returns the machine of a newcomer.
func New(config Config, now time.Time) *Machine {
	return &Machine{config: config, peers: newPeers(&config, now)}
}

// Poll lets time pass, and returns a beacon to publish and a request to make of the ledger, or nil for
// either. Each request must be answered, by [Machine.Answer] or [Machine.Fail].
func (m *Machine) Poll(now time.Time) (*Beacon, *Request) {
	m.peers.elapse(now)
	if m.leaving && m.phase == idle && !m.isListed() {
		m.left = true
	}
	if m.left || m.ending != nil {
		return nil, nil
	}
	return m.dueBeacon(now), m.dueRequest(now)
}

func (m *Machine) dueBeacon(now time.Time) *Beacon {
	b := m.beacon()
	if !m.ledger.isRead || b == m.lastBeacon && now.Sub(m.lastBeaconAt) < m.config.period() {
		return nil
	}
	m.lastBeacon, m.lastBeaconAt = b, now
	return &b
}

func (m *Machine) beacon() Beacon {
	return Beacon{
		ID: m.config.ID, Process: m.config.Process, Silence: m.config.Silence,
		Epoch: m.ledger.known.Epoch, Idle: m.phase == idle, Leaving: m.leaving,
	}
}

// Goodbye returns the member's last beacon, after which the others need not wait for it.
func (m *Machine) Goodbye() Beacon {
	b := m.beacon()
	b.Idle, b.Gone = false, true
	return b
}

// Hear takes a beacon, this member's own too.
func (m *Machine) Hear(now time.Time, b Beacon) {
	m.peers.hear(now, b)
	if b.Epoch > m.ledger.known.Epoch {
		m.ledger.isBehind = true
	}
}

// Exited takes a launcher's word that a process has ended.
func (m *Machine) Exited(now time.Time, process string) { m.peers.exited[process] = now }

// Leave makes the member go as soon as the others hold its data.
func (m *Machine) Leave() { m.leaving = true }

func (m *Machine) isListed() bool { return m.ledger.known.Rank(m.config.ID) >= 0 }

// adopt acts on a newer record.
func (m *Machine) adopt(r Record) {
	m.peers.list(r.Members, r.Lease)
	for _, e := range r.Endings {
		if m.ending == nil && e.Epoch >= m.ledger.firstEpoch {
			m.ending = &e
		}
	}
	if m.phase == closing && r.Epoch > m.membership.Epoch {
		m.phase = idle
	}
	if m.phase == idle && m.ending == nil && r.Epoch > m.membership.Epoch && m.isListed() {
		m.phase, m.membership, m.committing = working, r, false
	}
}

// Membership returns the membership in which the member is to work, until [Machine.Done].
func (m *Machine) Membership() (r Record, ok bool) { return m.membership, m.phase == working }

// A Report says how a member's work in a membership has ended. The zero value asks for the next.
type Report struct {
	Lost       []int   // the ranks that its team has lost
	HandedOver bool    // the leavers' data is safe
	Outcome    Outcome // if the group is to end
	Text       string
}

// Done says that the member has stopped working in its membership, for good.
func (m *Machine) Done(report Report) {
	m.report, m.phase = report, idle
	members := m.membership.Members
	for _, rank := range report.Lost {
		m.peers.blame(members[rank].ID)
	}
	vacates := report.HandedOver && !m.membership.HasStayers()
	if report.Outcome != "" || vacates {
		m.phase = closing
	} else if report.HandedOver {
		m.dismissLeavers()
	}
	if m.ledger.known.Epoch > m.membership.Epoch {
		m.adopt(m.ledger.known.Record)
	}
}

func (m *Machine) dismissLeavers() {
	for _, member := range m.membership.Members {
		if member.Leaving {
			m.peers.dismiss(member.ID)
			m.left = m.left || member.ID == m.config.ID
		}
	}
}

// End reports whether the member has nothing more to do: it has left, or its group has ended as
// ending says.
func (m *Machine) End() (ending *Ending, over bool) {
	return m.ending, m.phase != working && (m.left || m.ending != nil)
}

// IsSuperseded reports whether the group has gone on, or ended, since the member's membership.
func (m *Machine) IsSuperseded() bool { return m.ledger.known.Epoch > m.membership.Epoch }

// Missing returns the ranks of the member's membership that it has given up.
func (m *Machine) Missing() (ranks []int) {
	for rank, member := range m.membership.Members {
		if member.ID != m.config.ID && m.peers.isGone(member.ID) {
			ranks = append(ranks, rank)
		}
	}
	return ranks
}

// IsDeserted reports whether another member has stopped working in the membership.
func (m *Machine) IsDeserted() bool {
	for _, member := range m.membership.Members {
		if m.peers.isIdleAt(member.ID, m.membership.Epoch) {
			return true
		}
	}
	return false
}

// HasNewcomers reports whether any wait for whom the membership has room.
func (m *Machine) HasNewcomers() bool {
	return len(m.membership.Members) < MaxMembers && len(m.peers.newcomers(m.membership.Epoch)) > 0
}

// MarkCommitted has the record say that the group must never start afresh. It is for rank 0, and
// [Machine.HoldsLease] is false until it is written.
func (m *Machine) MarkCommitted() { m.committing = true }

// HoldsLease reports, on rank 0, whether a commit that all members have staged may succeed now.
func (m *Machine) HoldsLease(now time.Time) bool {
	l := &m.ledger
	isCurrent := m.phase == working && !m.IsSuperseded() && l.leaseEpoch == m.membership.Epoch
	awaitsMark := m.committing && !l.known.Committed
	if !isCurrent || awaitsMark {
		return false
	}
	lease := m.config.lease()
	return now.Sub(l.leaseFrom) < lease-lease/driftsPerLease
}
