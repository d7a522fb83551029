package collective_test

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"runtime"
	"slices"
	"testing"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/rankfold/rankfold/collective"
	"github.com/rankfold/rankfold/internal/engine"
	"github.com/rankfold/rankfold/internal/testing/jobtest"
)

// Rules: INDEXED-1, MEM-3.
func TestIndexedAccessesKeepTheirOrder(t *testing.T) {
	runLitmus(t, 3, func(ctx context.Context, team *collective.Team, x, _ *collective.Array[int64], round int64) error {
		next, got := (team.Rank()+1)%3, make([]int64, 2)
		return errors.Join(put(ctx, x, next, -1), x.PutIndexed(ctx, []int64{-2, round}, []int{next, next}),
			x.GetIndexed(ctx, got, []int{next, next}), sameBits(got, round, round),
			x.PutIndexed(ctx, []int64{2 * round}, []int{next}), yields(6*round)(collective.AllReduce(ctx, x, collective.Sum)))
	})
}

// Rules: INDEXED-1, MEM-11.
func TestIndexedAccessMayOverlapItsOperands(t *testing.T) {
	const n = 100_000 // several batches
	jobtest.Run(t, jobtest.InProcess, 1, func(ctx context.Context, team *collective.Team) error {
		reversed := func(i int) int { return n - 1 - i }
		a, err := collective.Generate(ctx, team, n, reversed)
		if err != nil {
			return err
		}
		down, own := slices.Clone(a.Local()), a.Local()
		up := slices.Sorted(slices.Values(down))
		shifted := append(slices.Clone(down), 0)
		return errors.Join(
			a.GetIndexed(ctx, shifted[1:], shifted[:n]), sameBits(shifted[1:], up...),
			a.GetIndexed(ctx, own, own), sameBits(own, up...),
			a.PutIndexed(ctx, own, down), sameBits(own, down...),
			a.PutIndexed(ctx, down, own), sameBits(own, up...))
	})
}

// Rules: INDEXED-1.
func TestIndexedElementsMayBeLargerThanAFrame(t *testing.T) {
	type page [700]int64
	jobtest.Run(t, jobtest.NATS, 2, func(ctx context.Context, team *collective.Team) error {
		a, err := collective.NewArray[page](ctx, team, 4)
		src, got := []page{{0: 1, 699: 2}, {0: 3, 699: 4}}, make([]page, 2)
		far := []int{3 - 2*team.Rank(), 2 - 2*team.Rank()}
		return errors.Join(err, a.PutIndexed(ctx, src, far), a.GetIndexed(ctx, got, far), sameBits(got, src...))
	}, jobtest.SmallFrames)
}

// Rules: INDEXED-2.
func TestBadIndicesWriteNothing(t *testing.T) {
	jobtest.Run(t, jobtest.InProcess, 2, func(ctx context.Context, team *collective.Team) error {
		a, err := arrayOf(ctx, team, []int{1, 2, 3, 4})
		dst := []int{7, 7}
		return errors.Join(err, a.GetIndexed(ctx, nil, nil), a.PutIndexed(ctx, nil, nil),
			failure(a.GetIndexed(ctx, dst, []int{0, 4}), collective.ErrInvalid, nil, "GetIndexed", "index[1] is 4"),
			failure(a.Slice(1, 3).PutIndexed(ctx, dst, []int{0, 2}), collective.ErrInvalid, nil, "index[1] is 2"),
			failure(a.PutIndexed(ctx, dst, []int{0, -1}), collective.ErrInvalid, nil, "index[1] is -1"),
			failure(a.GetIndexed(ctx, dst, []int{0}), collective.ErrInvalid, nil, "2 elements has 1 indices"),
			sameBits(dst, 7, 7), holds(ctx, team.Barrier(ctx), a, 1, 2, 3, 4))
	})
}

// sentBy returns the bytes of all frames that a rank has sent.
func sentBy(team *collective.Team) (bytes int64) {
	for _, n := range (*engine.Team)(team).Stats().Bytes {
		bytes += n
	}
	return bytes
}

func awaitSent(ctx context.Context, team *collective.Team, least int64) error {
	for sentBy(team) < least && ctx.Err() == nil {
		time.Sleep(time.Millisecond)
	}
	return ctx.Err()
}

