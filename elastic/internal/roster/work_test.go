package roster_test

import (
	"slices"
	"time"

	"github.com/rankfold/rankfold/elastic/internal/recovery"
	"github.com/rankfold/rankfold/elastic/internal/roster"
)

// A commit stands for the program's state, which follows from all the steps before it.
type commit struct {
	number uint64
	parent *commit
}

func (c *commit) follows(earlier *commit) bool {
	for c != nil && c != earlier {
		c = c.parent
	}
	return c != nil
}

// A folder keeps the commit of the membership that opened it last.
type folder struct {
	opened, savedBy int
	commit          *commit
}

// A team is the job of one membership. Each of its calls may succeed on some ranks and fail on others.
type team struct {
	record   roster.Record
	members  []*member
	rounds   map[int]*round
	contents map[recovery.Stamp]*commit
	place    int // in the folder's order

	survivors []recovery.Survivor
	start     *commit // if no member has one
	wentBack  bool
}

type round struct {
	arrived map[*member]bool
	regroup bool
}

// A worker is a member's part in its team: the steps of package member, without their data.
type worker struct {
	team   *team // nil between memberships
	rank   int
	round  int
	until  func() bool // what it waits for
	then   func()
	doubts map[int]time.Duration // since when it has not heard each rank's heartbeats

	holdings  recovery.Holdings
	placement recovery.Placement
	stamp     recovery.Stamp
	returned  uint64 // the epoch in which its function last returned nil
}

func (w *world) teamOf(r roster.Record) *team {
	if t := w.teams[r.Epoch]; t != nil {
		if !slices.Equal(t.record.Members, r.Members) {
			w.violate("two lines: epoch %d has two memberships", r.Epoch)
			return nil
		}
		return t
	}
	t := &team{record: r, rounds: make(map[int]*round), contents: make(map[recovery.Stamp]*commit), survivors: make([]recovery.Survivor, len(r.Members))}
	for _, listed := range r.Members {
		t.members = append(t.members, w.members[slices.IndexFunc(w.members, func(m *member) bool { return m.id == listed.ID })])
	}
	w.teams[r.Epoch] = t
	return t
}

// work takes one step if it can, and reports whether it has.
func (m *member) work() bool {
	if m.team == nil {
		r, due := m.machine.Membership()
		if due {
			m.team = m.w.teamOf(r)
		}
		if m.team == nil {
			return false
		}
		m.rank, m.round, m.doubts = r.Rank(m.id), 0, make(map[int]time.Duration)
		m.meet(false, func(bool) { m.keep() })
		return true
	}
	if m.until() {
		m.then()
		return true
	}
	if lost, broken := m.isBroken(); broken {
		m.finish(roster.Report{Lost: lost})
		return true
	}
	return false
}

// isBroken models what breaks a team. A member that is joining has no heartbeats to go by, and one
// that computes sees nothing until its next call.
func (m *member) isBroken() (lost []int, broken bool) {
	if m.round < 0 {
		return nil, false
	}
	if m.machine.IsSuperseded() || m.machine.Missing() != nil {
		return m.machine.Missing(), true
	}
	if m.round == 1 {
		return nil, m.machine.IsDeserted()
	}
	for rank, other := range m.team.members {
		isHeard := m.w.reaches(other, m) && !other.ended && m.w.now >= other.pausedUntil
		if isHeard && other.team != m.team && m.w.chance(0.3) {
			return nil, true
		}
		if _, doubted := m.doubts[rank]; isHeard || !doubted {
			m.doubts[rank] = m.w.now
		}
		if m.w.now-m.doubts[rank] > silence {
			return []int{rank}, true
		}
	}
	return nil, false
}

func (m *member) finish(report roster.Report) {
	m.w.logf("%s is done with epoch %d: %+v", m.id, m.team.record.Epoch, report)
	m.team = nil
	m.machine.Done(report)
}

// meet is a collective call. It tells all whether any wished to regroup.
func (m *member) meet(regroup bool, then func(regroup bool)) {
	t := m.team
	m.round++
	if t.rounds[m.round] == nil {
		t.rounds[m.round] = &round{arrived: make(map[*member]bool)}
	}
	r := t.rounds[m.round]
	r.arrived[m], r.regroup = true, r.regroup || regroup
	if len(r.arrived) == len(t.members) {
		for _, other := range t.members {
			other.after(m.w.delay(), func() {})
		}
	}
	// What has been sent may arrive after its sender is dead, or never.
	m.until = func() bool {
		return len(r.arrived) == len(t.members) && !slices.ContainsFunc(t.members, func(other *member) bool {
			return other != m && (!m.w.reaches(other, m) || other.ended && m.w.isStormy() && m.w.chance(0.5))
		})
	}
	m.then = func() { then(r.regroup) }
}

// spend takes time in which the member makes no call.
func (m *member) spend(d time.Duration, then func()) {
	due, round := m.w.now+d, m.round
	m.round = -1
	m.until = func() bool { return m.w.now >= due }
	m.then = func() {
		m.round = round
		then()
	}
	m.after(d, func() {})
}

