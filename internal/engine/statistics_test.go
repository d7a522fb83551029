package engine_test

import (
	"errors"
	"fmt"
	"math"
	"math/rand/v2"
	"testing"

	"github.com/rankfold/rankfold/internal/arith/op"
	"github.com/rankfold/rankfold/internal/engine"
	"github.com/rankfold/rankfold/internal/engine/signature"
	"github.com/rankfold/rankfold/internal/memory/view"
	"github.com/rankfold/rankfold/internal/testing/jobtest"
	"github.com/rankfold/rankfold/internal/testing/sorttest"
	"github.com/rankfold/rankfold/internal/tuning"
	"github.com/rankfold/rankfold/launch"
	"github.com/rankfold/rankfold/spec/reference"
)

// statisticsScenario checks both calls on a view, and that they leave all of the array as it is.
func statisticsScenario(t op.Type, data []byte, at placement, qs []float64, options signature.Options) scenario {
	elements, ignoreNaN := elementsOf(t, t.Size()), options.Has(signature.IgnoreNaN)
	wanted := lazily(func() [2][]byte {
		count, mean, variance, err := reference.Moments(t.String(), data, ignoreNaN)
		must(err)
		quantiles, err := reference.Quantiles(t.String(), data, qs, ignoreNaN)
		must(err)
		return [2][]byte{view.Of(&engine.Moments{Count: count, Mean: mean, Variance: variance}), view.Bytes(quantiles)}
	})
	return func(r *rank) error {
		whole, a := r.array(elements, at, data)
		moments, errMoments := engine.AllReduceMoments(r.ctx, a, options)
		quantiles, err := engine.Quantiles(r.ctx, a, qs, options)
		if err = errors.Join(errMoments, err); err == nil {
			err = errors.Join(same("the moments", view.Of(&moments), wanted()[0]), same("the quantiles", view.Bytes(quantiles), wanted()[1]),
				r.holds("the array", whole, at.padded(elements, data)))
		}
		if err != nil {
			return fmt.Errorf("%v in %+v with %d qs and %v: %w", t, at, len(qs), options.Sent(), err)
		}
		return nil
	}
}

func anyQuantiles(random *rand.Rand) []float64 {
	qs := make([]float64, pick(random, 0, 1, 1, 1, 2, 5, 100, 1500))
	for i := range qs {
		qs[i] = pick(random, 0, 0.5, 1, random.Float64(), random.Float64(), random.Float64())
	}
	return qs
}

// statisticsScenarios has each pattern of keys, and floats whose sums round.
func statisticsScenarios(seed uint64, ranks, most int) (scenarios []scenario) {
	random := rand.New(rand.NewPCG(seed, uint64(ranks)))
	length := func() int { return pick(random, anyLength(random, most), most/2+random.IntN(most/2)) }
	add := func(t op.Type, data []byte) {
		options := pick(random, 0, signature.IgnoreNaN, signature.IgnoreNaN, signature.IgnoreNaN|signature.InMySync|signature.OutMySync)
		scenarios = append(scenarios, statisticsScenario(t, data, anyPlacement(random, ranks, len(data)/t.Size()), anyQuantiles(random), options))
	}
	for _, pattern := range sorttest.Patterns {
		t := pick(random, sorttest.Types...)
		add(t, sorttest.Keys(random, t, pattern, length(), 0))
	}
	add(op.Float32, float32Sum.values(random, length()))
	add(op.Float64, valuesOf(wide)(random, length()))
	add(op.Float64, valuesOf(gappy)(random, length()))
	return scenarios
}

// Rules: MOMENT-1, MOMENT-2, QUANT-1, QUANT-2, STAT-1, STAT-2.
func TestStatisticsOnEveryRankCountAndTransport(t *testing.T) {
	for _, ranks := range oneToNine() {
		transport := jobtest.Transports()[ranks%len(jobtest.Transports())]
		t.Run(fmt.Sprintf("%d/%s", ranks, transport), func(t *testing.T) {
			t.Parallel()
			tweaks := []jobtest.Tweak{jobtest.SmallFrames}[:ranks/4%2]
			jobtest.Run(t, transport, ranks, play(onHost, statisticsScenarios(1, ranks, 24_000)), tweaks...)
		})
	}
}

// Rules: STAT-1.
func TestStatisticsOnStandInGPUs(t *testing.T) {
	for _, ranks := range oneToNine() {
		t.Run(fmt.Sprint(ranks), func(t *testing.T) {
			t.Parallel()
			memory := newStandInMemory()
			gpuOf := standInsOf(memory, func(rank int) int { return [...]int{1, 1 + rank%2, rank % 2}[ranks%3] }) // one GPU, two, or one and the host
			jobtest.Run(t, jobtest.InProcess, ranks, play(gpuOf, statisticsScenarios(2, ranks, 16_000)))
			if err := memory.audit(); err != nil {
				t.Error(err)
			}
		})
	}
}

// Rules: STAT-1.
func TestStatisticsOnTheGPU(t *testing.T) {
	for _, ranks := range oneToNine() {
		stride, transport := 1+ranks/2%2, jobtest.Transports()[ranks%len(jobtest.Transports())]
		t.Run(fmt.Sprintf("every %d of %d/%s", stride, ranks, transport), func(t *testing.T) {
			t.Parallel()
			jobtest.Run(t, transport, ranks, play(onGPU(t, stride), statisticsScenarios(3, ranks, 300_000)))
		})
	}
}

func TestStatisticsOnAGPUThatProcessesShare(t *testing.T) {
	jobtest.Processes(t, launch.Config{Ranks: 3}, play(onGPU(t, 1), statisticsScenarios(4, 3, 100_000)))
}

// Rules: QUANT-1.
func TestASampleThatMisleadsChangesNoQuantile(t *testing.T) {
	const stride = 5
	random := rand.New(rand.NewPCG(1, 2))
	for _, sampled := range []float64{-1e9, 1e9, math.NaN()} {
		values := view.As[float64](valuesOf(wide)(random, stride*tuning.SelectSample))
		for i := 0; i < len(values); i += stride {
			values[i] = sampled
		}
		s := statisticsScenario(op.Float64, view.Bytes(values), placement{n: len(values), block: -1}, []float64{0.5, 0.1, 0.9}, signature.IgnoreNaN)
		jobtest.Run(t, jobtest.InProcess, 2, play(onHost, []scenario{s}))
	}
}

// Rules: QUANT-3.
func TestQuantilesNeedLittleScratchUnderSkew(t *testing.T) {
	const ranks, n, slack = 2, 200_000, 8 * (2*tuning.SelectSample + 1024)
	random := rand.New(rand.NewPCG(1, 2))
	for _, pattern := range []sorttest.Pattern{sorttest.Noise, sorttest.Half, sorttest.Constant, sorttest.Few} {
		keys := sorttest.Keys(random, op.Int64, pattern, n, 0)
		bounded := func(r *rank) error {
			if got, most := r.MostScratch(), len(keys)/ranks/15+slack; got == 0 || got > most {
				return fmt.Errorf("%s keys take %d bytes of scratch, want at most %d", pattern, got, most)
			}
			return nil
		}
		s := statisticsScenario(op.Int64, keys, placement{n: n, block: 1}, []float64{0.01, 0.25, 0.5, 0.75}, 0)
		jobtest.Run(t, jobtest.InProcess, ranks, play(onHost, []scenario{s, bounded}))
	}
}