// Rank 1 stops serving, by holding its part's lock, until the requests that do not depend on it are under way.
//
// Rules: MEM-17.
func TestRequestsDoNotWaitForEachOther(t *testing.T) {
	t.Parallel()
	const requestBytes, n = 24, 64
	jobtest.Each(t, func(t *testing.T, transport jobtest.Transport) {
		var owners [3]*collective.Array[int]
		jobtest.Run(t, transport, 3, func(ctx context.Context, team *collective.Team) (err error) {
			a, err := collective.Wrap(ctx, team, slices.Repeat([]int{team.Rank()}, n))
			owners[team.Rank()] = a
			if err = errors.Join(err, team.Barrier(ctx)); err != nil || team.Rank() != 0 {
				return errors.Join(err, team.Barrier(ctx))
			}
			whileStalled := func(sender *collective.Team, bytes int64, accesses ...func() error) error {
				stalled := (*engine.Typed[int])(owners[1]).Erased()
				stalled.Lock()
				before := sentBy(sender)
				var group errgroup.Group
				for _, access := range accesses {
					group.Go(access)
				}
				err := awaitSent(ctx, sender, before+bytes)
				stalled.Unlock()
				return errors.Join(err, group.Wait())
			}
			got := make([]int, 2*n)
			load := func() error { return yields(1)(collective.Atomic(a, n).Load(ctx)) }
			across := func() error { return a.Get(ctx, got, n) }
			scattered := func() error { return a.GetIndexed(ctx, got, slices.Repeat([]int{n, 2 * n}, n)) }
			return errors.Join(
				whileStalled(team, 4*requestBytes+4*16, slices.Repeat([]func() error{load}, n)...),
				whileStalled(owners[2].Team(), 8*n, across), sameBits(got[n-1:n+1], 1, 2),
				whileStalled(owners[2].Team(), 8*n, scattered), sameBits(got[:2], 1, 2), team.Barrier(ctx))
		})
	})
}

// Rules: MEM-12, MEM-17.
func TestCancelledRequestsLeaveOthersTheirAnswers(t *testing.T) {
	t.Parallel()
	const n = 1 << 17
	jobtest.Each(t, func(t *testing.T, transport jobtest.Transport) {
		jobtest.Run(t, transport, 3, func(ctx context.Context, team *collective.Team) error {
			want := make([]int, 3*n)
			for i := range want {
				want[i] = i
			}
			a, err := collective.Wrap(ctx, team, want[team.Rank()*n:][:n])
			var group errgroup.Group
			for g := range 6 {
				group.Go(func() error {
					for k := range 12 {
						limited, cancel := context.WithTimeout(ctx, time.Duration(k*k)*20*time.Microsecond+time.Duration(g%2)*time.Hour)
						at, got := (g*7+k*n/3)%n, make([]int, 1+k%3*k%4*n/2)
						err := a.Get(limited, got, at)
						cancel()
						if err == nil {
							err = sameBits(got, want[at:][:len(got)]...)
						}
						if err != nil && (g%2 == 1 || !errors.Is(err, context.DeadlineExceeded)) {
							return err
						}
					}
					return nil
				})
			}
			return errors.Join(err, group.Wait(), a.Free(ctx))
		})
	})
}

// An owner that aborts stops serving an array before the others have heard why.
//
// Rules: MEM-12.
func TestAnAccessToAnArrayThatIsGoneEndsWithItsContext(t *testing.T) {
	jobtest.Run(t, jobtest.NATS, 2, func(ctx context.Context, team *collective.Team) error {
		a, err := collective.NewArray[int](ctx, team, 2)
		if err != nil {
			return err
		}
		if team.Rank() == 1 {
			(*engine.Typed[int])(a).Erased().Unregister()
		}
		if err := team.Barrier(ctx); err != nil || team.Rank() == 1 {
			return err
		}
		brief, cancel := context.WithTimeout(ctx, 50*time.Millisecond)
		defer cancel()
		return failure(a.GetIndexed(brief, make([]int, 1), []int{1}), context.DeadlineExceeded, nil)
	})
}

func TestCancelledRequestsToAStalledOwnerShareOneGoroutine(t *testing.T) {
	jobtest.Run(t, jobtest.NATS, 2, func(ctx context.Context, team *collective.Team) error {
		a, err := collective.NewArray[int](ctx, team, 2)
		if err != nil {
			return err
		}
		if team.Rank() == 1 {
			part := (*engine.Typed[int])(a).Erased()
			part.Lock() // which stalls its service
			defer part.Unlock()
			return errors.Join(collective.Send[int](ctx, team, nil, 0), errorOf(collective.Recv[int](ctx, team, nil, 0)))
		}
		if _, err := collective.Recv[int](ctx, team, nil, 1); err != nil {
			return err
		}
		const gets = 50
		for range gets {
			brief, cancel := context.WithTimeout(ctx, 2*time.Millisecond)
			err = errors.Join(err, failure(a.Get(brief, make([]int, 1), 1), context.DeadlineExceeded, nil))
			cancel()
		}
		stacks := make([]byte, 1<<20)
		if left := bytes.Count(stacks[:runtime.Stack(stacks, true)], []byte("(*client).driveUntil(")); left > gets/5 {
			err = errors.Join(err, fmt.Errorf("%d cancelled gets have left %d goroutines", gets, left))
		}
		return errors.Join(err, collective.Send[int](ctx, team, nil, 1))
	})
}
