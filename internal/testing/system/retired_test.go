package system

import (
	"context"
	"errors"
	"slices"
	"testing"

	"github.com/rankfold/rankfold/collective"
	"github.com/rankfold/rankfold/internal/testing/natstest"
)

func init() { programs["keep-slices"] = keepSlices }

// keepSlices stores through the slices of arrays that were freed a whole quarantine ago,
// between the calls of a new team.
func keepSlices(ctx context.Context, team *collective.Team) error {
	const aboveARing, quarantine = 1<<20 + 1<<16, 4096
	var kept [][]byte
	for _, part := range slices.Concat(slices.Repeat([]int{aboveARing}, 8), slices.Repeat([]int{1}, quarantine)) {
		array, err := collective.NewArray[byte](ctx, team, part*team.Size())
		if err != nil {
			return err
		}
		if part == aboveARing {
			kept = append(kept, array.Local())
		}
		if err := array.Free(ctx); err != nil {
			return err
		}
	}
	fresh, err := team.Dup(ctx)
	if err != nil {
		return err
	}
	if err := sumEach(ctx, fresh, 0, 1000); err != nil {
		return err
	}
	for _, stale := range kept {
		if slices.Max(stale) != 0 {
			return errors.New("a freed array's slice shows a lane's frames")
		}
		for i := range stale {
			stale[i] = 7
		}
	}
	return sumEach(ctx, fresh, 1, 1000)
}

// Rules: MEM-10.
func TestASliceKeptAfterFreeNeverReachesALane(t *testing.T) {
	needLinux(t)
	t.Parallel()
	plan{program: "keep-slices", size: 2, nats: natstest.Start(t).Address()}.startAll(t).finish()
}
