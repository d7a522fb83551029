package bench

import (
	"context"
	"errors"
	"fmt"
	"math"
	"slices"
	"strings"
	"testing"

	"github.com/rankfold/rankfold/collective"
	"github.com/rankfold/rankfold/elastic"
	"github.com/rankfold/rankfold/gpu"
	"github.com/rankfold/rankfold/internal/arith/op"
	"github.com/rankfold/rankfold/internal/testing/gputest"
)

// long is a count that is cut short for the reference, and is no multiple of the period or the ranks.
const long = 4*period + 1000

func sums(name string) Config {
	return Config{Collective: name, Type: op.Float32, Op: op.Sum, Block: Contiguous, Rows: 3, Batch: 2, Bins: 7, Width: 1, Length: 5}
}

// countWrong checks one call, which tamper may replace.
func countWrong(t *testing.T, device *gpu.Device, config Config, ranks, count int, tamper func(*trial, call) call) (wrong int) {
	t.Helper()
	c, err := Find(config)
	if err != nil {
		t.Fatal(err)
	}
	config.Sizes = []int{count * config.Type.Size()}
	config = c.settle(config)
	err = collective.RunLocal(t.Context(), ranks, func(ctx context.Context, team *collective.Team) error {
		trial := newTrial(ctx, team, device, config, c.counts(config, ranks)[0])
		call := c.prepare(trial)
		if tamper != nil {
			call = tamper(trial, call)
		}
		n, err := trial.check(call)
		if team.Rank() == 0 {
			wrong = n
		}
		return errors.Join(err, trial.free())
	})
	if err != nil {
		t.Fatalf("%+v: %v", config, err)
	}
	return wrong
}

func wantRight(t *testing.T, device *gpu.Device, config Config, ranks, count int) {
	t.Helper()
	if wrong := countWrong(t, device, config, ranks, count, nil); wrong != 0 {
		t.Errorf("%+v, %d ranks, %d elements: %d wrong", config, ranks, count, wrong)
	}
}

func everyCollective(t *testing.T, f func(*testing.T, Config)) {
	for _, name := range Names() {
		config := sums(name)
		if name == "all-reduce-loc" {
			config.Op = op.Max
		}
		if !strings.HasPrefix(name, "commit") { // which has no team of RunLocal
			t.Run(name, func(t *testing.T) { f(t, config) })
		}
	}
}

func testEveryCollective(t *testing.T, device *gpu.Device) {
	everyCollective(t, func(t *testing.T, config Config) {
		wantRight(t, device, config, 1, 5)
		wantRight(t, device, config, 3, 1)
		wantRight(t, device, config, 3, long)
	})
}

func TestEveryCollectiveIsRight(t *testing.T)         { testEveryCollective(t, nil) }
func TestEveryCollectiveIsRightOnTheGPU(t *testing.T) { testEveryCollective(t, gputest.Open(t)) }

func TestEveryOperatorAndType(t *testing.T) {
	for typ := range byType {
		if testing.Short() && typ != op.Float16 && typ != op.Uint8 {
			continue
		}
		for kind := op.Sum; kind < op.KindCount; kind++ {
			for name, count := range map[string]int{"all-reduce": long, "all-reduce-loc": 100, "prefix-reduce": 100, "all-reduce-rows": 10} {
				config := sums(name)
				config.Type, config.Op = typ, kind
				if _, err := Find(config); err == nil {
					wantRight(t, nil, config, 2, count)
				}
			}
		}
	}
}

func TestLayoutsAndLevels(t *testing.T) {
	for _, name := range []string{"all-reduce", "prefix-reduce", "copy", "sort-by-key"} {
		for i, block := range []int{0, 1, 7, math.MaxInt} {
			config := sums(name)
			config.Block, config.Level = block, collective.Level(i)
			wantRight(t, nil, config, 3, long)
		}
	}
}

// Whatever the operator, the short array's prefixes must stand for the whole one's.
func TestLongPrefixes(t *testing.T) {
	for _, kind := range []op.Kind{op.Prod, op.Min, op.Xor, op.And, op.Or, op.LogicalAnd, op.LogicalOr} {
		config := sums("prefix-reduce")
		config.Type, config.Op = op.Int16, kind
		wantRight(t, nil, config, 2, long)
	}
}

