package system

import (
	"context"
	"errors"
	"runtime"
	"sync"
	"syscall"
	"testing"
	"time"

	"github.com/rankfold/rankfold/collective"
	"github.com/rankfold/rankfold/internal/testing/natstest"
)

// The ways in which survivors learn of a death. All but the last run with a silence
// limit of an hour, and so prove that they do not need it.
var deaths = []struct {
	name, words string
	kill        func(t testing.TB, victim int) (at time.Time, survivors []report)
}{
	{"under the launcher", "killed", killUnderLauncher},
	{"beside shared memory", "ended without leaving the job", func(t testing.TB, victim int) (time.Time, []report) {
		needLinux(t)
		return killOne(t, plan{}, victim)
	}},
	{"at the end of a direct link", "ended without leaving the job", killLinked},
	{"by silence", "went silent for 4s", func(t testing.TB, victim int) (time.Time, []report) {
		return killOne(t, plan{transport: "nats", silence: shortSilence}, victim)
	}},
}

func killOne(t testing.TB, p plan, victim int) (time.Time, []report) {
	p.program, p.size, p.nats = "idle", 3, natstest.Start(t).Address()
	ranks := p.startAll(t)
	ranks.await("running")
	at := time.Now()
	ranks[victim].kill()
	return at, ranks.without(victim).await("failed")
}

func killUnderLauncher(t testing.TB, victim int) (at time.Time, survivors []report) {
	launcher := plan{program: "launcher", size: 3, transport: "nats", env: []string{"TEST_LAUNCH=idle"}}.start(t, 0)
	pid := launcher.awaitRanks(3)[victim]
	at = time.Now()
	must(t, syscall.Kill(pid, syscall.SIGKILL))
	return at, group{launcher, launcher}.await("failed")
}

// awaitRanks returns the process ids of a launcher's ranks, once they run.
func (p *process) awaitRanks(size int) []int {
	pids := make([]int, size)
	for range size {
		r := p.await("running")
		pids[r.Rank] = r.PID
	}
	return pids
}

// Rules: FAIL-3.
func TestADeathIsNamedOnEverySurvivor(t *testing.T) {
	slow(t)
	t.Parallel()
	for _, death := range deaths {
		t.Run(death.name, func(t *testing.T) {
			t.Parallel()
			for _, victim := range []int{0, 2} {
				_, survivors := death.kill(t, victim)
				for _, r := range survivors {
					r.expect(t, collective.ErrRankLost, []int{victim}, death.words)
				}
			}
		})
	}
}

// BenchmarkDeath reports the longest time from a SIGKILL to a survivor's error.
func BenchmarkDeath(b *testing.B) {
	for _, death := range deaths {
		b.Run(death.name, func(b *testing.B) {
			var worst time.Duration
			for i := 0; b.Loop(); i++ {
				at, survivors := death.kill(b, i%3)
				for _, r := range survivors {
					worst = max(worst, r.At.Sub(at))
				}
			}
			b.ReportMetric(0, "ns/op")
			b.ReportMetric(float64(worst.Milliseconds()), "worst-ms")
		})
	}
}

// exitEarly has rank 1 exit with success in the middle of the job.
func exitEarly(ctx context.Context, team *collective.Team) error {
	return loop(ctx, team, func(seed int) error {
		if seed == 5 && team.Rank() == 1 {
			syscall.Exit(0)
		}
		return sumEach(ctx, team, seed, 4)
	})
}

// Rules: FAIL-3.
func TestARankThatExitsEarlyWithSuccessIsLost(t *testing.T) {
	slow(t)
	t.Parallel()
	for _, transport := range []string{"auto", "nats"} {
		p := plan{program: "exit-early", size: 3, nats: natstest.Start(t).Address(), transport: transport, silence: shortSilence}
		for _, r := range p.startAll(t).without(1).await("failed") {
			r.expect(t, collective.ErrRankLost, []int{1}, "rank 1")
		}
	}
	launcher := plan{program: "launcher", size: 3, transport: "nats", env: []string{"TEST_LAUNCH=exit-early"}}.start(t, 0)
	for _, r := range (group{launcher, launcher}).await("failed") {
		r.expect(t, collective.ErrRankLost, []int{1}, "rank 1 exited")
	}
}

