package system

import (
	"context"
	"maps"
	"math/bits"
	"slices"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/rankfold/rankfold/collective"
)

type route struct {
	from int
	to   string
}

// routesOf returns how many frames go along each route in a call, and the ranks' errors.
func routesOf(t *testing.T, size int, call rankFunc) (frames map[route]int, errs []error) {
	synctest.Test(t, func(t *testing.T) {
		frames = make(map[route]int)
		n, closing := newNetwork(0), time.Now().Add(time.Second)
		n.tap = func(from int, subject string, data []byte) []byte {
			if _, to, ok := strings.Cut(subject, ".data."); ok && len(data) > packetHeader && time.Now().Before(closing) {
				frames[route{from, to}]++
			}
			return data
		}
		errs = n.run(t, size, func(ctx context.Context, team *collective.Team) error {
			err := call(ctx, team)
			time.Sleep(time.Until(closing))
			return err
		})
	})
	return frames, errs
}

// Rules: WIRE-14.
func TestRanksThatDisagreeHaveABarriersPartners(t *testing.T) {
	for size := 3; size <= 13; size++ {
		barrier, _ := routesOf(t, size, func(ctx context.Context, team *collective.Team) error { return team.Barrier(ctx) })
		sent := make([]int, size)
		for r, frames := range barrier {
			sent[r.from] += frames
		}
		if most, rounds := slices.Max(sent), bits.Len(uint(size-1)); most < rounds || most > 2*rounds {
			t.Errorf("%d ranks send %v frames in %d rounds", size, sent, rounds)
		}
		disagreement, errs := routesOf(t, size, func(ctx context.Context, team *collective.Team) error {
			if team.Rank() == 1 {
				return collective.Broadcast(ctx, team, make([]byte, 1<<20), 1)
			}
			return sumEach(ctx, team, 0, 4)
		})
		// A second exchange finds the difference, unless the notice of a rank that has found it comes first.
		if !maps.EqualFunc(barrier, disagreement, func(once, sent int) bool { return once <= sent && sent <= 2*once }) {
			t.Errorf("%d ranks: a barrier sends %v, and a disagreement %v", size, barrier, disagreement)
		}
		for _, err := range errs {
			reportOf(err).expect(t, collective.ErrMismatch, []int{1}, "kind of call")
		}
	}
}
