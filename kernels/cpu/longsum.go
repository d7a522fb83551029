package cpu

import (
	"sync"

	"github.com/rankfold/rankfold/internal/arith/op"
	"github.com/rankfold/rankfold/internal/memory/view"
	"github.com/rankfold/rankfold/internal/tuning"
)

// A LongSum is ExactSum of float64s as a value without pointers. The zero value is empty. Its
// methods keep none of their arguments, so those can stay on the stack.
type LongSum struct {
	words [1 + maxLimbs]int64
	// load bounds the limbs, in units of 2^32. It is 0 only while the sum is empty.
	load int64
}

// mostLoad leaves room in an int64 for the sum of two limbs.
const mostLoad = 1 << 28

var stagers = sync.Pool{New: func() any { return new(worker) }}

func (s *LongSum) accumulator() longAccumulator { return longAccumulator{s.words[:], -1074} }

// Add adds values.
func (s *LongSum) Add(values []float64) {
	if len(values) > tuning.ShortFoldLen {
		s.addMany(values)
		return
	}
	for _, v := range values {
		s.accumulator().add(v)
	}
	s.load += int64(len(values))
	if s.load > mostLoad {
		s.addWords(make([]int64, len(s.words))) // for its carries
	}
}

// addMany has the operator's kernels fold copies of the values.
func (s *LongSum) addMany(values []float64) {
	w, k := stagers.Get().(*worker), active.defined(op.ExactSum, op.Float64)
	defer stagers.Put(w)
	staged, total := w.packed.sized(8*tuning.StagedLen), w.total.sized(k.PartialSize)
	for len(values) > 0 {
		n := copy(view.As[float64](staged), values)
		k.fold(w, total, staged[:8*n], nil, 0)
		s.addWords(view.As[int64](total))
		values = values[n:]
	}
}

// Merge adds the values of other, which may be s.
func (s *LongSum) Merge(other *LongSum) {
	if other.load > 0 {
		s.addWords(other.words[:])
	}
}

// addWords adds a partial, and passes on all carries.
func (s *LongSum) addWords(words []int64) {
	s.words[0] |= words[0]
	addLimbs(s.words[1:], s.words[1:], words[1:])
	s.load = 1
}

// Float64 returns the sum, rounded once.
func (s *LongSum) Float64() float64 { return s.value(63) }

// Float32 returns the sum, rounded once.
func (s *LongSum) Float32() float32 { return canonical(float32(s.value(53))) }

func (s *LongSum) value(precision int) float64 {
	if s.load == 0 {
		return 0
	}
	return s.accumulator().value(precision)
}
