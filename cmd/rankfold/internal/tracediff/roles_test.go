package tracediff

import (
	"strings"
	"testing"

	"github.com/rankfold/rankfold/internal/engine/signature"
	"github.com/rankfold/rankfold/internal/engine/trace"
)

func TestEveryKindHasARole(t *testing.T) {
	for kind := signature.Barrier; !strings.HasPrefix(kind.String(), "call of kind"); kind++ {
		if _, found := roles[kind.String()]; !found {
			t.Errorf("%v has no row in roles.go", kind)
		}
	}
}

func TestOfAFetchOnlyTheArrayCountsAcrossRankCounts(t *testing.T) {
	const kind = "a fetch"
	roles[kind] = fetches
	defer delete(roles, kind)
	// Each rank's digests are those of its part of the array, and of what it gets.
	run := func(digests ...[2]uint64) *Run {
		s := &step{Call: trace.Call{Kind: kind, Size: len(digests), Input: trace.Digest{Scope: trace.Shared}, Result: trace.Digest{Scope: trace.PerRank}}}
		for _, d := range digests {
			s.ranks = append(s.ranks, share{true, trace.Digest{Sum: d[0]}, trace.Digest{Sum: d[1]}})
		}
		only := &team{calls: []*step{s}}
		return &Run{about: trace.Preamble{Size: s.Size}, teams: []*team{only}}
	}
	two := run([2]uint64{1, 7}, [2]uint64{2, 8})
	for want, other := range map[Verdict]*Run{
		Same:        run([2]uint64{3, 9}),
		OtherInput:  run([2]uint64{4, 9}),
		OtherResult: run([2]uint64{1, 7}, [2]uint64{2, 9}),
	} {
		if c := Compare(two, other); c.Verdict != want {
			t.Errorf("got verdict %d, want %d:\n%v", c.Verdict, want, c)
		}
	}
}
