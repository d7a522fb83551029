// Package tracediff reads the traces of two runs, and finds where they part.
package tracediff

import (
	"slices"
	"sort"
)

// A Verdict says how two runs differ at a call.
type Verdict int

// The verdicts.
const (
	Same         Verdict = iota
	OtherCall            // the program asked for something else, or for nothing more
	OtherInput           // the program's own values differ
	PerRankInput         // the input is one for each rank, the rank counts differ, and so does the result
	OtherResult          // from the same input
	Stopped              // one run failed or crashed

	passedOver // the rank counts differ, and leave nothing to compare
)

// A Comparison is how two runs differ, or that they do not.
type Comparison struct {
	Verdict Verdict // of the first difference
	Calls   int     // that were found the same

	runs     [2]*Run
	doubtful []*difference // the first from each site, in order of time
	final    *difference   // where the comparison ends, or nil
	passed   []*passedSite
}

// A difference is a pair of calls that are not the same.
type difference struct {
	pair
	verdict Verdict
	run     int // whose call stands for a doubtful one
	repeats int // later differences from the same site
}

// A passedSite counts the calls from a site that were passed over in each run.
type passedSite struct {
	site
	calls [2]int
}

// Compare pairs the runs' teams, and each team's calls in order. It goes on past a doubtful difference,
// which is one that the sharing of work among the ranks may explain, lest that hide a later one.
func Compare(a, b *Run) *Comparison {
	c := &Comparison{runs: [2]*Run{a, b}}
	for _, teams := range pairTeams(a, b) {
		c.compareTeam([2][]*step{teams[0].comparableCalls(), teams[1].comparableCalls()})
	}
	if c.final == nil && a.closed() != b.closed() {
		c.final = &difference{verdict: Stopped}
	}
	c.settle()
	return c
}

// ReachedEnd reports whether the comparison got to the end of the runs.
func (c *Comparison) ReachedEnd() bool { return c.final == nil }

func (c *Comparison) compareTeam(calls [2][]*step) {
	for p := next(calls); p != (pair{}); p = next(calls) {
		if run, found := c.surplus(p); found {
			c.leaveOut(run, p)
			calls[run] = calls[run][1:]
			continue
		}
		if c.stopped(0, p) && c.stopped(1, p) {
			return
		}
		switch verdict := c.judge(p); {
		case verdict == Same:
			c.Calls++
		case verdict == passedOver:
			c.passOver(p[0].site(), 0, 1)
		case isDoubtful(verdict, p):
			c.doubtful = append(c.doubtful, &difference{pair: p, verdict: verdict})
		default:
			if c.final == nil || p.precedes(c.final.pair) {
				c.final = &difference{pair: p, verdict: verdict}
			}
			return
		}
		calls = [2][]*step{calls[0][1:], calls[1][1:]}
	}
}

// leaveOut notes that one run's call has no partner.
func (c *Comparison) leaveOut(run int, p pair) {
	if p[run].role().onlyMoves() {
		c.passOver(p[run].site(), run)
		return
	}
	c.doubtful = append(c.doubtful, &difference{pair: p, verdict: OtherCall, run: run})
}

func (c *Comparison) passOver(s site, runs ...int) {
	i := slices.IndexFunc(c.passed, func(p *passedSite) bool { return p.site == s })
	if i < 0 {
		i = len(c.passed)
		c.passed = append(c.passed, &passedSite{site: s})
	}
	for _, run := range runs {
		c.passed[i].calls[run]++
	}
}

// settle puts the teams' doubtful differences in order, and keeps the first of each site before the final one.
func (c *Comparison) settle() {
	all, firsts := c.doubtful, make(map[site]*difference)
	sort.SliceStable(all, func(i, j int) bool { return all[i].precedes(all[j].pair) })
	c.doubtful = nil
	for _, d := range all {
		if c.final != nil && c.final.precedes(d.pair) {
			continue
		}
		if first := firsts[d.pair[d.run].site()]; first != nil {
			first.repeats++
			continue
		}
		firsts[d.pair[d.run].site()] = d
		c.doubtful = append(c.doubtful, d)
	}
	if first := c.first(); first != nil {
		c.Verdict = first.verdict
	}
}

// first returns where the runs part, or nil.
func (c *Comparison) first() *difference {
	if len(c.doubtful) > 0 {
		return c.doubtful[0]
	}
	return c.final
}

// stopped reports whether a run failed in its step, or was cut off before it got to one.
func (c *Comparison) stopped(run int, p pair) bool {
	return p[run].failed() || p[run] == nil && !c.runs[run].closed()
}
