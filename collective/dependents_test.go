package collective_test

import (
	"context"
	"errors"
	"fmt"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/rankfold/rankfold/collective"
	"github.com/rankfold/rankfold/internal/testing/jobtest"
)

// A halfFailure makes one call of two ranks fail on rank 0 and succeed on rank 1. Rank 0 sends its
// part and finds its context ended, but is held there until rank 1 has made the whole call.
type halfFailure struct {
	context.Context
	sent, succeeded chan struct{}
	asleep          atomic.Bool
	once            sync.Once
}

func newHalfFailure(t *testing.T) *halfFailure {
	return &halfFailure{Context: t.Context(), sent: make(chan struct{}), succeeded: make(chan struct{})}
}

func (h *halfFailure) Done() <-chan struct{} {
	h.asleep.Store(true)
	h.once.Do(func() { close(h.sent) })
	return h.sent
}

func (h *halfFailure) Err() error {
	if !h.asleep.Load() {
		return nil
	}
	<-h.succeeded
	return context.Canceled
}

// make returns nil if the call ends as planned on this rank. Rank 1's part of the exchange
// arrives too late, for rank 0 has by then chosen to look at its context.
func (h *halfFailure) make(ctx context.Context, team *collective.Team, call func(context.Context) error) error {
	if team.Rank() == 0 {
		return failure(call(h), context.Canceled, nil)
	}
	defer close(h.succeeded)
	<-h.sent
	time.Sleep(50 * time.Millisecond)
	return call(ctx)
}

// onTwoRanks is for a halfFailure, whose rank 0 must not find its partner's message first.
func onTwoRanks(t *testing.T, f func(ctx context.Context, world, parent *collective.Team, h *halfFailure) error) {
	jobtest.Each(t, func(t *testing.T, transport jobtest.Transport) {
		h := newHalfFailure(t)
		jobtest.Run(t, transport, 2, func(ctx context.Context, world *collective.Team) error {
			ctx, cancel := context.WithTimeout(ctx, 20*time.Second)
			defer cancel()
			parent, err := world.Dup(ctx)
			if err != nil {
				return err
			}
			if err := parent.Barrier(ctx); err != nil { // opens the lanes
				return err
			}
			return f(ctx, world, parent, h)
		})
	})
}

// Rules: CALL-11.
func TestACallThatFailsOnOneRankBreaksTheTeamThatItMade(t *testing.T) {
	for name, derive := range map[string]func(context.Context, *collective.Team) (*collective.Team, error){
		"Dup":   func(ctx context.Context, t *collective.Team) (*collective.Team, error) { return t.Dup(ctx) },
		"Split": func(ctx context.Context, t *collective.Team) (*collective.Team, error) { return t.Split(ctx, 7, 0) },
	} {
		t.Run(name, func(t *testing.T) {
			onTwoRanks(t, func(ctx context.Context, world, parent *collective.Team, h *halfFailure) error {
				var child *collective.Team
				err := h.make(ctx, parent, func(ctx context.Context) (err error) {
					child, err = derive(ctx, parent)
					return err
				})
				if err == nil && child != nil {
					err = failure(child.Barrier(ctx), collective.ErrAborted, []int{0}, name, "context canceled")
				}
				return errors.Join(err, world.Barrier(ctx))
			})
		})
	}
}

// Rules: CALL-11.
func TestAPanicInGenerateBreaksTheTeam(t *testing.T) {
	everywhere(t, 3, func(ctx context.Context, world *collective.Team) (err error) {
		team, err := world.Dup(ctx)
		if err != nil {
			return err
		}
		defer func() {
			if recover() != nil {
				err = yields(true)(team.Barrier(ctx) != nil, nil)
			}
		}()
		_, err = collective.Generate(ctx, team, 6, func(i int) int { return 12 / (i - 3) })
		return failure(err, collective.ErrAborted, []int{1}, "panicked")
	})
}

// Rules: CALL-12.
func TestAnEarlyReturnIsAMismatchOnADerivedTeam(t *testing.T) {
	jobtest.Each(t, func(t *testing.T, transport jobtest.Transport) {
		errs := jobtest.Errors(t, transport, 3, func(ctx context.Context, world *collective.Team) error {
			ctx, cancel := context.WithTimeout(ctx, 20*time.Second)
			defer cancel()
			team, err := world.Split(ctx, 0, 0)
			if err == nil {
				team, err = team.Dup(ctx)
			}
			if err != nil || world.Rank() == 1 {
				return err
			}
			return team.Barrier(ctx)
		})
		for rank, err := range errs {
			if err := failure(err, collective.ErrMismatch, []int{1}, "Close on rank 1"); err != nil {
				t.Errorf("rank %d: %v", rank, err)
			}
		}
	})
}

