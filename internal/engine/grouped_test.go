package engine_test

import (
	"errors"
	"flag"
	"fmt"
	"maps"
	"math"
	"math/rand/v2"
	"slices"
	"testing"

	"github.com/rankfold/rankfold/internal/arith/op"
	"github.com/rankfold/rankfold/internal/device"
	"github.com/rankfold/rankfold/internal/engine"
	"github.com/rankfold/rankfold/internal/engine/signature"
	"github.com/rankfold/rankfold/internal/testing/jobtest"
	"github.com/rankfold/rankfold/internal/tuning"
	"github.com/rankfold/rankfold/launch"
	"github.com/rankfold/rankfold/spec/reference"
)

// anyKeys returns n keys below bins: uniform, half of them one, constant, distinct if they can be, sorted or reversed.
func anyKeys(random *rand.Rand, n, bins int) []int {
	keys, favourite, kind := make([]int, n), random.IntN(bins), random.IntN(7)
	distinct := random.Perm(bins)
	for i := range keys {
		switch {
		case kind == 0 || kind == 1 && random.IntN(2) == 0:
			keys[i] = favourite
		case kind == 2:
			keys[i] = distinct[i%bins]
		default:
			keys[i] = random.IntN(bins)
		}
	}
	if kind >= 5 {
		slices.Sort(keys)
	}
	if kind == 6 {
		slices.Reverse(keys)
	}
	return keys
}

// columnsByKey returns, for each key, the values of each column in their order.
func columnsByKey(keys []int, values []byte, width, size int) map[int][][]byte {
	groups := make(map[int][][]byte)
	for i, key := range keys {
		if groups[key] == nil {
			groups[key] = make([][]byte, width)
		}
		for c := range width {
			groups[key][c] = append(groups[key][c], values[(i*width+c)*size:][:size]...)
		}
	}
	return groups
}

// pairsOn returns a rank's part of some pairs.
func (r *rank) pairsOn(bounds []int, word *subject, keys []int, values []byte, rowBytes int) (engine.Keys, *engine.Buffer) {
	lo, hi := bounds[r.Rank()], bounds[r.Rank()+1]
	return engine.Keys{Type: word.Type, Buffer: new(r.buffer(word.words(keys[lo:hi])))}, new(r.buffer(values[lo*rowBytes : hi*rowBytes]))
}

func optionsOf(width int, options signature.Options) engine.Option {
	return engine.MergeAll([]engine.Option{engine.Width(width), engine.OptionOf(options)})
}

func byIndexScenario(random *rand.Rand, ranks int, s *subject, most int) scenario {
	width := pick(random, 1, 1, 1, 2, 5, 33)
	n, word := most/width, pick(random, wordSubjects...)
	bins := 1 + pick(random, anyLength(random, 9), n/(ranks*tuning.PairsPerCover+1), anyLength(random, 3*n+1))
	keys, values, old := anyKeys(random, n, bins), s.values(random, n*width), s.values(random, bins*width)
	bounds, to, onHost := cut(random, n, ranks), anyPlacement(random, ranks, bins*width), random.IntN(8)
	if random.IntN(3) == 0 { // whole rows
		to = placement{before: width, n: bins * width, block: width * pick(random, 1, 2, bins/ranks+1)}
	}
	groups := columnsByKey(keys, values, width, s.Size)
	accumulate := pick(random, 0, signature.Accumulate)
	if s.kind == op.Mean || s.kind == op.MeanIgnoreNaN {
		accumulate = 0
	}
	want := lazily(func() (all []byte) {
		for i := range bins * width {
			seed, columns := old[i*s.Size:][:s.Size], groups[i/width]
			switch {
			case columns == nil && accumulate != 0:
				all = append(all, seed...)
			case columns == nil:
				all = append(all, s.empty()...)
			case accumulate != 0:
				all = append(all, answer(reference.ReduceOnto(s.kind.String(), s.Type.String(), seed, columns[i%width]))...)
			default:
				all = append(all, s.reduce(columns[i%width])...)
			}
		}
		return all
	})
	counts := make([]int, bins)
	for _, key := range keys {
		counts[key]++
	}
	counter, countsAt := pick(random, wordSubjects...), anyPlacement(random, ranks, bins)

	return func(r *rank) error {
		var whole, dst *engine.Array
		var index engine.Keys
		var mine *engine.Buffer
		r.elsewhere(onHost == 0, func() { whole, dst = r.array(s, to, old) })
		r.elsewhere(onHost == 1, func() { index, mine = r.pairsOn(bounds, word, keys, values, width*s.Size) })
		countsWhole, histogram := r.array(counter, countsAt, make([]byte, bins*counter.Size))
		err := errors.Join(
			engine.ReduceByIndex(r.ctx, s.Operator, dst, index, mine, optionsOf(width, accumulate)), r.holds("dst", whole, to.padded(s, want())),
			engine.CountByIndex(r.ctx, counter.Operator, histogram, index, engine.MergeAll([]engine.Option{engine.OptionOf(accumulate)})),
			r.holds("counts", countsWhole, countsAt.padded(counter, counter.words(counts))))
		if err != nil {
			return fmt.Errorf("%s, %d bins of %d, %v, pairs at %v, to %+v: %w", s.name, bins, width, accumulate, bounds, to, err)
		}
		return nil
	}
}

