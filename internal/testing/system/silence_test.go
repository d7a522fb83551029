package system

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"math/bits"
	"slices"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/vmihailenco/msgpack/v5"

	"github.com/rankfold/rankfold/collective"
	"github.com/rankfold/rankfold/internal/control/env"
)

// These tests run on a fake clock, and so can hold the runtime to its stated times.

// Rules: FAIL-3, FAIL-4.
func TestSilenceIsNamedWithinASecondOfTheLimit(t *testing.T) {
	for _, victims := range [][]int{{0}, {5}, {4, 5, 6, 7}} {
		synctest.Test(t, func(t *testing.T) {
			n, cut := newNetwork(0), time.Now().Add(3*time.Second)
			n.delay = time.Millisecond
			time.AfterFunc(time.Until(cut), func() { n.move(offline, victims...) })
			errs := n.run(t, 9, func(_ context.Context, team *collective.Team) error {
				<-team.Done()
				if late := time.Since(cut) - env.DefaultSilence; late < 0 || late > time.Second {
					t.Errorf("rank %d learnt of it %v after the limit", team.Rank(), late)
				}
				return team.Err()
			})
			for rank, err := range errs {
				if slices.Contains(victims, rank) {
					reportOf(err).expect(t, collective.ErrRankLost, []int{rank}, "no contact with the NATS server for 10s (offline)")
				} else {
					reportOf(err).expectLostAmong(t, victims)
				}
			}
		})
	}
}

// expectLostAmong is for ranks that are lost together, of which the first notice may list only some.
func (r report) expectLostAmong(t testing.TB, victims []int) {
	t.Helper()
	innocent := func(rank int) bool { return !slices.Contains(victims, rank) }
	if r.Kind != collective.ErrRankLost.Error() || len(r.Blamed) == 0 || slices.ContainsFunc(r.Blamed, innocent) {
		t.Errorf("got %q, blaming %v; want the loss of some of %v", r.Error, r.Blamed, victims)
	}
}

// A rank that comes back just as the limit runs out has missed everyone's heartbeats, and
// on a cluster hears its own again before theirs.
//
// Rules: FAIL-4.
func TestARankThatWasDeafBlamesNobodyElse(t *testing.T) {
	for outage := 9 * time.Second; outage < 11*time.Second; outage += 100 * time.Millisecond {
		synctest.Test(t, func(t *testing.T) {
			n := newNetwork(uint64(outage))
			n.delay = 100 * time.Millisecond // puts the ranks' heartbeats out of step
			time.AfterFunc(3*time.Second, func() { n.move(offline, 2) })
			time.AfterFunc(3*time.Second+outage, func() { n.move(island, 2) })
			time.AfterFunc(3700*time.Millisecond+outage, func() { n.move(mainland, 2) })
			for _, err := range n.run(t, 4, func(context.Context, *collective.Team) error {
				time.Sleep(20 * time.Second)
				return nil
			}) {
				if err != nil {
					reportOf(err).expect(t, collective.ErrRankLost, []int{2}, "")
				}
			}
		})
	}
}

// Rules: FAIL-4.
func TestARankThatWasCutOffTurnsNobodyAgainstAnother(t *testing.T) {
	step := 50 * time.Millisecond
	if testing.Short() {
		step *= 4
	}
	for apart := env.DefaultSilence; apart < env.DefaultSilence+time.Second; apart += step {
		synctest.Test(t, func(t *testing.T) {
			n := newNetwork(uint64(apart))
			n.delay = 100 * time.Millisecond // puts the ranks' heartbeats out of step
			time.AfterFunc(3*time.Second, func() { n.move(island, 2) })
			time.AfterFunc(3*time.Second+apart, func() { n.move(mainland, 2) })
			for rank, err := range n.run(t, 4, func(context.Context, *collective.Team) error {
				time.Sleep(14 * time.Second)
				return nil
			}) {
				if err != nil && rank != 2 {
					reportOf(err).expect(t, collective.ErrRankLost, []int{2}, "")
				}
			}
		})
	}
}

