package random

import (
	"context"
	"errors"
	"flag"
	"fmt"
	"os"
	"runtime/pprof"
	"slices"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/rankfold/rankfold/collective"
	"github.com/rankfold/rankfold/internal/testing/jobtest"
	"github.com/rankfold/rankfold/launch"
)

var (
	seedRange = flag.String("seeds", os.Getenv(seedsVariable), "the programs to run, such as 17 or 100-199")
	patience  = flag.Duration("patience", time.Minute, "how long a program may take before it counts as hung")
)

// seedsVariable passes the flag on to ranks that are processes.
const seedsVariable = "RANDOM_TEST_SEEDS"

// processes stands among the transports for ranks that are real processes.
const processes jobtest.Transport = "processes"

// defaultSeeds returns the range of seeds that runs unless a flag gives one.
func defaultSeeds() string {
	switch {
	case os.Getenv("RANKFOLD_TEST_LONG") == "1":
		return "0-1999"
	case testing.Short():
		return "0-49"
	default:
		return "0-249"
	}
}

// seedsFor returns the seeds that run on a transport: the transports take them in turn.
func seedsFor(t *testing.T, transport jobtest.Transport) []uint64 {
	if *seedRange == "" {
		*seedRange = defaultSeeds()
	}
	from, to, isRange := strings.Cut(*seedRange, "-")
	if !isRange {
		to = from
	}
	first, firstErr := strconv.ParseUint(from, 10, 32)
	last, lastErr := strconv.ParseUint(to, 10, 32)
	if firstErr != nil || lastErr != nil || first > last {
		t.Fatalf("-seeds is %q, which is neither a seed nor a range such as 100-199", *seedRange)
	}
	transports := append(jobtest.Transports(), processes)
	var seeds []uint64
	for seed := first; seed <= last; seed++ {
		if transports[seed%uint64(len(transports))] == transport {
			seeds = append(seeds, seed)
		}
	}
	return seeds
}

// Rules: CALL-1, CALL-5, CALL-6, CALL-7, CALL-10, CALL-11, CALL-12, MEM-3, MEM-4, MEM-5, MEM-6, MEM-7, MEM-11, MEM-12,
// FAIL-1, FAIL-7.
func TestProgramsOnGoroutinesMatchTheModel(t *testing.T) {
	jobtest.Each(t, func(t *testing.T, transport jobtest.Transport) {
		hostOf := oneHost
		if transport == jobtest.MixedHosts {
			hostOf = func(rank int) int { return rank / 2 % 2 }
		}
		for _, seed := range seedsFor(t, transport) {
			t.Run(fmt.Sprint(seed), func(t *testing.T) {
				p := draw(seed, hostOf)
				var tweaks []jobtest.Tweak
				if p.smallFrames {
					tweaks = append(tweaks, jobtest.SmallFrames)
				}
				rank := func(ctx context.Context, job *collective.Team) error {
					return recovered(func() error { return p.runRank(ctx, job) })
				}
				err := p.watch(func() {
					for rank, err := range jobtest.Errors(t, transport, p.ranks, rank, tweaks...) {
						p.judgeEnd(rank, err)
					}
				})
				if err != nil {
					t.Fatal(err)
				}
				if *seedRange == fmt.Sprint(seed) {
					t.Log(p)
				}
				t.Logf("%d steps gave the model's results, and %d an error that a fault explains", p.passed, p.failed)
			})
		}
	})
}

// Each program is a job of its own, among as many of the processes as it needs.
func TestProgramsOnProcessesMatchTheModel(t *testing.T) {
	seeds := seedsFor(t, processes)
	t.Setenv(seedsVariable, *seedRange)
	for batch := range slices.Chunk(seeds, 100) {
		t.Run(fmt.Sprint("from-", batch[0]), func(t *testing.T) {
			jobtest.Processes(t, launch.Config{Ranks: mostRanks}, func(ctx context.Context, all *collective.Team) error {
				for _, seed := range batch {
					if err := runAsProcess(ctx, all, seed); err != nil {
						return err
					}
				}
				return nil
			})
		})
	}
}

func runAsProcess(ctx context.Context, all *collective.Team, seed uint64) error {
	if all.Rank() >= ranksOf(seed) {
		return nil
	}
	p := draw(seed, oneHost)
	p.smallFrames = false
	job := collective.WithJob(fmt.Sprint("seed-", seed), all.Rank(), p.ranks)
	return p.watch(func() {
		p.judgeEnd(all.Rank(), recovered(func() error {
			return collective.Run(ctx, p.runRank, job, collective.WithSilenceLimit(time.Minute))
		}))
	})
}

func oneHost(int) int { return 0 }

// recovered returns a planted panic that ends f as its error.
func recovered(f func() error) (err error) {
	defer func() {
		value := recover()
		if value == errPanic { //nolint:errorlint // the very value
			err = errPanic
		} else if value != nil {
			panic(value)
		}
	}()
	return f()
}

// watch runs the job, and returns all that a reader needs if it goes wrong or hangs.
func (p *program) watch(job func()) error {
	ended := make(chan struct{})
	go func() {
		defer close(ended)
		job()
	}()
	var hang error
	var stacks strings.Builder
	select {
	case <-ended:
	case <-time.After(*patience):
		hang = errors.Join(fmt.Errorf("it still runs after %v", *patience), pprof.Lookup("goroutine").WriteTo(&stacks, 1))
	}
	err := errors.Join(p.verdict(), hang)
	if err == nil {
		return nil
	}
	const report = "seed %d: %w\n\nTo run it again: go test ./internal/testing/random -run Programs -seeds %[1]d -count 20\n\n%[3]v\n%s"
	return fmt.Errorf(report, p.seed, err, p, &stacks)
}

func TestASeedGivesOneProgram(t *testing.T) {
	for seed := range uint64(10) {
		if first, second := draw(seed, oneHost).String(), draw(seed, oneHost).String(); first != second {
			t.Fatalf("seed %d gave\n%s\nand then\n%s", seed, first, second)
		}
	}
}
