package collective_test

import (
	"context"
	"errors"
	"slices"
	"testing"

	"golang.org/x/sync/errgroup"

	"github.com/rankfold/rankfold/collective"
	"github.com/rankfold/rankfold/internal/testing/jobtest"
)

// receives returns a check of a call that returns a message.
func receives[T any](want ...T) func([]T, error) error {
	return func(got []T, err error) error { return errors.Join(err, sameBits(got, want...)) }
}

// Rules: MSG-1, MSG-2.
func TestMessagesKeepTheirOrderBesideCalls(t *testing.T) {
	t.Parallel()
	message := func(from, k int) []int { return slices.Repeat([]int{100*from + k}, k*k*k%4000*k) }
	everywhere(t, 3, func(ctx context.Context, team *collective.Team) error {
		const count = 30
		var goroutines errgroup.Group
		for _, peer := range []int{(team.Rank() + 1) % 3, (team.Rank() + 2) % 3} {
			goroutines.Go(func() (err error) {
				for k := 0; k < count && err == nil; k++ {
					src := message(team.Rank(), k)
					err = collective.Send(ctx, team, src, peer)
					clear(src)
				}
				return err
			})
			goroutines.Go(func() (err error) {
				var dst []int
				for k := 0; k < count && err == nil; k++ {
					dst, err = collective.Recv(ctx, team, dst, peer)
					err = receives(message(peer, k)...)(dst, err)
				}
				return err
			})
		}
		var err error
		for range count {
			err = errors.Join(err, yields(3)(collective.AllReduceValue(ctx, team, 1, collective.Sum)))
		}
		return errors.Join(err, goroutines.Wait())
	})
}

// Rules: MSG-1, MSG-3.
func TestSendRecvWaitsForNeitherHalfAlone(t *testing.T) {
	t.Parallel()
	everywhere(t, 2, func(ctx context.Context, team *collective.Team) error {
		mine, theirs := slices.Repeat([]int{team.Rank()}, 1<<20), slices.Repeat([]int{1 - team.Rank()}, 1<<20)
		if team.Rank() == 0 {
			swap := func() error { return receives(theirs...)(collective.SendRecv(ctx, team, nil, mine, 1, 1)) }
			return errors.Join(swap(), swap())
		}
		send := func() error { return collective.Send(ctx, team, mine, 0) }
		recv := func() error { return receives(theirs...)(collective.Recv[int](ctx, team, nil, 0)) }
		return errors.Join(send(), recv(), recv(), send())
	})
}

// Rules: MSG-1, MSG-3.
func TestMessagesToNobodyToOneselfAndOnADup(t *testing.T) {
	jobtest.Run(t, jobtest.InProcess, 2, func(ctx context.Context, team *collective.Team) error {
		me, room := team.Rank(), []int{7, 7, 7}
		other, err := team.Dup(ctx)
		err = errors.Join(err,
			receives[int]()(collective.SendRecv(ctx, team, room, []int{1}, -1, -1)),
			receives(4, 5)(collective.SendRecv(ctx, team, room[:0], []int{4, 5}, me, me)), sameBits(room, 4, 5, 7),
			receives(5, 7)(collective.SendRecv(ctx, team, room, room[1:], me, me)))
		if me == 0 {
			return errors.Join(err, collective.Send(ctx, team, []int{1}, 1), collective.Send(ctx, other, []int{2}, 1), collective.Send[int](ctx, team, nil, 1))
		}
		return errors.Join(err, receives(2)(collective.Recv(ctx, other, room, 0)), receives(1)(collective.Recv(ctx, team, room, 0)),
			receives[int]()(collective.SendRecv(ctx, team, room, nil, -1, 0)))
	})
}

