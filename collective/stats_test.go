package collective_test

import (
	"context"
	"errors"
	"fmt"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"github.com/rankfold/rankfold/collective"
	"github.com/rankfold/rankfold/internal/testing/jobtest"
)

func countsOf(s collective.Stats) []int64 {
	return []int64{s.Calls, int64(s.Waited), s.SharedMemoryBytes, s.TLSBytes, s.TCPBytes, s.NATSBytes, s.Resends}
}

// watchStats reads a team's counts again and again until stop is called, which fails if any has fallen.
func watchStats(team *collective.Team) (stop func() error) {
	var watching sync.WaitGroup
	var fell error
	done := make(chan struct{})
	watching.Go(func() {
		for last := team.Stats(); fell == nil; {
			next := team.Stats()
			for i, count := range countsOf(next) {
				if count < countsOf(last)[i] {
					fell = fmt.Errorf("%+v came after %+v", next, last)
				}
			}
			last = next
			select {
			case <-done:
				return
			case <-time.After(50 * time.Microsecond):
			}
		}
	})
	return func() error {
		close(done)
		watching.Wait()
		return fell
	}
}

func TestStatsCountBytesOnThePathThatTheyTake(t *testing.T) {
	const size = 1 << 20
	jobtest.Each(t, func(t *testing.T, transport jobtest.Transport) {
		ranks, fast := 2, func(s collective.Stats) int64 { return s.SharedMemoryBytes }
		switch transport {
		case jobtest.NATS:
			fast = func(s collective.Stats) int64 { return s.NATSBytes }
		case jobtest.TCP:
			fast = func(s collective.Stats) int64 { return s.TCPBytes }
		case jobtest.MixedHosts:
			fast = func(s collective.Stats) int64 { return s.TLSBytes }
		}
		exchange := func(ctx context.Context, team *collective.Team) error {
			stop := watchStats(team)
			// Until a direct link is up, the bytes go by NATS.
			var err error
			for linked := int64(0); linked == 0 && err == nil; {
				linked, err = collective.AllReduceValue(ctx, team, fast(team.Stats()), collective.Min)
			}
			dup, failed := team.Dup(ctx)
			before := team.Stats()
			err = errors.Join(err, failed, collective.AllGather(ctx, dup, make([]byte, ranks*size), make([]byte, size)), dup.Close(ctx), team.Barrier(ctx))
			after := team.Stats()
			all := func(s collective.Stats) int64 { return s.SharedMemoryBytes + s.TLSBytes + s.TCPBytes + s.NATSBytes }
			if sent := fast(after) - fast(before); sent < size || all(after)-all(before) > size+1024 {
				t.Errorf("sending %d bytes took the counts from %+v to %+v", size, before, after)
			}
			if after.Calls != before.Calls+1 || dup.Stats().Calls != 2 {
				t.Errorf("counted %d calls, and %d on the duplicate", after.Calls-before.Calls, dup.Stats().Calls)
			}
			return errors.Join(err, stop())
		}
		if transport == jobtest.MixedHosts {
			jobtest.RunPlaced(t, func(rank int) int { return rank }, ranks, exchange)
		} else {
			jobtest.Run(t, transport, ranks, exchange)
		}
	})
}

func TestStatsTimeAWaitWhileItLastsAndKeepIt(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var teams [2]*collective.Team
		check(t, collective.RunLocal(t.Context(), 2, func(ctx context.Context, team *collective.Team) error {
			teams[team.Rank()] = team
			if err := team.Barrier(ctx); err != nil || team.Rank() == 0 {
				return errors.Join(err, team.Barrier(ctx))
			}
			time.Sleep(time.Second)
			if s := teams[0].Stats(); s.Waited != time.Second || s.Calls != 2 {
				t.Errorf("a second into its second call, rank 0 has %+v", s)
			}
			time.Sleep(2 * time.Second)
			return team.Barrier(ctx)
		}))
		if early, late := teams[0].Stats(), teams[1].Stats(); early.Waited != 3*time.Second || late.Waited != 0 || early.SharedMemoryBytes == 0 {
			t.Errorf("closed, the early rank has %+v, and the late one %+v", early, late)
		}
	})
	if s := (*collective.Team)(nil).Stats(); s != (collective.Stats{}) {
		t.Errorf("no team has %+v", s)
	}
}