// Rules: FAIL-3.
func TestARankThatNeverGotTheRosterIsNotBlamedWithRankZero(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		n := newNetwork(0)
		n.tap = func(_ int, _ string, data []byte) []byte {
			var c controlMessage
			if msgpack.Unmarshal(data, &c) == nil && c.Kind == "roster" {
				n.sides[1] = island
				time.AfterFunc(time.Millisecond, func() {
					n.move(offline, 0)
					n.move(mainland, 1)
				})
			}
			return data
		}
		for _, err := range n.run(t, 3, once) {
			if !slices.Equal(reportOf(err).Blamed, []int{0}) {
				t.Errorf("got %v, want rank 0 blamed alone", err)
			}
		}
	})
}

// Rules: FAIL-5, FAIL-7.
func TestALostRankThatComesBackBreaksNoOtherTeam(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		n := newNetwork(0)
		time.AfterFunc(time.Second, func() { n.move(island, 3) })
		time.AfterFunc(time.Minute, func() { n.move(mainland, 3) })
		errs := n.run(t, 4, func(ctx context.Context, team *collective.Team) error {
			part, err := team.Split(ctx, team.Rank()/3, 0)
			if err != nil {
				return err
			}
			time.Sleep(2 * time.Minute)
			if team.Rank() < 3 {
				if err := errors.Join(mixed(ctx, part, 0, 100), part.Close(ctx)); err != nil {
					t.Errorf("rank %d: %v", team.Rank(), err)
				}
			}
			return nil
		})
		for _, err := range errs[:3] {
			reportOf(err).expect(t, collective.ErrRankLost, []int{3}, "went silent")
		}
	})
}

// Rules: FAIL-1.
func TestARankThatMissesAPeersLastFrameDoesNotWaitForEver(t *testing.T) {
	closeWithoutFrames := func(t *testing.T, orGoodbyes bool) []error {
		n := newNetwork(0)
		n.delay = time.Millisecond
		n.tap = func(from int, subject string, data []byte) []byte {
			isFrame := strings.Contains(subject, ".data.") && len(data) > packetHeader
			if from == 0 && (isFrame || orGoodbyes && bytes.Contains(data, []byte("goodbye"))) {
				return nil
			}
			return data
		}
		return n.run(t, 2, func(context.Context, *collective.Team) error { return nil })
	}
	synctest.Test(t, func(t *testing.T) { must(t, errors.Join(closeWithoutFrames(t, false)...)) })
	synctest.Test(t, func(t *testing.T) {
		reportOf(closeWithoutFrames(t, true)[1]).expect(t, collective.ErrRankLost, []int{0}, "went silent")
	})
}

// Rules: FAIL-2.
func TestALateRankIsWaitedFor(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		must(t, errors.Join(newNetwork(0).run(t, 3, func(ctx context.Context, team *collective.Team) error {
			if team.Rank() == 1 {
				time.Sleep(20 * env.DefaultSilence)
			}
			return mixed(ctx, team, 0, 50_000)
		})...))
	})
}

// Rules: WIRE-7.
func TestStartUpAndHeartbeatsNeverCostAllPairs(t *testing.T) {
	sizes := []int{2, 4, 16, 64}
	if isLong() {
		sizes = append(sizes, 256, 1024)
	}
	for _, size := range sizes {
		t.Run(fmt.Sprint(size), func(t *testing.T) {
			synctest.Test(t, func(t *testing.T) {
				const beats = 8 // in two seconds
				n := newNetwork(0)
				n.delay, n.backlog = time.Millisecond, n.backlog+4*size
				var joining, beating int
				must(t, errors.Join(n.run(t, size, func(_ context.Context, team *collective.Team) error {
					time.Sleep(100 * time.Millisecond)
					before := n.deliveries()
					time.Sleep(2 * time.Second)
					if after := n.deliveries(); team.Rank() == 0 {
						joining, beating = before, after-before
					}
					time.Sleep(100 * time.Millisecond)
					return nil
				})...))
				t.Logf("%d ranks: %d messages delivered to join, and %d for each heartbeat", size, joining, beating/beats)
				if joining > 16*size || beating > beats*size*(1+bits.Len(uint(size-1))) {
					t.Error("that is too many")
				}
			})
		})
	}
}
