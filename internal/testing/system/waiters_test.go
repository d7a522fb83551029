package system

import (
	"context"
	"errors"
	"testing"
	"time"

	"github.com/rankfold/rankfold/collective"
	"github.com/rankfold/rankfold/internal/testing/natstest"
)

const kindsOfWait = 4

// waitInVain has the job's rank 0 wait for rank 1 in every way at once, on a team that numbers them the other way round.
func waitInVain(ctx context.Context, all *collective.Team) error {
	team, err := all.Split(ctx, 0, -all.Rank())
	if err != nil {
		return err
	}
	flags, err := collective.NewArray[uint64](ctx, team, 2)
	if err != nil {
		return err
	}
	lock, err := collective.NewLock(ctx, team)
	if err == nil && team.Rank() == 0 {
		err = lock.Lock(ctx)
	}
	if err := errors.Join(err, team.Barrier(ctx)); err != nil {
		return err
	}
	say("running", report{})
	if team.Rank() == 0 {
		<-ctx.Done()
		return nil
	}
	waits := [kindsOfWait]func() error{
		func() error { return lock.Lock(ctx) },
		func() error { return collective.Send(ctx, team, make([]byte, 16<<20), 0) },
		func() error {
			_, err := collective.Recv[int](ctx, team, nil, 0)
			return err
		},
		func() error {
			_, err := collective.Atomic(flags, 1).WaitUntil(ctx, func(v uint64) bool { return v != 0 })
			return err
		},
	}
	return inParallel(len(waits), func(i int) error {
		say("woken", reportOf(waits[i]()))
		return nil
	})
}

// Rules: WAIT-1, LOCK-3.
func TestWaitersEndWhenTheirPeerIsKilled(t *testing.T) {
	slow(t)
	needLinux(t)
	t.Parallel()
	for _, p := range []plan{{transport: "auto"}, {transport: "tcp", silence: shortSilence}, {transport: "nats", silence: shortSilence}} {
		t.Run(p.transport, func(t *testing.T) {
			t.Parallel()
			p.program, p.size, p.nats = "wait-in-vain", 2, natstest.Start(t).Address()
			ranks := p.startAll(t)
			ranks.await("running")
			time.Sleep(100 * time.Millisecond) // so that they mostly sleep by then
			ranks[1].kill()
			for range kindsOfWait {
				ranks[0].await("woken").expect(t, collective.ErrRankLost, []int{0}, "(rank 1 of the job)")
			}
		})
	}
}