func (m *member) keep() {
	t, w := m.team, m.w
	t.survivors[m.rank] = recovery.Survivor{Since: t.record.Members[m.rank].Since, Holdings: m.holdings}
	if held := slices.MaxFunc(m.holdings[:], byStamp).Stamp; w.bug == trustOldCopies && held.Epoch > 0 {
		t.survivors[m.rank].Since = min(t.survivors[m.rank].Since, held.Epoch)
	}
	m.meet(false, func(bool) {
		choice, found := recovery.Choose(t.survivors)
		m.holdings.Retain(choice.Stamp)
		if w.folder != nil && t.place == 0 {
			w.folder.opened++
			t.place = w.folder.opened
		}
		state := t.start
		if found {
			state = w.teams[choice.Stamp.Epoch].contents[choice.Stamp]
		}
		switch {
		case t.record.IsHandover() && (!found || !t.record.HasStayers() && w.folder == nil):
			m.finish(roster.Report{HandedOver: true})
			return
		case found:
			w.judgeRestore(t, state)
		case state != nil:
		case w.folder != nil && w.folder.commit != nil:
			w.judgeLoss(t, "from the folder")
			state = w.folder.commit
		case t.record.Committed:
			w.judgeLoss(t, "state-lost")
			m.finish(roster.Report{Outcome: roster.StateLost})
			return
		default:
			w.judgeStart(t)
			state = new(commit)
		}
		t.start = state
		m.place()
		m.stage(state, false, func(bool) { m.kept(state, found) })
	})
}

func byStamp(a, b recovery.Holding) int { return a.Stamp.Compare(b.Stamp) }

func (m *member) place() {
	t := m.team
	sites := make([]recovery.Site, len(t.members))
	for rank, other := range t.members {
		stays := !t.record.Members[rank].Leaving || !t.record.HasStayers()
		host := slices.IndexFunc(t.members, func(first *member) bool { return first.host == other.host })
		sites[rank] = recovery.Site{Host: host, Owns: stays, Stays: stays}
	}
	m.placement = recovery.Place(sites, m.w.copies)
}

// kept follows the first commit of a membership.
func (m *member) kept(state *commit, fromMemory bool) {
	t := m.team
	if t.record.IsHandover() {
		if !t.record.HasStayers() {
			m.save(state)
		}
		m.finish(roster.Report{HandedOver: true})
		return
	}
	if !fromMemory || !t.record.Committed {
		m.save(state)
	}
	goOn := func(bool) {
		m.w.judgeReturn(t, m.stamp)
		m.step(state)
	}
	if t.record.Committed {
		goOn(false)
		return
	}
	if m.rank == 0 && m.w.bug != noMark {
		m.machine.MarkCommitted()
	}
	m.settle(false, goOn)
}

func (m *member) save(state *commit) {
	if f := m.w.folder; f != nil && m.rank == 0 && m.team.place >= f.savedBy {
		f.savedBy, f.commit = m.team.place, state
	}
}

func (m *member) step(state *commit) {
	t, w := m.team, m.w
	if state.number >= uint64(w.steps) {
		m.returned = t.record.Epoch
		m.meet(false, func(bool) { m.finish(roster.Report{Outcome: roster.Finished}) })
		return
	}
	work := w.upTo(silence / 4)
	if w.isStormy() && w.chance(0.01) {
		work = w.upTo(3 * silence)
	}
	m.spend(work, func() {
		next := t.contents[recovery.Stamp{Epoch: t.record.Epoch, Commit: state.number + 1}]
		if next == nil {
			next = &commit{state.number + 1, state}
		}
		m.stage(next, m.leaving, func(regroup bool) {
			w.judgeReturn(t, m.stamp)
			if next.number%8 == 0 {
				m.save(next)
			}
			if regroup {
				m.meet(false, func(bool) { m.finish(roster.Report{}) })
			} else {
				m.step(next)
			}
		})
	})
}

// stage makes a snapshot, and settles it.
func (m *member) stage(state *commit, regroup bool, then func(regroup bool)) {
	t := m.team
	m.stamp = recovery.Stamp{Epoch: t.record.Epoch, Commit: state.number}
	t.contents[m.stamp] = state
	slot := m.holdings.Vacate()
	if m.w.bug == oneSlot {
		m.holdings = recovery.Holdings{}
	}
	if m.w.bug == earlyReturn && state.number > 0 {
		m.w.judgeReturn(t, m.stamp)
	}
	m.meet(false, func(bool) { // the copies travel
		m.holdings[slot] = m.placement.Holding(m.rank)
		m.holdings[slot].Stamp = m.stamp
		m.w.judgeStaged(m)
		m.settle(regroup, then)
	})
}

func (m *member) settle(regroup bool, then func(regroup bool)) {
	m.meet(regroup, func(regroup bool) {
		if m.rank > 0 {
			m.meet(regroup, then)
			return
		}
		m.until = func() bool { return m.machine.HoldsLease(m.clock()) || m.w.bug == ignoreLease }
		m.then = func() { m.meet(regroup || m.machine.HasNewcomers(), then) }
		if !m.until() {
			m.w.seen["commit held up by the lease"]++
		}
	})
}
