package collective_test

import (
	"context"
	"errors"
	"testing"

	"github.com/rankfold/rankfold/collective"
	"github.com/rankfold/rankfold/internal/testing/jobtest"
)

func atLeast(least uint64) func(uint64) bool { return func(v uint64) bool { return v >= least } }

// eachKindOfSignal runs f with signals that peers can map, and with ones that they cannot.
func eachKindOfSignal(ctx context.Context, team *collective.Team, f func(signals *collective.Array[uint64]) error) error {
	mapped, err := collective.NewArray[uint64](ctx, team, team.Size())
	if err != nil {
		return err
	}
	wrapped, err := collective.Wrap(ctx, team, make([]uint64, 1))
	if err != nil {
		return err
	}
	return errors.Join(f(mapped), team.Barrier(ctx), f(wrapped), mapped.Free(ctx), wrapped.Free(ctx))
}

// Rules: MEM-13.
func TestWhoeverSeesASignalSeesItsPut(t *testing.T) {
	runLitmus(t, 3, func(ctx context.Context, team *collective.Team, data, _ *collective.Array[int64], round int64) error {
		if round > 6 {
			return nil
		}
		return eachKindOfSignal(ctx, team, func(signals *collective.Array[uint64]) (err error) {
			signal := collective.Atomic(signals, 1)
			switch team.Rank() {
			case 0:
				return errors.Join(data.PutSignal(ctx, []int64{round}, 1, signal, 5), yields(uint64(5))(signal.Load(ctx)))
			case 1:
				err = errors.Join(yields(uint64(5))(signal.WaitUntil(ctx, atLeast(1))), sameBits(data.Local(), round))
			default:
				for seen := uint64(0); seen == 0 && err == nil; {
					seen, err = signal.Load(ctx)
				}
				err = errors.Join(err, yields(round)(get(ctx, data, 1)))
			}
			return err
		})
	})
}

// Rules: SIGNAL-2.
func TestSleepersWakeForEveryKindOfChange(t *testing.T) {
	everywhere(t, 2, func(ctx context.Context, team *collective.Team) error {
		return eachKindOfSignal(ctx, team, func(signals *collective.Array[uint64]) (err error) {
			cell := collective.Atomic(signals, 0)
			for k, change := range []struct {
				by   int
				make func() error
			}{
				{1, func() error { return signals.PutSignal(ctx, nil, 0, cell, 1) }},
				{1, func() error { return errorOf(cell.FetchMax(ctx, 2)) }},
				{0, func() error { return cell.Store(ctx, 3) }},
			} {
				changed := make(chan error, 1)
				if team.Rank() == change.by {
					go func() { changed <- errors.Join(awaitSleepers(ctx, 1, ").WaitUntil"), change.make()) }()
				} else {
					close(changed)
				}
				if want := uint64(k + 1); team.Rank() == 0 {
					err = errors.Join(err, yields(want)(cell.WaitUntil(ctx, atLeast(want))))
				}
				err = errors.Join(err, <-changed, team.Barrier(ctx))
			}
			return err
		})
	})
}

// Rules: SIGNAL-1, SIGNAL-2.
func TestMisusedSignalsHarmNothing(t *testing.T) {
	jobtest.Run(t, jobtest.InProcess, 2, func(ctx context.Context, team *collective.Team) error {
		a, err := collective.NewArray[uint64](ctx, team, 4)
		other, duplicated := team.Dup(ctx)
		foreign, made := collective.NewArray[uint64](ctx, other, 4)
		invalid := func(err error, phrase string) error { return failure(err, collective.ErrInvalid, nil, phrase) }
		ones, last := []uint64{1, 1}, collective.Atomic(a, 3)
		return errors.Join(err, duplicated, made,
			invalid(a.PutSignal(ctx, ones, 1, last, 1), "does not hold all 2"),
			invalid(a.PutSignal(ctx, ones, 3, last, 1), "out of range"),
			invalid(a.PutSignal(ctx, ones, 2, collective.Atomic(a, 4), 1), "out of range"),
			invalid(a.PutSignal(ctx, ones, 2, collective.Atomic(foreign, 3), 1), "different teams"),
			invalid(a.PutSignal(ctx, ones, 2, collective.Cell[uint64]{}, 1), "nil"),
			invalid(errorOf(collective.Atomic(a, 3-3*team.Rank()).WaitUntil(ctx, atLeast(0))), "only for its own"),
			invalid(errorOf(last.WaitUntil(ctx, nil)), "nil"),
			holds(ctx, team.Barrier(ctx), a, 0, 0, 0, 0))
	})
}
