package system

import (
	"context"
	"errors"
	"sync/atomic"
	"testing"
	"testing/synctest"

	"github.com/rankfold/rankfold/collective"
)

func TestOnlyALossyNetworkCountsResends(t *testing.T) {
	for _, loss := range []float64{0, 0.1} {
		synctest.Test(t, func(t *testing.T) {
			n := newNetwork(1)
			n.loss = loss
			var resends atomic.Int64
			must(t, errors.Join(n.run(t, 2, func(ctx context.Context, team *collective.Team) (err error) {
				for i := 0; i < 200 && err == nil; i++ {
					err = team.Barrier(ctx)
				}
				resends.Add(team.Stats().Resends)
				n.mu.Lock()
				defer n.mu.Unlock()
				n.loss = 0 // so that the job ends quietly
				return err
			})...))
			if (resends.Load() > 0) != (loss > 0) {
				t.Errorf("%d resends at a loss of %v", resends.Load(), loss)
			}
		})
	}
}
