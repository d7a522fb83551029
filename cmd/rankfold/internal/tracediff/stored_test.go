package tracediff_test

import (
	"strings"
	"testing"

	"github.com/rankfold/rankfold/cmd/rankfold/internal/tracediff"
	"github.com/rankfold/rankfold/collective"
)

// storedProgram made testdata/format1 on two ranks, as run A.
func storedProgram(r rank) {
	a := r.array()
	_ = collective.PrefixReduce(r.ctx, a, a, collective.Sum, collective.Exclusive())
	other := r.dup()
	other.sum(other.array())
	_, _ = collective.AllReduceValue(r.ctx, r.Team, int64(r.Rank()*choose(r, 1, 2)), collective.Max)
}

// Users keep such files, so these are never recorded again: every release must read them, and
// arrive at the same names and digests.
func TestStoredTraceOfFormat1(t *testing.T) {
	const stored = "testdata/format1"
	if c := compare(t, stored, record(t, t.TempDir(), 2, false, storedProgram)); c.Verdict != tracediff.Same || c.Calls != 3 {
		t.Error(c)
	}
	c := compare(t, stored, record(t, t.TempDir(), 2, true, storedProgram))
	if c.Verdict != tracediff.OtherInput || !strings.Contains(c.String(), "stored_test.go:17: call 4, AllReduceValue (max, int64") || !strings.Contains(c.String(), "on rank 1,") {
		t.Error(c)
	}
}
