package engine_test

import (
	"errors"
	"fmt"
	"math/rand/v2"
	"slices"
	"testing"

	"github.com/rankfold/rankfold/internal/arith/elem"
	"github.com/rankfold/rankfold/internal/arith/op"
	"github.com/rankfold/rankfold/internal/device"
	"github.com/rankfold/rankfold/internal/engine"
	"github.com/rankfold/rankfold/internal/engine/signature"
	"github.com/rankfold/rankfold/internal/testing/jobtest"
	"github.com/rankfold/rankfold/internal/testing/sorttest"
	"github.com/rankfold/rankfold/launch"
)

// sortable is the input of a sort, and what it must become.
type sortable struct {
	key                      op.Type
	pattern                  sorttest.Pattern
	n, valueBytes, bits      int
	keys, values             []byte
	sortedKeys, sortedValues []byte
}

func newSortable(random *rand.Rand, key op.Type, pattern sorttest.Pattern, n, valueBytes, bits int) *sortable {
	s := &sortable{key: key, pattern: pattern, n: n, valueBytes: valueBytes, bits: bits}
	s.keys, s.values = sorttest.Keys(random, key, pattern, n, bits), sorttest.Values(random, n, valueBytes)
	order := sorttest.Order(key, s.keys)
	s.sortedKeys, s.sortedValues = sorttest.Permute(s.keys, order), sorttest.Permute(s.values, order)
	return s
}

func (s *sortable) explain(err error) error {
	if err == nil {
		return nil
	}
	return fmt.Errorf("%d %s keys of %v in %d bits, with values of %d bytes: %w", s.n, s.pattern, s.key, s.bits, s.valueBytes, err)
}

// elementsOf returns as much of a subject as it takes to make arrays.
func elementsOf(t op.Type, size int) *subject {
	return &subject{Operator: engine.Operator{Info: &elem.Info{Type: t, Size: size}}}
}

// arrayOn is array, on the host if asked to and else on the rank's device.
func (r *rank) arrayOn(host bool, of *subject, at placement, data []byte) (whole, sliced *engine.Array) {
	defer func(gpu device.GPU) { r.gpu = gpu }(r.gpu)
	if host {
		r.gpu = nil
	}
	return r.array(of, at, data)
}

// sortScenario sorts views of arrays, and checks all of each array. Bit 0 of onHost keeps the keys off
// the rank's GPU, and bit 1 the values.
func sortScenario(s *sortable, keysAt, valuesAt placement, onHost int, options signature.Options) scenario {
	keyType, valueType := elementsOf(s.key, s.key.Size()), elementsOf(op.Opaque, s.valueBytes)
	return func(r *rank) error {
		allKeys, keys := r.arrayOn(onHost&1 != 0, keyType, keysAt, s.keys)
		var err error
		if s.valueBytes == 0 {
			err = engine.Sort(r.ctx, keys, options)
		} else {
			allValues, values := r.arrayOn(onHost&2 != 0, valueType, valuesAt, s.values)
			if err = engine.SortByKey(r.ctx, keys, values, options); err == nil {
				err = r.holds(fmt.Sprintf("the values in %+v", valuesAt), allValues, valuesAt.padded(valueType, s.sortedValues))
			}
		}
		if err == nil {
			err = r.holds(fmt.Sprintf("the keys in %+v", keysAt), allKeys, keysAt.padded(keyType, s.sortedKeys))
		}
		return s.explain(err)
	}
}

// stepsScenario sorts pairs that lie end to end. The values start shift bytes past an aligned address.
func stepsScenario(s *sortable, bounds []int, shift int) scenario {
	return func(r *rank) error {
		mine := func(all []byte, size int) []byte { return all[bounds[r.Rank()]*size : bounds[r.Rank()+1]*size] }
		keys, values := r.buffer(mine(s.keys, s.key.Size())), r.buffer(slices.Concat(make([]byte, shift), mine(s.values, s.valueBytes)))
		values = part(values, shift, values.Size())
		sortedKeys, sortedValues := r.junk(keys.Size()), r.junk(values.Size())
		if err := r.SortInSteps(r.ctx, &sortedKeys, &sortedValues, engine.Keys{Type: s.key, Buffer: &keys}, &values, s.valueBytes, s.bits); err != nil {
			return s.explain(err)
		}
		return s.explain(errors.Join(
			same("the sorted keys", r.read(sortedKeys), mine(s.sortedKeys, s.key.Size())),
			same("the sorted values", r.read(sortedValues), mine(s.sortedValues, s.valueBytes)),
			same("the given keys", r.read(keys), mine(s.keys, s.key.Size())),
			same("the given values", r.read(values), mine(s.values, s.valueBytes))))
	}
}