func TestOneWrongBitIsCounted(t *testing.T) {
	everyCollective(t, func(t *testing.T, config Config) {
		flipped := make([]int, 2)
		wrong := countWrong(t, nil, config, 2, chunkBytes/2+6, func(trial *trial, right call) call {
			return func() error {
				err := errors.Join(right(), trial.team.Barrier(trial.ctx))
				for _, out := range trial.outputs {
					if len(out.host) > 0 {
						out.host[len(out.host)-out.size] ^= 1
						flipped[trial.rank]++
					}
				}
				return err
			}
		})
		if want := flipped[0] + flipped[1]; wrong != want || want == 0 && config.Collective != "barrier" {
			t.Errorf("%d wrong after changing %d", wrong, want)
		}
	})
}

func TestAnEarlierCallDoesNotAnswerForTheCheckedOne(t *testing.T) {
	wrong := countWrong(t, nil, sums("all-reduce-each"), 2, 100, func(trial *trial, right call) call {
		trial.ok(right())
		return func() error { return nil }
	})
	if wrong != 200 {
		t.Errorf("%d wrong, want all 200", wrong)
	}
	if (&Report{Results: []Result{{}, {Wrong: wrong}}}).Err() == nil {
		t.Error("a report with wrong elements is no error")
	}
}

func TestCommitsAreCheckedByRestoringThem(t *testing.T) {
	right, err := Find(sums("commit"))
	if err != nil {
		t.Fatal(err)
	}
	keepsAnother := right
	keepsAnother.keep = func(trial *trial) elastic.State {
		right.keep(trial)
		return elastic.Value("other", new(0))
	}
	for want, c := range map[int]Collective{0: right, 100: keepsAnother} {
		err := collective.RunLocal(t.Context(), 1, func(ctx context.Context, team *collective.Team) error {
			result, err := newTrial(ctx, team, nil, sums("commit"), 100).measure(c)
			if result.Wrong != want {
				t.Errorf("%d wrong, want %d", result.Wrong, want)
			}
			return err
		})
		if err != nil {
			t.Fatal(err)
		}
	}
}

func TestRunReportsEachSize(t *testing.T) {
	t.Setenv("RANKFOLD_DEVICE", "cpu")
	config := sums("all-gather")
	config.Sizes = []int{1, 2, 1000}
	err := collective.RunLocal(t.Context(), 4, func(ctx context.Context, team *collective.Team) error {
		report, err := Run(ctx, team, config, func(*Report) {})
		if err != nil {
			return err
		}
		var sizes []int
		for _, r := range report.Results {
			sizes = append(sizes, r.Bytes)
			if math.Abs(r.AlgBW*r.Microseconds*1e3/float64(r.Bytes)-1) > 1e-9 || r.BusBW != r.AlgBW*0.75 || r.Count*4 != r.Bytes {
				return fmt.Errorf("the columns disagree: %+v", r)
			}
		}
		if !slices.Equal(sizes, []int{16, 992}) {
			return fmt.Errorf("measured %v bytes", sizes)
		}
		return report.Err()
	})
	if err != nil {
		t.Error(err)
	}
}

var sink *[64]byte

func TestTimeTakesTheSlowestRankAndCountsAllocations(t *testing.T) {
	for allocs, call := range []call{
		func() error { return nil },
		func() error { sink = new([64]byte); return nil },
	} {
		// The other rank takes a second for each 1024 calls.
		calls := 0
		timing, err := Time(func() error { calls++; return call() }, func(mine float64) (float64, error) {
			if calls == 0 {
				return mine, nil
			}
			seconds := float64(calls / 1024)
			calls = 0
			return seconds, nil
		})
		if err != nil || timing.Seconds != 1.0/1024 || math.Round(timing.Allocs) != float64(allocs) {
			t.Errorf("got %+v, %v, want 1/1024 s and %d allocations", timing, err, allocs)
		}
	}
}

func TestParseSizes(t *testing.T) {
	for list, want := range map[string][]int{
		"8": {8}, "3B,1KiB,2GiB": {3, 1024, 2 << 30}, "512..3KiB,7": {512, 1024, 2048, 7},
		"": nil, "0": nil, "-1": nil, "8,": nil, "1KB": nil, "KiB": nil, "9..8": nil, "8..": nil, "1025GiB": nil,
	} {
		if got, err := ParseSizes(list); !slices.Equal(got, want) || (err != nil) != (want == nil) {
			t.Errorf("%q: got %v, %v, want %v", list, got, err, want)
		}
	}
}
