package tracediff

import (
	"slices"

	"github.com/rankfold/rankfold/internal/arith/op"
	"github.com/rankfold/rankfold/internal/engine/signature"
	"github.com/rankfold/rankfold/internal/engine/trace"
)

func (c *Comparison) judge(p pair) Verdict {
	switch {
	case c.stopped(0, p) || c.stopped(1, p):
		return Stopped
	case !p.isAlike():
		return OtherCall
	case p.sameResult() && (p.sameInput() || p.isAnyInputAsGood()):
		return Same
	case c.ranksDiffer(p) && p[0].role() != whole:
		return p.judgeAcrossRankCounts()
	}
	return p.blame()
}

// isAnyInputAsGood reports whether only the result matters. How a total is made up of the ranks'
// contributions changes with the layout, and an exact sum is for values that come in any order.
func (p pair) isAnyInputAsGood() bool {
	s := p[0]
	return s.Op == op.ExactSum.String() || s.Input.Scope == trace.PerRank && s.Result.Scope == trace.Common
}

// blame says what is behind a difference.
func (p pair) blame() Verdict {
	a, b := p[0], p[1]
	switch {
	case a.Size == b.Size && a.Count != b.Count, a.Options != b.Options && p.sameInput():
		return OtherCall
	case !p.sameInput():
		return OtherInput
	}
	return OtherResult
}

// judgeAcrossRankCounts compares what the call's role says does not depend on the rank count.
func (p pair) judgeAcrossRankCounts() Verdict {
	a, b := p[0], p[1]
	switch a.role() {
	case fetches:
		if p.sameInput() {
			return Same
		}
		return OtherInput
	case gathers:
		return p.judgeMoved(slices.Equal(a.wholeResult(), b.wholeResult()))
	case spreads:
		return p.judgeMoved(a.total(input).Sum == b.total(input).Sum)
	case combines:
		return p.judgeCombined(slices.Equal(a.wholeResult(), b.wholeResult()))
	case combinesInParts:
		if x, y := a.total(result), b.total(result); x.Length > 0 && y.Length > 0 {
			return p.judgeCombined(x.Unordered == y.Unordered)
		}
	}
	return passedOver
}

// judgeMoved is for a call that moves one run of elements. If that has another length or only another
// order, it is taken to be made of something for each rank.
func (p pair) judgeMoved(same bool) Verdict {
	a, b := p[0], p[1]
	x, y := a.total(input).Unordered, b.total(input).Unordered
	switch {
	case a.Result.Scope == trace.Common && p.sameInput(): // and yet the results differ
		return OtherResult
	case same:
		return Same
	case a.moved() == 0 || a.moved() != b.moved() || x != 0 && x == y:
		return passedOver
	}
	return OtherInput
}

// judgeCombined is for a call that folds the ranks' rows into one.
func (p pair) judgeCombined(same bool) Verdict {
	a, b := p[0], p[1]
	switch {
	case same:
		return Same
	case a.Size != b.Size && a.Count*b.Size == b.Count*a.Size: // it has columns for each rank
		return passedOver
	}
	return PerRankInput
}

// isDoubtful reports whether a difference may come from how the ranks share the work, or has had no effect.
func isDoubtful(verdict Verdict, p pair) bool {
	if verdict == Stopped || !p.isAlike() {
		return false
	}
	if role := p[0].role(); role == whole || role == fetches {
		return p.sameResult()
	}
	return true
}

func (p pair) sameInput() bool {
	return slices.Equal(p[0].digests(p[0].Input.Scope, input), p[1].digests(p[1].Input.Scope, input))
}

func (p pair) sameResult() bool {
	return slices.Equal(p[0].digests(p[0].Result.Scope, result), p[1].digests(p[1].Result.Scope, result))
}

// An operand picks one of a rank's digests.
type operand func(share) trace.Digest

func input(s share) trace.Digest  { return s.input }
func result(s share) trace.Digest { return s.result }

// digests returns what identifies an operand: one digest, unless the ranks each hold their own.
func (s *step) digests(scope trace.Scope, of operand) []uint64 {
	all := make([]uint64, len(s.ranks))
	for rank, share := range s.ranks {
		all[rank] = of(share).Sum
	}
	switch scope {
	case trace.PerRank:
		return all
	case trace.Common:
		return slices.Compact(all) // more than one if the ranks disagree
	}
	return []uint64{s.total(of).Sum}
}

// total adds up the ranks' digests. Those of ranks that hold nothing are 0.
func (s *step) total(of operand) (total trace.Digest) {
	for _, share := range s.ranks {
		digest := of(share)
		total.Sum += digest.Sum
		total.Length += digest.Length
		total.Unordered += digest.Unordered
	}
	return total
}

// wholeResult identifies a result that every rank gets, or only a root.
func (s *step) wholeResult() []uint64 {
	if s.Result.Scope == trace.Common {
		return s.digests(trace.Common, result)
	}
	return []uint64{s.total(result).Sum}
}

// moved returns how many elements a call gathers or spreads, or 0 if the trace is too old to say.
func (s *step) moved() int {
	switch {
	case s.Count == 0:
		return s.total(input).Length
	case s.Kind == signature.Broadcast.String():
		return s.Count
	}
	return s.Count * s.Size
}
