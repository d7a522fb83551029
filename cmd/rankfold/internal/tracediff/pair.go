package tracediff

import "slices"

// pairTeams pairs a team that only one run has with nil. A team's id follows from the number of the
// call that made it, so if calls were added or left out, only the order of first use is left to go by.
func pairTeams(a, b *Run) (pairs [][2]*team) {
	byID := a.teamsAreAmong(b) || b.teamsAreAmong(a)
	paired := make(map[*team]bool)
	for i, t := range a.teams {
		var other *team
		if byID {
			other = b.byID[t.id]
		} else if i < len(b.teams) {
			other = b.teams[i]
		}
		pairs = append(pairs, [2]*team{t, other})
		paired[other] = true
	}
	for _, t := range b.teams {
		if !paired[t] {
			pairs = append(pairs, [2]*team{nil, t})
		}
	}
	return pairs
}

func (r *Run) teamsAreAmong(other *Run) bool {
	return !slices.ContainsFunc(r.teams, func(t *team) bool { return other.byID[t.id] == nil })
}

// comparableCalls returns the calls that carry the program's data, and any that failed. t may be nil.
func (t *team) comparableCalls() []*step {
	if t == nil {
		return nil
	}
	return slices.DeleteFunc(slices.Clone(t.calls), func(s *step) bool { return !s.failed() && s.role() == noData })
}

// A pair is a call in each run. It has nil for a run that has none there.
type pair [2]*step

// next returns the first call of each run.
func next(calls [2][]*step) (p pair) {
	for run := range calls {
		if len(calls[run]) > 0 {
			p[run] = calls[run][0]
		}
	}
	return p
}

// isAlike reports whether both runs asked for the same thing.
func (p pair) isAlike() bool {
	a, b := p[0], p[1]
	return a != nil && b != nil && a.Kind == b.Kind && a.Type == b.Type && a.Op == b.Op
}

// precedes goes by the clock of a run that made both calls.
func (p pair) precedes(other pair) bool {
	for run := range p {
		if p[run] != nil && other[run] != nil {
			return p[run].time < other[run].time
		}
	}
	return false
}

// surplus finds a call that the other run may lack for its rank count alone, as a ring has a step for
// each rank. It returns the run that made it.
func (c *Comparison) surplus(p pair) (run int, found bool) {
	if !c.ranksDiffer(p) || p.isAlike() && !c.sitesDiffer(p) {
		return 0, false
	}
	// Of two such calls, leave out the one that says less, or else that of the run with more ranks.
	if c.runs[1].about.Size > c.runs[0].about.Size {
		run = 1
	}
	for _, role := range []role{exchanges, gathers, spreads, combinesInParts, combines} {
		for _, run := range []int{run, 1 - run} {
			s := p[run]
			if s != nil && !s.failed() && s.role() == role && (role.onlyMoves() || !p.isAlike() && !c.stopped(1-run, p)) {
				return run, true
			}
		}
	}
	return 0, false
}

// sitesDiffer reports whether the calls are from two places in one program, and not from a line that has moved.
func (c *Comparison) sitesDiffer(p pair) bool {
	a, b := p[0].site().inAnyFolder(), p[1].site().inAnyFolder()
	return a != b && (c.runs[0].sites[b] || c.runs[1].sites[a])
}

// ranksDiffer reports whether the work was shared out among another number of ranks.
func (c *Comparison) ranksDiffer(p pair) bool {
	return c.runs[0].about.Size != c.runs[1].about.Size || p[0] != nil && p[1] != nil && p[0].Size != p[1].Size
}
