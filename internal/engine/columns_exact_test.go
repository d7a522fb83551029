package engine_test

import (
	"context"
	"fmt"
	"math"
	"math/rand/v2"
	"testing"

	"github.com/rankfold/rankfold/collective"
	"github.com/rankfold/rankfold/internal/arith/op"
	"github.com/rankfold/rankfold/internal/engine"
	"github.com/rankfold/rankfold/internal/memory/view"
	"github.com/rankfold/rankfold/internal/testing/jobtest"
	"github.com/rankfold/rankfold/internal/tuning"
)

// seldomAwkward makes a few columns of a table too much for a short sum.
func seldomAwkward(random *rand.Rand) float64 {
	if random.IntN(300) == 0 {
		return awkward(random)
	}
	return wide(random)
}

var exactSubjects = []*subject{
	exactOfWide, exactOfAwkward, builtin(op.ExactSum, 0, seldomAwkward),
	builtin(op.ExactSum, 0, func(r *rand.Rand) float32 { return float32(seldomAwkward(r)) }),
	builtin(op.ExactSum, 0, func(r *rand.Rand) collective.Float16 { return collective.NewFloat16(float32(seldomAwkward(r) / 64)) }),
}

// exactColumnScenarios has rows whose short partials an exchange carries, and rows whose it does not.
func exactColumnScenarios(seed uint64, ranks int) (all []scenario) {
	random := rand.New(rand.NewPCG(seed, uint64(ranks)))
	for _, width := range []int{1 + random.IntN(100), max(ranks*tuning.EagerPerRank, tuning.SharedEager)/16 + 1 + random.IntN(99)} {
		for range 2 {
			all = append(all,
				eachScenario(random, ranks, pick(random, exactSubjects...), width),
				rowsScenario(random, ranks, pick(random, exactSubjects...), width, random.IntN(12)))
		}
	}
	return all
}

// Rules: EXACT-1, EXACT-2.
func TestExactColumns(t *testing.T) {
	t.Parallel()
	onRanksUpToNine(t, 1, onHost, exactColumnScenarios)
	onStandIns(t, exactColumnScenarios)
	for i, hosts := range []string{"aabb", "ababc", "aaaabbc"} {
		succeedOn(t, hosts, play(onHost, exactColumnScenarios(uint64(i), len(hosts))), smallFrames)
	}
}

func TestExactColumnsOnTheGPU(t *testing.T) {
	onRanksUpToNine(t, 4, onGPU(t, 1), exactColumnScenarios)
	onRanksUpToNine(t, 5, onGPU(t, 2), exactColumnScenarios)
}

// The rows span two windows, and the first is dst too.
//
// Rules: EXACT-1.
func TestOnlyFailedColumnsAreSummedAgain(t *testing.T) {
	t.Parallel()
	const width = tuning.ExactWindow + 3*tuning.ExactBlock + 5
	hard := []int{0, 1000, tuning.ExactWindow - 1, tuning.ExactWindow, width - 1}
	jobtest.Run(t, jobtest.InProcess, 2, func(ctx context.Context, team *collective.Team) error {
		rows, want := make([]float64, 3*width), make([]float64, width)
		for i := range want {
			rows[i], rows[width+i], rows[2*width+i], want[i] = float64(i), 1, 2, float64(2*i+6)
		}
		for _, i := range hard { // the ranks' large values cancel
			sign := float64(1 - 2*team.Rank())
			rows[i], rows[width+i], rows[2*width+i], want[i] = math.Ldexp(sign, 600), math.Ldexp(sign, 300), 3, 6
		}
		dst := rows[:width]
		if err := collective.AllReduceRows(ctx, team, dst, rows, collective.ExactSum); err != nil {
			return err
		}
		// A rank sends 16 bytes for each column of the other's stripe, and 8 for each of its own.
		if sent := (*engine.Team)(team).Traffic().Bytes; sent > 13*width {
			return fmt.Errorf("%d bytes were sent for %d columns", sent, width)
		}
		return same("dst", view.Bytes(dst), view.Bytes(want))
	})
}
