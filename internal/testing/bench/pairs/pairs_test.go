package pairs_test

import (
	"context"
	"errors"
	"runtime"
	"testing"

	"github.com/rankfold/rankfold/collective"
	"github.com/rankfold/rankfold/internal/testing/bench/pairs"
	"github.com/rankfold/rankfold/internal/testing/jobtest"
)

func TestPairsAreCountedByTheirPaths(t *testing.T) {
	if runtime.GOOS != "linux" {
		t.Skip("needs Linux")
	}
	for transport, want := range map[jobtest.Transport]string{
		jobtest.SharedMemory: "pairs of ranks: 3 by shared memory",
		jobtest.NATS:         "pairs of ranks: 3 by nats",
		jobtest.TCP:          "pairs of ranks: 3 by tcp",
		jobtest.MixedHosts:   "pairs of ranks: 1 by shared memory, 2 by tls",
	} {
		jobtest.Run(t, transport, 3, func(ctx context.Context, team *collective.Team) error {
			a, err := collective.NewArray[int](ctx, team, team.Size())
			for all := make([]int, team.Size()); err == nil; {
				err = a.Get(ctx, all, 0) // which makes every pair talk
				paths, countErr := pairs.CountPaths(ctx, team)
				err = errors.Join(err, countErr) // the watchdog's, if the links never come
				if paths.String() == want {
					break
				}
			}
			return err
		})
	}
}
