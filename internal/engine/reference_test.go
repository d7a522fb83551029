package engine_test

import (
	"fmt"
	"math/rand/v2"
	"testing"

	"github.com/rankfold/rankfold/internal/lane"
	"github.com/rankfold/rankfold/internal/testing/jobtest"
	"github.com/rankfold/rankfold/internal/tuning"
)

func rankCounts() []int {
	return orShort([]int{1, 2, 3, 4, 5, 6, 7, 8, 9, 16}, []int{1, 2, 3, 5})
}

// orShort returns full, or under -short, which is for the race detector and emulators, short.
func orShort[T any](full, short T) T {
	if testing.Short() {
		return short
	}
	return full
}

// oneToNine is the rank counts of a sweep.
func oneToNine() []int { return orShort([]int{1, 2, 3, 4, 5, 6, 7, 8, 9}, []int{3, 4}) }

// standInRankCounts is those of a sweep on stand-in GPUs.
func standInRankCounts() []int { return orShort([]int{1, 2, 3, 5}, []int{3}) }

// randomScenarios has rounds of every kind of call, on operands of up to about most bytes.
func randomScenarios(seed uint64, ranks, rounds, most int) []scenario {
	random := rand.New(rand.NewPCG(seed, uint64(ranks)))
	var all []scenario
	for range rounds {
		s := pick(random, subjects...)
		elems := min(s.mostElems, 4*most/s.Size)
		rows := anyLength(random, pick(random, 3*ranks, 3*ranks, min(elems, 2000)))
		all = append(all,
			arrayScenario(random, ranks, s, anyLength(random, elems)),
			eachScenario(random, ranks, s, anyLength(random, elems/ranks)),
			rowsScenario(random, ranks, s, anyLength(random, elems/(rows+1)), rows),
			moveScenario(random, ranks, anyLength(random, most/12/ranks)),
			accessScenario(random, ranks, anyLength(random, most/2)),
		)
	}
	return all
}

// Rules: TREE-3, TREE-4, FUNC-1, NAN-3, LAYOUT-1, LEVEL-3, LEVEL-5, CALL-7, CALL-9.
func TestEveryCallAgainstTheReference(t *testing.T) {
	for i, transport := range jobtest.Transports() {
		for _, ranks := range rankCounts() {
			t.Run(fmt.Sprint(transport, "/", ranks), func(t *testing.T) {
				t.Parallel()
				rounds := 4
				if transport == jobtest.InProcess && ranks < 10 {
					rounds = 24
				}
				jobtest.Run(t, transport, ranks, play(onHost, randomScenarios(uint64(i), ranks, rounds, 60_000)), jobtest.SmallFrames)
			})
		}
	}
}

// thresholdScenarios has lengths on either side of where the algorithms change.
func thresholdScenarios(ranks, least, frame int) []scenario {
	random := rand.New(rand.NewPCG(7, uint64(ranks)))
	eager := max(least, ranks*tuning.EagerPerRank)
	var all []scenario
	for _, past := range []int{0, 1} {
		for _, bytes := range []int{0, eager, frame - 32, ranks * frame} {
			all = append(all, eachScenario(random, ranks, float32Sum, bytes/4+past), rowsScenario(random, ranks, float32Sum, bytes/4+past, ranks+1))
		}
		for _, bytes := range []int{eager / ranks / ranks, eager / ranks, eager, frame} {
			all = append(all, moveScenario(random, ranks, bytes/12+past))
		}
		for _, bytes := range []int{2 * tuning.LeastRegion, 3 * ranks * tuning.LargeBlock, ranks * ranks * frame} {
			all = append(all, arrayScenario(random, ranks, float32Sum, bytes/4+past))
		}
	}
	return all
}

func TestLengthsAroundEveryThreshold(t *testing.T) {
	jobtest.Each(t, func(t *testing.T, transport jobtest.Transport) {
		if testing.Short() && transport != jobtest.InProcess && transport != jobtest.MixedHosts {
			t.Skip("mixed hosts have both kinds of lane")
		}
		t.Parallel()
		least, frame, lanes := tuning.SharedEager, tuning.SharedFrame, tuning.SharedLanes
		if transport != jobtest.InProcess && transport != jobtest.SharedMemory {
			least, lanes = tuning.NetworkEager, tuning.NATSLanes
		}
		if transport == jobtest.NATS || transport == jobtest.TCP {
			frame = tuning.NATSFrame
		}
		for _, ranks := range []int{2, 3} {
			if ranks == 3 || !testing.Short() {
				jobtest.Run(t, transport, ranks, play(onHost, thresholdScenarios(ranks, least, lane.FrameSize(ranks, frame, lanes))))
			}
		}
	})
}
