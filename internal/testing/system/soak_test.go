package system

import (
	"context"
	"errors"
	"testing"
	"time"

	"github.com/rankfold/rankfold/collective"
	"github.com/rankfold/rankfold/internal/testing/natstest"
)

const (
	soakTime    = 10 * time.Minute
	soakSamples = 10
)

func soak(ctx context.Context, team *collective.Team) error {
	began, samples := time.Now(), 0
	return loop(ctx, team, func(seed int) error {
		time.Sleep(150 * time.Millisecond)
		if time.Since(began) > time.Duration(samples+1)*soakTime/soakSamples {
			samples++
			say("measured", report{Usage: measure()})
		}
		// A team that ends with its array unfreed, and every other time by Abort.
		dup, err := team.Dup(ctx)
		if err != nil {
			return err
		}
		if _, err := collective.NewArray[byte](ctx, dup, 1<<(seed%24)); err != nil {
			return err
		}
		if err := mixed(ctx, team, seed, 1<<(seed%16)); err != nil || seed%2 == 0 {
			return errors.Join(err, dup.Close(ctx))
		}
		dup.Abort(nil)
		return nil
	})
}

func TestTenMinutesLeaveMemoryAndDescriptorsFlat(t *testing.T) {
	needLinux(t)
	if !isLong() {
		t.Skip("set RANKFOLD_TEST_LONG=1, and -timeout 20m")
	}
	t.Parallel()
	p := plan{program: "soak", size: 4, nats: natstest.Start(t).Address(), silence: 10 * time.Second}
	var ranks group
	for rank, transport := range []string{"auto", "auto", "auto", "nats"} {
		p.transport = transport
		ranks = append(ranks, p.start(t, rank))
	}
	var samples [][]report
	for range soakSamples {
		samples = append(samples, ranks.await("measured"))
		for _, r := range samples[len(samples)-1] {
			t.Logf("sample %d, rank %d: %+v", len(samples), r.Rank, r.Usage)
		}
	}
	ranks.finish()
	for rank := range ranks {
		// The heap's allowance is for the bounded records of ended teams, which are still filling.
		early, late := samples[1][rank].Usage, samples[soakSamples-1][rank].Usage
		if late.HeapKiB > early.HeapKiB+2<<10 || late.ResidentKiB > early.ResidentKiB+8<<10 || late.PageTablesKiB > early.PageTablesKiB+512 ||
			late.Descriptors > early.Descriptors+4 || late.Goroutines > early.Goroutines+8 || late.Mappings > early.Mappings+100 {
			t.Errorf("rank %d grew from %+v to %+v", rank, early, late)
		}
	}
}