// sortScenarios has each pattern of keys twice in arrays, and once in steps.
func sortScenarios(seed uint64, ranks, most int) (scenarios []scenario) {
	random := rand.New(rand.NewPCG(seed, uint64(ranks)))
	for _, pattern := range sorttest.Patterns {
		for _, valueBytes := range []int{0, pick(random, 1, 2, 4, 4, 8, 8, 12, 40)} {
			s := newSortable(random, pick(random, sorttest.Types...), pattern, anyLength(random, most), valueBytes, 0)
			keysAt := anyPlacement(random, ranks, s.n)
			valuesAt := pick(random, keysAt, anyPlacement(random, ranks, s.n))
			options := pick(random, 0, 0, signature.InMySync|signature.OutMySync)
			scenarios = append(scenarios, sortScenario(s, keysAt, valuesAt, pick(random, 0, 0, 0, 1, 2), options))
		}
		key := pick(random, op.Int32, op.Uint32, op.Int64, op.Uint64)
		s := newSortable(random, key, pattern, anyLength(random, most), pick(random, 0, 2, 4, 8, 24), pick(random, 0, 1, 8, 22, 31))
		scenarios = append(scenarios, stepsScenario(s, cut(random, s.n, ranks), pick(random, 0, 0, 2)))
	}
	return scenarios
}

// Rules: SORT-1, SORT-2.
func TestSortsOnEveryRankCountAndTransport(t *testing.T) {
	forEachRankCount(t, func(seed uint64, ranks int) []scenario { return sortScenarios(seed, ranks, 8000) })
}

// Rules: SORT-1, SORT-2.
func TestSortsOnStandInGPUs(t *testing.T) {
	forEachStandInPlacement(t, func(seed uint64, ranks int) []scenario { return sortScenarios(seed, ranks, 20_000) })
}

// Rules: SORT-1, SORT-2.
func TestSortsOnTheGPU(t *testing.T) {
	for _, ranks := range oneToNine() {
		stride, transport := 1+ranks/2%2, jobtest.Transports()[ranks%len(jobtest.Transports())]
		t.Run(fmt.Sprintf("every %d of %d/%s", stride, ranks, transport), func(t *testing.T) {
			t.Parallel()
			jobtest.Run(t, transport, ranks, play(onGPU(t, stride), sortScenarios(31, ranks, 100_000)))
		})
	}
}

func TestSortsOnAGPUThatProcessesShare(t *testing.T) {
	jobtest.Processes(t, launch.Config{Ranks: 3}, play(onGPU(t, 1), sortScenarios(32, 3, 100_000)))
}

// A sort that split by samples, or by keys alone, would send one rank half of all pairs, or all of them.
func TestSkewCostsASortNoScratch(t *testing.T) {
	const ranks, n, slack = 8, 80_000, 4096
	random := rand.New(rand.NewPCG(1, 2))
	even, cyclic := placement{n: n, block: -1}, placement{n: n, block: 3}
	for _, c := range []struct {
		pattern    sorttest.Pattern
		valueBytes int
		at         placement
		shares     int // of scratch, each as large as a rank's part of both arrays
	}{
		{sorttest.Half, 0, even, 1},
		{sorttest.Constant, 8, even, 1},
		{sorttest.Half, 24, even, 2},
		{sorttest.Few, 4, cyclic, 2},
	} {
		s := newSortable(random, op.Float64, c.pattern, n, c.valueBytes, 0)
		bounded := func(r *rank) error {
			if got, most := r.MostScratch(), c.shares*n/ranks*(8+c.valueBytes)+slack; got == 0 || got > most {
				return s.explain(fmt.Errorf("the scratch has %d bytes, want at most %d", got, most))
			}
			return nil
		}
		jobtest.Run(t, jobtest.InProcess, ranks, play(onHost, []scenario{sortScenario(s, c.at, c.at, 0, 0), bounded}))
	}
}

// With keys and values on the GPU that the ranks share, only counts pass through the host.
func TestASortLeavesGPUDataThere(t *testing.T) {
	const n = 200_000
	memory := newStandInMemory()
	s := newSortable(rand.New(rand.NewPCG(1, 2)), op.Int32, sorttest.Noise, n, 8, 0)
	quiet := func(r *rank) error {
		if sent := r.Traffic().Bytes; sent > n/2 {
			return fmt.Errorf("%d bytes went through the host", sent)
		}
		return nil
	}
	scenarios := []scenario{sortScenario(s, placement{n: n, block: 5}, placement{n: n, block: 0}, 0, 0), quiet}
	jobtest.Run(t, jobtest.InProcess, 2, play(func(int) device.GPU { return standInGPU{memory, 1} }, scenarios))
}
