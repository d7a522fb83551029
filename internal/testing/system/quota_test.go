package system

import (
	"context"
	"fmt"
	"os"
	"path/filepath"
	"testing"
	"time"

	"github.com/rankfold/rankfold/collective"
	"github.com/rankfold/rankfold/internal/testing/natstest"
)

// newQuota makes a control group that may use so many cores, and returns its folder.
func newQuota(t *testing.T, cores int) string {
	for _, version := range []struct{ top, file, format string }{
		{"/sys/fs/cgroup/cpu", "cpu.cfs_quota_us", "%d"},
		{"/sys/fs/cgroup", "cpu.max", "%d 100000"},
	} {
		if _, err := os.Stat(filepath.Join(version.top, "cgroup.procs")); err != nil {
			continue
		}
		group, err := os.MkdirTemp(version.top, "rankfold-test")
		if err != nil {
			continue
		}
		t.Cleanup(func() { must(t, os.Remove(group)) })
		if os.WriteFile(filepath.Join(group, version.file), fmt.Appendf(nil, version.format, cores*100_000), 0) == nil {
			return group
		}
	}
	t.Skip("needs to make a control group with a CPU quota")
	return ""
}

func init() {
	programs["dawdle"] = dawdle
	if group := os.Getenv("TEST_CGROUP"); group != "" {
		if err := os.WriteFile(filepath.Join(group, "cgroup.procs"), fmt.Append(nil, os.Getpid()), 0); err != nil {
			panic(err)
		}
	}
}

const dawdles, dawdleTime = 200, 4 * time.Millisecond

// dawdle has rank 0 come late to each of many barriers.
func dawdle(ctx context.Context, team *collective.Team) error {
	say("ready", report{})
	for range dawdles {
		if team.Rank() == 0 {
			time.Sleep(dawdleTime)
		}
		if err := team.Barrier(ctx); err != nil {
			return err
		}
	}
	return nil
}

// Load on the machine can only lower the time that is spent on polling.
func TestAWaitingRankLeavesASharedQuotaToTheOthers(t *testing.T) {
	t.Parallel()
	env := []string{"TEST_CGROUP=" + newQuota(t, 1)}
	ranks := plan{program: "dawdle", size: 2, nats: natstest.Start(t).Address(), env: env}.startAll(t)
	before, after := ranks.await("ready"), ranks.finish()
	late, waiting := after[0].CPU-before[0].CPU, after[1].CPU-before[1].CPU
	t.Logf("the late rank used %v, and the waiting one %v", late, waiting)
	if waiting > 3*late+dawdles*dawdleTime/16 {
		t.Error("the waiting rank spent the quota")
	}
}