// Rules: FAIL-2, FAIL-5.
func TestAStoppedRankIsLostOnlyAfterTheSilenceLimit(t *testing.T) {
	slow(t)
	t.Parallel()
	for _, transport := range []string{"auto", "nats"} {
		t.Run(transport, func(t *testing.T) {
			t.Parallel()
			p := plan{program: "idle", size: 3, nats: natstest.Start(t).Address(), transport: transport}
			pause := func(ranks group) {
				ranks.await("running")
				ranks[1].signal(syscall.SIGSTOP)
			}
			ranks := p.startAll(t)
			pause(ranks)
			time.Sleep(time.Second)
			ranks[1].signal(syscall.SIGCONT)
			ranks.finish()

			p.silence = shortSilence
			ranks = p.startAll(t)
			pause(ranks)
			for _, r := range ranks.without(1).await("done") {
				r.expect(t, collective.ErrRankLost, []int{1}, "went silent")
				if r.CPU > shortSilence/2 {
					t.Errorf("rank %d spun for %v while it waited", r.Rank, r.CPU)
				}
			}
			ranks[1].signal(syscall.SIGCONT)
			if r := ranks[1].await("done"); r.Error == "" {
				t.Error("the lost rank went on")
			}
		})
	}
}

// Rules: FAIL-3.
func TestTheLauncherReapsAStoppedRank(t *testing.T) {
	slow(t)
	t.Parallel()
	launcher := plan{program: "launcher", size: 3, silence: shortSilence, env: []string{"TEST_LAUNCH=idle"}}.start(t, 0)
	stopped := launcher.awaitRanks(3)[1]
	must(t, syscall.Kill(stopped, syscall.SIGSTOP))
	for _, r := range (group{launcher, launcher}).await("failed") {
		r.expect(t, collective.ErrRankLost, []int{1}, "went silent")
	}
	launcher.await("launched")
	if err := syscall.Kill(stopped, 0); !errors.Is(err, syscall.ESRCH) {
		t.Errorf("the stopped rank is still there: %v", err)
	}
}

// compute has rank 1 keep every core busy, in loops that make no call, for longer than the silence limit.
func compute(ctx context.Context, team *collective.Team) error {
	if team.Rank() == 1 {
		var workers sync.WaitGroup
		end := time.Now().Add(shortSilence * 5 / 4)
		for range 2 * runtime.GOMAXPROCS(0) {
			workers.Go(func() {
				for x := uint64(1); time.Now().Before(end); runtime.KeepAlive(x) {
					for range 1 << 26 {
						x = x*x + 1
					}
				}
			})
		}
		workers.Wait()
	}
	return sumEach(ctx, team, 0, 4)
}

// Rules: FAIL-2.
func TestARankThatComputesOnEveryCoreIsNotLost(t *testing.T) {
	slow(t)
	t.Parallel()
	plan{program: "compute", size: 3, nats: natstest.Start(t).Address(), silence: shortSilence}.startAll(t).finish()
}

// halves waits for the death of rank 3 of 4, and goes on with the teams that it was not in.
func halves(ctx context.Context, team *collective.Team) error {
	half, err := team.Split(ctx, team.Rank()/2, 0)
	if err != nil {
		return err
	}
	survivors, err := team.Split(ctx, team.Rank()/3, 0)
	if err != nil {
		return err
	}
	say("running", report{})
	switch team.Rank() {
	case 3:
		<-ctx.Done()
	case 2:
		say("failed", reportOf(half.Barrier(ctx)))
	default:
		<-team.Done()
		if err := mixed(ctx, half, 0, 1000); err != nil {
			return err
		}
	}
	say("survived", reportOf(errors.Join(mixed(ctx, survivors, 1, 1000), survivors.Close(ctx))))
	return nil
}

// Rules: FAIL-7.
func TestTeamsThatLostNoRankStayUsable(t *testing.T) {
	slow(t)
	t.Parallel()
	for _, transport := range []string{"auto", "nats"} {
		ranks := plan{program: "halves", size: 4, nats: natstest.Start(t).Address(), transport: transport, silence: shortSilence}.startAll(t)
		ranks.await("running")
		ranks[3].kill()
		ranks[2].await("failed").expect(t, collective.ErrRankLost, []int{1}, "(rank 3 of the job)")
		for _, r := range ranks[:3].await("survived") {
			if r.Error != "" {
				t.Errorf("%s, rank %d: %s", transport, r.Rank, r.Error)
			}
		}
	}
}