func byKeyScenario(random *rand.Rand, ranks int, s *subject, most int) scenario {
	width := pick(random, 1, 1, 3)
	n, word := most/width, pick(random, wordSubjects...)
	keys, values, bounds := anyKeys(random, n, 1+anyLength(random, 2*n+1)), s.values(random, n*width), cut(random, n, ranks)
	// The keys reach both ends of their type, but for the upper half of a uint64.
	lowest := map[op.Type]int{op.Int32: math.MinInt32, op.Int64: math.MinInt64}[word.Type]
	highest := map[op.Type]int{op.Int32: math.MaxInt32, op.Uint32: math.MaxUint32, op.Int64: math.MaxInt64, op.Uint64: math.MaxInt64}[word.Type]
	for i, key := range keys {
		keys[i] = []int{lowest + key, highest - key, key << 9}[key%3]
	}
	groups := columnsByKey(keys, values, width, s.Size)
	distinct := slices.Sorted(maps.Keys(groups))
	want := lazily(func() (all []byte) {
		for _, key := range distinct {
			for _, column := range groups[key] {
				all = append(all, s.reduce(column)...)
			}
		}
		return all
	})
	toHost := random.IntN(4) == 0

	return func(r *rank) error {
		given, mine := r.pairsOn(bounds, word, keys, values, width*s.Size)
		gpu := r.gpu
		if toHost {
			gpu = nil
		}
		gotKeys, results, err := r.ReduceByKey(r.ctx, s.Operator, gpu, given, mine, optionsOf(width, 0))
		if err == nil && (gotKeys.Len() != len(distinct) || results.Len() != len(distinct)*width || results.GPU != gpu) {
			err = fmt.Errorf("%d keys and %d results, want %d keys", gotKeys.Len(), results.Len(), len(distinct))
		}
		if err == nil {
			err = errors.Join(r.holds("keys", gotKeys, word.words(distinct)), r.holds("results", results, want()), gotKeys.Free(r.ctx), results.Free(r.ctx))
		}
		if err != nil {
			return fmt.Errorf("%s, keys of %v, width %d, pairs at %v: %w", s.name, word.Type, width, bounds, err)
		}
		return nil
	}
}

// keyedScenarios has rounds of the calls on segments, indices and keys, of up to about most elements.
func keyedScenarios(seed uint64, ranks, rounds, most int) (all []scenario) {
	random := rand.New(rand.NewPCG(seed, uint64(ranks)))
	for range rounds {
		for _, scenarioOf := range []func(*rand.Rand, int, *subject, int) scenario{segmentsScenario, byIndexScenario, byKeyScenario} {
			s := pick(random, keyedSubjects...)
			all = append(all, scenarioOf(random, ranks, s, anyLength(random, min(most, s.mostElems))))
		}
	}
	return all
}

var keyedRounds = flag.Int("keyed.rounds", 12, "rounds of each test of the calls on segments, indices and keys")