// Rules: CALL-12.
func TestARankThatClosesTheJobStillServesAndClosesItsDerivedTeams(t *testing.T) {
	everywhere(t, 2, func(ctx context.Context, world *collective.Team) error {
		ctx, cancel := context.WithTimeout(ctx, 20*time.Second)
		defer cancel()
		team, err := world.Dup(ctx)
		if err != nil {
			return err
		}
		a, err := arrayOf(ctx, team, []int{1, 2})
		if err != nil || world.Rank() == 1 {
			return err
		}
		time.Sleep(300 * time.Millisecond)
		got := make([]int, 2)
		return errors.Join(a.Get(ctx, got, 0), sameBits(got, 1, 2), team.Close(ctx))
	})
}

// Rules: MEM-11.
func TestOneSidedAccessToOverlappingMemoryIsACopy(t *testing.T) {
	const n = 8
	everywhere(t, 2, func(ctx context.Context, team *collective.Team) error {
		for i, layout := range layouts {
			for at := 0; at <= n/2; at++ {
				for _, put := range []bool{true, false} {
					want := []int{0, 1, 2, 3, 4, 5, 6, 7}
					a, err := arrayOf(ctx, team, want, layout...)
					if err != nil {
						return err
					}
					var owned, before []int
					for i := 0; i < n && len(owned) < n-at; i++ {
						if a.Owner(i) == 0 {
							owned, before = append(owned, i), append(before, i)
						}
					}
					if put {
						copy(want[at:], before)
					}
					for k := 0; !put && k < len(owned); k++ {
						want[owned[k]] = at + k
					}
					if team.Rank() == 0 && put {
						err = a.Put(ctx, a.Local()[:len(owned)], at)
					} else if team.Rank() == 0 {
						err = a.Get(ctx, a.Local()[:len(owned)], at)
					}
					if err := holds(ctx, errors.Join(err, team.Barrier(ctx)), a, want...); err != nil {
						return fmt.Errorf("layout %d, put %t at %d: %w", i, put, at, err)
					}
				}
			}
		}
		return nil
	})
}

// Rules: MEM-12.
func TestOneSidedAccessSeesItsContextOnEveryTransport(t *testing.T) {
	everywhere(t, 2, func(ctx context.Context, team *collective.Team) error {
		a, err := arrayOf(ctx, team, []int{5, 5})
		if err != nil {
			return err
		}
		ended, cancel := context.WithCancel(ctx)
		cancel()
		for i := range 2 {
			err = errors.Join(err, a.Get(ctx, make([]int, 1), i),
				failure(errorOf(collective.Atomic(a, i).CompareAndSwap(ended, 5, 6)), context.Canceled, nil),
				failure(a.Get(ended, make([]int, 1), i), context.Canceled, nil),
				failure(a.Put(ended, []int{7}, i), context.Canceled, nil),
				failure(team.Fence(ended), context.Canceled, nil))
		}
		return holds(ctx, errors.Join(err, team.Barrier(ctx)), a, 5, 5)
	})
}

// broadcastAs makes one call with the type A on rank 0 and B on rank 1.
func broadcastAs[A, B any](ctx context.Context, world *collective.Team) error {
	team, err := world.Dup(ctx)
	if err != nil {
		return err
	}
	if team.Rank() == 0 {
		return collective.Broadcast(ctx, team, make([]A, 1), 0)
	}
	return collective.Broadcast(ctx, team, make([]B, 1), 0)
}

// Rules: CALL-4.
func TestTypesAreComparedByKindsAndOffsets(t *testing.T) {
	type floats struct{ Sum, Count float64 }
	type mixed struct {
		Count int64
		Sum   float64
	}
	type gapped struct {
		a int32
		b int
	}
	type padded struct {
		x int32
		_ [4]byte
		y struct{ z int64 }
	}
	type shifted struct {
		_ [4]byte
		x int32
		y int64
	}
	_, _, _ = gapped{a: 1, b: 2}, padded{x: 1, y: struct{ z int64 }{2}}, shifted{x: 1, y: 2}
	jobtest.Run(t, jobtest.InProcess, 2, func(ctx context.Context, world *collective.Team) error {
		return errors.Join(
			failure(broadcastAs[floats, mixed](ctx, world), collective.ErrMismatch, nil, "{2 float64} on rank 0", "{int64, float64} on rank 1"),
			failure(broadcastAs[gapped, shifted](ctx, world), collective.ErrMismatch, nil, "{int32, int64 at 8}", "{int32 at 4, int64}"),
			failure(broadcastAs[[2]collective.Float16, [2]collective.BFloat16](ctx, world), collective.ErrMismatch, nil),
			failure(broadcastAs[[300]floats, [300]mixed](ctx, world), collective.ErrMismatch, nil),
			broadcastAs[floats, [2]float64](ctx, world),
			broadcastAs[gapped, padded](ctx, world))
	})
}
