//go:build linux && !nogpu

package driver_test

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"sync/atomic"
	"testing"

	"github.com/rankfold/rankfold/collective"
	"github.com/rankfold/rankfold/collective/ongpu"
	"github.com/rankfold/rankfold/gpu"
	"github.com/rankfold/rankfold/internal/device/cuda/driver"
	"github.com/rankfold/rankfold/internal/testing/gputest"
	"github.com/rankfold/rankfold/internal/testing/jobtest"
)

var errWrong = errors.New("a wrong result")

// The real driver refuses one call, each in turn. The job then does the same work on a new team.
func TestTheDriverMayRefuseAnyCall(t *testing.T) {
	dev := gputest.Open(t)
	var left atomic.Int64
	var refused atomic.Value
	driver.Intercept(t, func(call string) driver.Code {
		if left.Add(-1) != 0 {
			return 0
		}
		refused.Store(call)
		return driver.OutOfMemory
	})
	for name, devices := range map[string][]*gpu.Device{"GPU-shared": {dev, dev}, "staged": {dev, nil}} {
		for k := int64(1); !t.Failed(); k++ {
			refused.Store("")
			left.Store(k)
			errs := jobtest.Errors(t, jobtest.InProcess, len(devices), func(ctx context.Context, root *collective.Team) error {
				if err := workOnATeam(ctx, root, devices[root.Rank()]); errors.Is(err, errWrong) {
					return err
				}
				if err := root.Barrier(ctx); err != nil {
					return err
				}
				left.Store(0)
				return errors.Join(root.Barrier(ctx), workOnATeam(ctx, root, devices[root.Rank()]))
			})
			if err := errors.Join(errs...); err != nil {
				t.Errorf("%s, with call %d refused (%s): %v", name, k, refused.Load(), err)
			}
			if refused.Load() == "" {
				t.Logf("%s: %d calls refused", name, k-1)
				break
			}
		}
	}
}

func workOnATeam(ctx context.Context, root *collective.Team, dev *gpu.Device) error {
	team, err := root.Dup(ctx)
	if err != nil {
		return err
	}
	if err := work(ctx, team, dev); err != nil {
		team.Abort(err)
		return err
	}
	return team.Close(ctx)
}

// work uses kernels, the stage and one-sided access.
func work(ctx context.Context, team *collective.Team, dev *gpu.Device) error {
	const n = 40_000
	a, err := ongpu.Generate(ctx, team, dev, n, func(int) int64 { return 1 }, collective.BlockSize(n/4))
	if err != nil {
		return err
	}
	if err := collective.PrefixReduce(ctx, a, a, collective.Sum); err != nil {
		return err
	}
	sum, err := collective.AllReduce(ctx, a, collective.Sum)
	if err != nil {
		return err
	}
	last, err := collective.AllReduceFunc(ctx, a, func(_, right int64) int64 { return right })
	if err != nil {
		return err
	}
	middle := make([]int64, 2)
	if err := a.Get(ctx, middle, n/2-1); err != nil {
		return err
	}
	if sum != n*(n+1)/2 || last != n || !slices.Equal(middle, []int64{n / 2, n/2 + 1}) {
		return fmt.Errorf("%w: the sum is %d, the last %d, and the middle %v", errWrong, sum, last, middle)
	}
	return a.Free(ctx)
}
