package system

import (
	"context"
	"errors"
	"fmt"
	"os"
	"runtime"
	"strings"
	"testing"

	"github.com/nats-io/nats.go"

	"github.com/rankfold/rankfold/collective"
	"github.com/rankfold/rankfold/internal/testing/natstest"
)

// abortInFirstGets aborts a job of two ranks, so many yields after it starts to use some arrays.
func abortInFirstGets(ctx context.Context, team *collective.Team, yields int) (err error) {
	arrays := make([]*collective.Array[int], 16)
	for i := range arrays {
		if arrays[i], err = collective.NewArray[int](ctx, team, 2); err != nil {
			team.Abort(err)
			return nil // the other rank was faster
		}
	}
	return inParallel(1+len(arrays), func(i int) error {
		if i < len(arrays) {
			_ = arrays[i].Get(ctx, make([]int, 1), 1-team.Rank()) // it may come before or after
			return nil
		}
		for range yields {
			runtime.Gosched()
		}
		team.Abort(errors.New("enough"))
		return nil
	})
}

func TestAbortingDuringAFirstGetLeavesNoMapping(t *testing.T) {
	needLinux(t)
	shared := func() int {
		maps, err := os.ReadFile("/proc/self/maps")
		must(t, err)
		return strings.Count(string(maps), "memfd:rankfold")
	}
	conn, err := nats.Connect(natstest.Start(t).URL())
	must(t, err)
	defer conn.Close()
	ctx, cancel := context.WithTimeout(t.Context(), watchdog)
	defer cancel()
	before := shared()
	for job := range 60 {
		must(t, inParallel(2, func(rank int) error {
			team, err := collective.Join(ctx, collective.WithConn(conn), collective.WithJob(fmt.Sprint("abort", job), rank, 2))
			if err != nil {
				return err
			}
			return abortInFirstGets(ctx, team, job%20)
		}))
	}
	if leaked := shared() - before; leaked > 0 {
		t.Errorf("%d mappings are left", leaked)
	}
}
