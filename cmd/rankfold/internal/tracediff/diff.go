// Package tracediff reads the traces of two runs, and finds where they part.
package tracediff

import (
	"slices"

	"github.com/rankfold/rankfold/internal/engine/trace"
)

// A Verdict says how two runs differ at a call.
type Verdict int

// The verdicts.
const (
	Same         Verdict = iota
	OtherCall            // the program asked for something else, or for nothing more
	OtherInput           // the program's own values differ
	PerRankInput         // the input is one for each rank, and the rank counts differ
	OtherResult          // from the same input
	Stopped              // one run failed or crashed
)

// A Comparison is the first difference between two runs, or that there is none.
type Comparison struct {
	Verdict Verdict
	Calls   int // that were found the same

	runs  [2]*Run
	steps [2]*step // where they part; nil in a run that has no call there
}

// Compare pairs the runs' teams, and each team's calls in order.
func Compare(a, b *Run) *Comparison {
	c := &Comparison{runs: [2]*Run{a, b}}
	for _, pair := range pairTeams(a, b) {
		c.compareTeam(pair[0].comparableCalls(), pair[1].comparableCalls())
	}
	if c.Verdict == Same && a.closed() != b.closed() {
		c.Verdict = Stopped
	}
	return c
}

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

// comparableCalls returns the calls that carry the program's data, and any that failed. The others, such as
// NewArray and Barrier, may differ in number and layout to no effect. t may be nil.
func (t *team) comparableCalls() []*step {
	if t == nil {
		return nil
	}
	return slices.DeleteFunc(slices.Clone(t.calls), func(s *step) bool {
		return !s.failed() && (s.Inner || s.Input.Scope == "" && s.Result.Scope == "")
	})
}

func (c *Comparison) compareTeam(a, b []*step) {
	for i := range max(len(a), len(b)) {
		var steps [2]*step
		for run, calls := range [2][]*step{a, b} {
			if i < len(calls) {
				steps[run] = calls[i]
			}
		}
		if c.stopped(0, steps) && c.stopped(1, steps) {
			return
		}
		verdict := c.judge(steps)
		if verdict == Same {
			c.Calls++
			continue
		}
		if c.Verdict == Same || precedes(steps, c.steps) {
			c.Verdict, c.steps = verdict, steps
		}
		return
	}
}

// stopped reports whether a run failed in its step, or was cut off before it got to one.
func (c *Comparison) stopped(run int, steps [2]*step) bool {
	return steps[run].failed() || steps[run] == nil && !c.runs[run].closed()
}

// precedes goes by the clock of a run that made both calls.
func precedes(x, y [2]*step) bool {
	for run := range x {
		if x[run] != nil && y[run] != nil {
			return x[run].time < y[run].time
		}
	}
	return false
}

func (c *Comparison) judge(steps [2]*step) Verdict {
	a, b := steps[0], steps[1]
	switch {
	case c.stopped(0, steps) || c.stopped(1, steps):
		return Stopped
	case a == nil || b == nil || a.Kind != b.Kind || a.Type != b.Type || a.Op != b.Op:
		return OtherCall
	}
	perRank := a.Input.Scope == trace.PerRank
	sameInput, sameResult := slices.Equal(a.inputs(), b.inputs()), slices.Equal(a.results(), b.results())
	switch {
	// How a total is made up of the ranks' contributions changes with the layout, and does not matter.
	case sameResult && (sameInput || perRank && a.Result.Scope == trace.Common):
		return Same
	case perRank && a.Size != b.Size:
		return PerRankInput
	case a.Size == b.Size && a.Count != b.Count, a.Options != b.Options && sameInput:
		return OtherCall
	case !sameInput:
		return OtherInput
	}
	return OtherResult
}

func (s *step) inputs() []uint64 {
	return s.digests(s.Input.Scope, func(r share) uint64 { return r.input })
}

func (s *step) results() []uint64 {
	return s.digests(s.Result.Scope, func(r share) uint64 { return r.result })
}

// digests returns what identifies an operand: one digest, unless the ranks each hold their own.
func (s *step) digests(scope trace.Scope, of func(share) uint64) []uint64 {
	all, sum := make([]uint64, len(s.ranks)), uint64(0)
	for rank, share := range s.ranks {
		all[rank] = of(share)
		sum += all[rank]
	}
	switch scope {
	case trace.PerRank:
		return all
	case trace.Common:
		return slices.Compact(all) // more than one if the ranks disagree
	}
	return []uint64{sum}
}
