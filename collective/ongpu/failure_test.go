package ongpu_test

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"log/slog"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/rankfold/rankfold/collective"
	"github.com/rankfold/rankfold/collective/ongpu"
	"github.com/rankfold/rankfold/gpu"
	"github.com/rankfold/rankfold/internal/testing/gputest"
	"github.com/rankfold/rankfold/internal/testing/jobtest"
	"github.com/rankfold/rankfold/launch"
	"github.com/rankfold/rankfold/transport/mesh"
)

func TestAutoLogsWhyItTakesTheCPU(t *testing.T) {
	_, cause := gpu.Count()
	if cause == nil {
		t.Skip("there is a GPU")
	}
	t.Setenv("RANKFOLD_DEVICE", "auto")
	var log bytes.Buffer
	meshes, err := mesh.Local(1, slog.New(slog.NewTextHandler(&log, nil)))
	if err != nil {
		t.Fatal(err)
	}
	err = jobtest.Serve(t.Context(), meshes[0], func(_ context.Context, team *collective.Team) error {
		_, err := ongpu.Device(team)
		return err
	})
	if want := fmt.Sprintf("cause=%q", cause); err != nil || !strings.Contains(log.String(), want) {
		t.Errorf("got %v and the log %q, want %s there", err, &log, want)
	}
}

// A rank cancels or aborts at a later moment in each round, while its peers have its buffers mapped.
func TestProcessesGiveUpCallsMidway(t *testing.T) {
	dev := gputest.Open(t)
	jobtest.Processes(t, launch.Config{Ranks: 3}, func(ctx context.Context, root *collective.Team) error {
		for round := range 48 {
			after := time.Duration(round+1) * 70 * time.Microsecond
			if err := giveUpAfter(ctx, root, dev, round, after); err != nil {
				return fmt.Errorf("round %d: %w", round, err)
			}
		}
		b := upload(t, dev, int64(root.Rank()))
		return holds("afterwards", ongpu.AllReduceEach(ctx, root, b, b, collective.Sum), b, 3)
	})
}

// giveUpAfter repeats a call on a new team until it fails, and checks each result until then.
func giveUpAfter(rootCtx context.Context, root *collective.Team, dev *gpu.Device, round int, after time.Duration) error {
	const n, checked = 16 << 20, 1 << 10
	team, errTeam := root.Dup(rootCtx)
	dst, errDst := gpu.Alloc[int64](dev, n)
	src, errSrc := gpu.Alloc[int64](dev, n)
	if err := errors.Join(errTeam, errDst, errSrc); err != nil {
		return err
	}
	ctx, cancel := context.WithCancel(rootCtx)
	defer cancel()
	call := func() error { return ongpu.AllReduceEach(ctx, team, dst, src, collective.Sum) }
	if round%4 == 3 { // through the host
		call = func() error {
			return ongpu.AllReduceEachFunc(ctx, team, dst.Slice(n-n/64, n), src.Slice(n-n/64, n), func(a, b int64) int64 { return a + b })
		}
	}
	giveUp := cancel
	if round/12%2 == 1 {
		giveUp = func() { team.Abort(context.Canceled) }
	}
	all := func(v int64) []int64 { return slices.Repeat([]int64{v}, checked) }
	dstEnd, srcEnd := dst.Slice(n-checked, n), src.Slice(n-checked, n)
	if err := srcEnd.CopyFrom(all(1)); err != nil {
		return err
	}
	failure := call() // maps the buffers
	if root.Rank() == round%3 {
		time.AfterFunc(after, giveUp)
	}
	for failure == nil {
		if err := holds("a call that succeeded", nil, dstEnd, all(3)...); err != nil {
			return err
		}
		failure = call()
	}
	if !errors.Is(failure, context.Canceled) && !errors.Is(failure, collective.ErrAborted) {
		return failure
	}
	team.Abort(failure)
	return errors.Join(srcEnd.CopyFrom(all(9)), dst.Free(), src.Free(), root.Barrier(rootCtx))
}