// Rules: MSG-2, MSG-4.
func TestMisusedMessagesHarmNothing(t *testing.T) {
	jobtest.Run(t, jobtest.InProcess, 2, func(ctx context.Context, team *collective.Team) error {
		me, peer := team.Rank(), 1-team.Rank()
		invalid := func(err error, phrase string) error { return failure(err, collective.ErrInvalid, nil, phrase) }
		err := errors.Join(
			invalid(collective.Send(ctx, team, []int{1}, me), "own rank"),
			invalid(collective.Send(ctx, team, []int{1}, -1), "rank -1, in a team of 2"),
			invalid(errorOf(collective.Recv[int](ctx, team, nil, 2)), "rank 2, in a team of 2"),
			invalid(errorOf(collective.SendRecv(ctx, team, nil, []int{1}, peer, -2)), "rank -2"),
			invalid(errorOf(collective.SendRecv(ctx, team, nil, []int{1}, me, peer)), "itself"),
			invalid(collective.Send(ctx, team, []string{"x"}, peer), "pointers"),
			invalid(collective.Send(ctx, nil, []int{1}, 0), "nil"))
		if me == 1 {
			return errors.Join(err, team.Barrier(ctx), collective.Send(ctx, team, []int{9}, 0))
		}
		var first errgroup.Group
		first.Go(func() error { return receives(9)(collective.Recv[int](ctx, team, nil, 1)) })
		return errors.Join(err, awaitSleepers(ctx, 1, "mail.(*Office).wait"),
			invalid(errorOf(collective.Recv[int](ctx, team, nil, 1)), "another call"), team.Barrier(ctx), first.Wait())
	})
}

// Rules: MSG-4.
func TestAMessageOfAnotherTypeIsAMismatch(t *testing.T) {
	type floats struct{ x, y float32 }
	type mixed struct {
		X float32
		Y int32
	}
	room := []int64{7}
	for phrase, recv := range map[string]func(context.Context, *collective.Team) error{
		"a type of 8 bytes, and the receiver takes int64": func(ctx context.Context, team *collective.Team) error {
			return errorOf(collective.Recv(ctx, team, room, 0))
		},
		"another make-up": func(ctx context.Context, team *collective.Team) error {
			return errorOf(collective.Recv[mixed](ctx, team, nil, 0))
		},
	} {
		errs := jobtest.Errors(t, jobtest.InProcess, 3, func(ctx context.Context, team *collective.Team) error {
			switch team.Rank() {
			case 0:
				return collective.Send(ctx, team, []floats{{1, 2}}, 1)
			case 1:
				return recv(ctx, team)
			}
			return nil
		})
		for _, err := range errs {
			check(t, failure(err, collective.ErrMismatch, []int{0, 1}, phrase))
		}
	}
	check(t, sameBits(room, 7))
}

// Rules: MSG-5.
func TestCloseReportsMessagesNeverReceived(t *testing.T) {
	t.Parallel()
	leaveTwo := func(ctx context.Context, team *collective.Team) (err error) {
		for k := 0; team.Rank() == 2 && k < 3; k++ {
			err = errors.Join(err, collective.Send(ctx, team, []int{k}, 1))
		}
		if team.Rank() == 1 {
			err = receives(0)(collective.Recv[int](ctx, team, nil, 2))
		}
		return errors.Join(err, team.Barrier(ctx))
	}
	verify := func(err error) error {
		return failure(err, collective.ErrMismatch, []int{1, 2}, "rank 1 never received 2 of the messages from rank 2")
	}
	onADup := func(f func(context.Context, *collective.Team) error) jobtest.Func {
		return func(ctx context.Context, all *collective.Team) error {
			team, err := all.Dup(ctx)
			return errors.Join(err, leaveTwo(ctx, team), all.Barrier(ctx), f(ctx, team))
		}
	}
	jobtest.Each(t, func(t *testing.T, transport jobtest.Transport) {
		for _, f := range []jobtest.Func{leaveTwo, onADup(func(context.Context, *collective.Team) error { return nil })} {
			for _, err := range jobtest.Errors(t, transport, 3, f) {
				check(t, verify(err))
			}
		}
		jobtest.Run(t, transport, 3, onADup(func(ctx context.Context, team *collective.Team) error { return verify(team.Close(ctx)) }))
		jobtest.Run(t, transport, 3, onADup(func(_ context.Context, team *collective.Team) error {
			team.Abort(errors.New("given up, with its messages"))
			return nil
		}))
	})
}

// Rules: MEM-15.
func TestAMessageOrdersStoresAndFencedPuts(t *testing.T) {
	runLitmus(t, 3, func(ctx context.Context, team *collective.Team, x, y *collective.Array[int64], round int64) error {
		switch team.Rank() {
		case 0:
			y.Local()[0] = round
			return errors.Join(put(ctx, x, 2, round), team.Fence(ctx), collective.Send[byte](ctx, team, nil, 1))
		case 1:
			return errors.Join(errorOf(collective.Recv[byte](ctx, team, nil, 0)), yields(round)(get(ctx, x, 2)), yields(round)(get(ctx, y, 0)))
		}
		return nil
	})
}
