package verify_test

import (
	"context"
	"strings"
	"testing"

	"github.com/rankfold/rankfold/cmd/rankfold/internal/verify"
	"github.com/rankfold/rankfold/collective"
	"github.com/rankfold/rankfold/internal/arith/op"
	"github.com/rankfold/rankfold/internal/memory/view"
	"github.com/rankfold/rankfold/internal/testing/jobtest"
	"github.com/rankfold/rankfold/internal/testing/vectors"
)

func TestShortVectorsPass(t *testing.T) {
	jobtest.Run(t, jobtest.InProcess, 3, func(ctx context.Context, team *collective.Team) error {
		report, err := verify.Run(ctx, team, verify.Config{MaxCount: 20})
		if err != nil {
			return err
		}
		for kind := op.Sum; kind < op.KindCount; kind++ {
			if tally := report.ByKind[kind]; tally.Cases == 0 || tally.Results < tally.Cases*len(verify.Layouts()) {
				t.Errorf("%v: %+v", kind, tally)
			}
		}
		return report.Err()
	})
}

func TestOneWrongBitIsFound(t *testing.T) {
	input := view.Bytes([]int32{1, 2, 3})
	right := vectors.Reduction("right", op.Sum, op.Int32, input, view.Bytes([]int32{6}))
	wrong := vectors.Reduction("off by a bit", op.Sum, op.Int32, input, view.Bytes([]int32{7}))
	for name, test := range map[string]struct {
		on   func(rank int) bool
		want string
	}{
		"on all ranks": {func(int) bool { return true }, "rank 0"},
		"on one rank":  {func(rank int) bool { return rank == 2 }, "rank 2"},
	} {
		jobtest.Run(t, jobtest.InProcess, 3, func(ctx context.Context, team *collective.Team) error {
			config := verify.Config{Cases: []vectors.Case{right, right}, Layouts: []verify.Layout{verify.Uneven(), verify.Blocks(0)}}
			if test.on(team.Rank()) {
				config.Cases[1] = wrong
			}
			report, err := verify.Run(ctx, team, config)
			if err != nil {
				return err
			}
			want := test.want + `, layout "uneven": sum of int32, off by a bit: the reduction is 00000006, want 00000007`
			if err := report.Err(); report.Total != (verify.Tally{Cases: 2, Results: 4, Wrong: 2}) || err == nil || !strings.Contains(err.Error(), want) {
				t.Errorf("%s: rank %d got %+v and %v", name, team.Rank(), report.Total, err)
			}
			return nil
		})
	}
}
