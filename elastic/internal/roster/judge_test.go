package roster_test

import (
	"fmt"
	"slices"
	"time"

	"github.com/rankfold/rankfold/elastic/internal/recovery"
	"github.com/rankfold/rankfold/elastic/internal/roster"
)

// A judge sees everything, and goes by the ledger's true history rather than by what members believe.
type judge struct {
	violation    string // the first
	seen         map[string]int
	lastProgress time.Duration
	snapshots    []*snapshot
}

// A snapshot is the truth about one.
type snapshot struct {
	team      *team
	stamp     recovery.Stamp
	placement recovery.Placement
	staged    int // by how many members
	returned  bool
	inTime    bool // all had staged it before any later membership was written
}

func (s *snapshot) commit() *commit { return s.team.contents[s.stamp] }

func (w *world) violate(format string, args ...any) {
	if w.violation == "" {
		w.violation = fmt.Sprintf("at %v: %s", w.now, fmt.Sprintf(format, args...))
	}
}

func (w *world) snapshotOf(t *team, stamp recovery.Stamp) *snapshot {
	for _, s := range slices.Backward(w.snapshots) {
		if s.stamp == stamp {
			return s
		}
	}
	w.snapshots = append(w.snapshots, &snapshot{team: t, stamp: stamp})
	return w.snapshots[len(w.snapshots)-1]
}

func (w *world) judgeWrite(by *member, old, r roster.Record) {
	if r.Epoch == old.Epoch {
		return
	}
	w.logf("%s writes %+v", by.id, r)
	if n := len(r.Endings); n > 0 && r.Endings[n-1].Outcome == roster.Rewound {
		w.violate("a stale read was taken for a rewound ledger")
	}
	isSurvivor := func(m roster.Member) bool { return old.Rank(m.ID) >= 0 }
	switch {
	case len(r.Members) == 0:
	case r.IsHandover():
		w.seen["handover"]++
	case len(r.Members) < w.minSize:
		w.violate("a team of %d is below the least size", len(r.Members))
	case len(old.Members) > 0 && !slices.ContainsFunc(r.Members, isSurvivor):
		w.seen["takeover"]++
	}
	for _, m := range r.Members {
		if !isSurvivor(m) && slices.ContainsFunc(w.history, func(earlier write) bool { return earlier.Rank(m.ID) >= 0 }) {
			w.seen["given up and back"]++
		}
	}
}

func (w *world) judgeStaged(m *member) {
	s := w.snapshotOf(m.team, m.stamp)
	s.placement = m.placement
	s.staged++
	s.inTime = s.staged == len(m.team.members) && w.history[len(w.history)-1].Epoch == s.stamp.Epoch
}

// judgeReturn is told that Keep or Commit has succeeded on some member.
func (w *world) judgeReturn(t *team, stamp recovery.Stamp) {
	s := w.snapshotOf(t, stamp)
	if s.returned {
		return
	}
	w.logf("commit %+v returns", stamp)
	s.returned, w.lastProgress = true, w.now
	w.seen["commit"]++
	if !s.inTime && w.bug != earlyReturn {
		w.violate("two lines: %+v has returned, but was not staged by all before the next membership", stamp)
	}
}

// owed returns the snapshot from which a team must go on: its group's newest that has returned, or yet may.
func (w *world) owed(t *team) (newest *snapshot) {
	var began uint64
	if n := len(t.record.Endings); n > 0 {
		began = t.record.Endings[n-1].Epoch + 1
	}
	for _, s := range w.snapshots {
		if (s.inTime || s.returned) && began < s.stamp.Epoch && s.stamp.Epoch < t.record.Epoch && (newest == nil || s.stamp.Compare(newest.stamp) > 0) {
			newest = s
		}
	}
	return newest
}

// survives reports whether a member has been in every membership from one epoch to another.
func (w *world) survives(m *member, from, to uint64) bool {
	return !slices.ContainsFunc(w.history, func(r write) bool { return from <= r.Epoch && r.Epoch <= to && r.Rank(m.id) < 0 })
}

// isWhole reports whether each piece of a snapshot has a holder that has survived into a team.
func (w *world) isWhole(s *snapshot, t *team) bool {
	for owner := range s.team.members {
		hasHolder := s.placement != nil && s.placement[0][owner] < 0 // it has no piece
		for _, holders := range s.placement {
			hasHolder = hasHolder || holders[owner] >= 0 && w.survives(s.team.members[holders[owner]], s.stamp.Epoch, t.record.Epoch)
		}
		if !hasHolder {
			return false
		}
	}
	return true
}

func (w *world) judgeRestore(t *team, state *commit) {
	w.seen["from memory"]++
	if owed := w.owed(t); owed != nil && !state.follows(owed.commit()) && !w.wasLost(owed, t) {
		w.violate("undone: epoch %d goes on from commit %d, which does not follow %+v", t.record.Epoch, state.number, owed.stamp)
	}
}

// wasLost reports whether a team between the two found every copy gone, and went back.
func (w *world) wasLost(s *snapshot, t *team) bool {
	for epoch := s.stamp.Epoch + 1; epoch < t.record.Epoch; epoch++ {
		if between := w.teams[epoch]; between != nil && between.wentBack {
			return true
		}
	}
	return false
}

func (w *world) judgeLoss(t *team, what string) {
	w.seen[what]++
	t.wentBack = true
	if owed := w.owed(t); owed != nil && w.isWhole(owed, t) {
		w.violate("undone: epoch %d has a whole copy of %+v, and says %s", t.record.Epoch, owed.stamp, what)
	}
}

func (w *world) judgeStart(t *team) {
	w.judgeLoss(t, "from the start")
	if owed := w.owed(t); owed != nil && (owed.returned || owed.stamp.Commit > 0) {
		w.violate("epoch %d starts afresh after %+v", t.record.Epoch, owed.stamp)
	}
}

// judgeEnd is told that a member's Run returns.
func (w *world) judgeEnd(m *member, ending *roster.Ending) {
	if ending == nil && !m.leaving {
		w.violate("%s has left unasked", m.id)
	}
	if ending == nil || ending.Outcome != roster.Finished {
		return
	}
	w.seen["finished"]++
	for _, other := range w.teams[ending.Epoch].members {
		if other.returned != ending.Epoch {
			w.violate("the group has finished, though the function of %s has not returned", other.id)
		}
	}
}
