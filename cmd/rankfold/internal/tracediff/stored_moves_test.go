package tracediff_test

import (
	"slices"
	"testing"

	"github.com/rankfold/rankfold/cmd/rankfold/internal/tracediff"
	"github.com/rankfold/rankfold/collective"
)

// movingProgram made testdata/format1-moves on two ranks, as run A, with the first release.
func movingProgram(r rank) {
	each := slices.Repeat([]int{1}, r.Size())
	_, _, _ = collective.AllToAllV(r.ctx, r.Team, nil, each, each)
	_ = collective.AllGather(r.ctx, r.Team, each, []int{r.Rank()})
	_, _, _ = collective.GatherV(r.ctx, r.Team, nil, make([]int, 6/r.Size()), 0)
	_ = collective.AllReduceRows(r.ctx, r.Team, []float64{0}, []float64{6 / float64(r.Size())}, collective.ExactSum)
	_, _ = collective.AllReduceValue(r.ctx, r.Team, 6/r.Size()*choose(r, 1, 2), collective.Sum)
}

// These files have no lengths and no unordered digests, and are never recorded again.
func TestStoredTraceWithDataMovement(t *testing.T) {
	const stored = "testdata/format1-moves"
	expect(t, stored, record(t, t.TempDir(), 2, false, movingProgram), tracediff.Same, "compared: 5.")
	expect(t, stored, record(t, t.TempDir(), 3, false, movingProgram), tracediff.Same, "compared: 3.", "AllToAllV (int64)", "AllGather (int64)")
	expect(t, stored, record(t, t.TempDir(), 3, true, movingProgram), tracediff.PerRankInput, "call 5, AllReduceValue")
}