func playKeyed(t *testing.T, seed uint64, gpuOf func(rank int) device.GPU) {
	for i, ranks := range rankCounts() {
		transport := jobtest.Transports()[(i+int(seed))%len(jobtest.Transports())]
		t.Run(fmt.Sprintf("%d/%s", ranks, transport), func(t *testing.T) {
			jobtest.Run(t, transport, ranks, play(gpuOf, keyedScenarios(seed, ranks, *keyedRounds, 9000)), jobtest.SmallFrames)
		})
	}
}

// Rules: SEGMENT-1, SEGMENT-2, INDEX-1, INDEX-2, INDEX-3, INDEX-4, KEY-1.
func TestSegmentsIndicesAndKeys(t *testing.T) {
	t.Parallel()
	playKeyed(t, 1, onHost)
}

func TestSegmentsIndicesAndKeysOnStandInGPUs(t *testing.T) {
	t.Parallel()
	for seed, numberOf := range []func(rank int) int{func(int) int { return 1 }, func(rank int) int { return rank % 3 }} {
		memory := newStandInMemory()
		playKeyed(t, uint64(2+seed), standInsOf(memory, numberOf))
		if err := memory.audit(); err != nil {
			t.Error(err)
		}
	}
}

func TestSegmentsIndicesAndKeysOnTheGPU(t *testing.T) {
	playKeyed(t, 4, onGPU(t, 1))
	playKeyed(t, 5, onGPU(t, 2))
}

func TestSegmentsIndicesAndKeysOnAGPUThatProcessesShare(t *testing.T) {
	jobtest.Processes(t, launch.Config{Ranks: 3}, play(onGPU(t, 1), keyedScenarios(6, 3, *keyedRounds, 100_000)))
}

// Ranks work in place on the many segments whose offsets and results they hold, and apart on those at either side.
func TestSegmentsHeldInPlace(t *testing.T) {
	t.Parallel()
	random, offsets := rand.New(rand.NewPCG(3, 4)), []int{0}
	for range 4 * tuning.LeastSegmentsInPlace {
		offsets = append(offsets, offsets[len(offsets)-1]+random.IntN(4))
	}
	n, count := offsets[len(offsets)-1], len(offsets)-1
	data, word := float32Sum.values(random, n), wordSubjects[0]
	var totals, prefixes []byte
	for j := range count {
		segment := data[4*offsets[j] : 4*offsets[j+1]]
		totals, prefixes = append(totals, float32Sum.reduce(segment)...), append(prefixes, float32Sum.prefixes(segment, false)...)
	}
	inThree := func(n, narrower int) placement {
		return placement{n: n, block: -1, bounds: []int{0, n/3 + narrower, 2*n/3 - narrower, n}}
	}
	from, at, into := inThree(n, 0), inThree(count+1, 1000), inThree(count, -1000)
	jobtest.Run(t, jobtest.InProcess, 3, play(onHost, []scenario{func(r *rank) error {
		_, src := r.array(float32Sum, from, data)
		_, given := r.array(word, at, word.words(offsets))
		_, dst := r.array(float32Sum, into, make([]byte, len(totals)))
		return errors.Join(
			engine.ReduceSegments(r.ctx, float32Sum.Operator, dst, src, engine.SegmentsAt(given), 0), r.holds("totals", dst, totals),
			engine.PrefixSegments(r.ctx, float32Sum.Operator, src, src, engine.SegmentsAt(given), 0), r.holds("prefixes", src, prefixes))
	}}))
}

// So many empty segments take several windows.
func TestAFloodOfEmptySegments(t *testing.T) {
	t.Parallel()
	random := rand.New(rand.NewPCG(1, 2))
	offsets := slices.Concat([]int{0, 5}, slices.Repeat([]int{7}, tuning.LeastSegmentWindow), []int{8, 9, 9, 10}, slices.Repeat([]int{11}, tuning.LeastSegmentWindow), []int{50, 100})
	jobtest.Run(t, jobtest.InProcess, 3, play(onHost, []scenario{
		segmentsScenarioOf(random, 3, float32Sum, offsets, 0), segmentsScenarioOf(random, 3, float32Sum, offsets, 0),
	}))
}
