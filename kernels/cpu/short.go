package cpu

import (
	"math"

	"github.com/rankfold/rankfold/internal/arith/op"
	"github.com/rankfold/rankfold/internal/memory/view"
	"github.com/rankfold/rankfold/internal/tuning"
)

// A shortSum is ExactSum in the order op.Short. Its partial is two float64s, which hold the sum of
// most columns exactly, and fit in a vector where a long accumulator would not.
type shortSum[A float] struct {
	*exactSum[A]
	kernels    *kernels
	vectorRows loop // does what addTwoRows does, for whole pairs of cache lines of partials
}

// A doubled is a sum as float64s round it, and what that leaves out. If low is NaN, the sum has failed.
// An empty one is -0 twice, which adds nothing to any float.
type doubled struct{ high, low float64 }

const doubledSize = 16

var minusZero = math.Copysign(0, -1)

// twoSum returns a + b, rounded, and by exactly how much that is too large (Knuth's TwoSum).
func twoSum(a, b float64) (sum, excess float64) {
	sum = a + b
	fromB := sum - a
	return sum, (sum - fromB - a) + (fromB - b)
}

// plus adds v. A difference is exact if it leads back to both operands, since the way back from the
// larger one never rounds.
func (d doubled) plus(v float64) doubled {
	high, excess := twoSum(d.high, v)
	low := d.low - excess
	if d.low-low != excess || low+excess != d.low {
		low = quietNaN
	}
	return doubled{high, low}
}

// roundedToOdd returns the sum cut to a float64, with the last bit set if any was cut off.
func (d doubled) roundedToOdd() float64 {
	sum, excess := twoSum(d.high, d.low)
	raw := math.Float64bits(sum)
	if excess*sum > 0 {
		raw--
	}
	if math.Abs(excess) > 0 {
		raw |= 1
	}
	return math.Float64frombits(raw)
}

func defineShortSum[A float](p *path, e *exactSum[A]) {
	s := &shortSum[A]{exactSum: e, vectorRows: p.routines[routine{addDoubled, op.ExactSum, e.Type, op.Plain}]}
	s.kernels = &kernels{
		Op:       op.Op{Kind: op.ExactSum, Type: e.Type, Order: op.Short, ElemSize: e.Size(), PartialSize: doubledSize, ResultSize: e.Size()},
		algebra:  algebra{merge: mergeDoubles},
		lift:     s.lift,
		finish:   s.finish,
		empty:    e.result(0),
		widening: [...]uint{2: 3, 4: 2, 8: 1}[e.Size()],
		vector: vectorLoops{
			lift:   p.routines[routine{liftDoubled, op.ExactSum, e.Type, op.Plain}],
			merge:  p.routines[routine{mergeDoubled, op.ExactSum, op.Float64, op.Plain}],
			finish: p.counted[routine{finishDoubled, op.ExactSum, e.Type, op.Plain}],
		},
		short: s,
	}
	p.operators[op.ExactSum][e.Type][op.Plain].short = s.kernels.complete()
}

// shortLoops is what only a shortSum has, whatever its accumulator.
type shortLoops interface {
	foldRows(w *worker, j *job, total, rows []byte, count int)
	combine(w *worker, results []byte, rows [][]byte)
	lengthen(long, short []byte)
}

func (s *shortSum[A]) lift(dst, x, _ []byte) {
	out := view.As[doubled](dst)
	for i := range s.count(x) {
		out[i] = doubled{float64(s.load(x, i)), minusZero}
	}
}

func mergeDoubles(dst, x, y []byte) {
	out, right := view.As[doubled](dst), view.As[doubled](y)
	for i, left := range view.As[doubled](x) {
		out[i] = left.plus(right[i].high).plus(right[i].low)
	}
}

func (s *shortSum[A]) finish(results, partials []byte, _ int) {
	for i, d := range view.As[doubled](partials) {
		if s.Type == op.Float64 {
			s.storeSum(results, i, d.high+d.low)
		} else {
			s.storeSum(results, i, d.roundedToOdd())
		}
	}
}

// addTwoRows adds the elements of x, and then those of y, to as many partials.
func (s *shortSum[A]) addTwoRows(partials, x, y []byte) {
	if size := len(partials) &^ (2*lineBytes - 1); size > 0 && s.vectorRows != nil {
		n := size >> s.kernels.widening
		s.vectorRows(partials[:size], x[:n], y[:n])
		partials, x, y = partials[size:], x[n:], y[n:]
	}
	sums := view.As[doubled](partials)
	for i, sum := range sums {
		sums[i] = sum.plus(float64(s.load(x, i))).plus(float64(s.load(y, i)))
	}
}

// sumRows writes the totals of the columns of some rows.
func (s *shortSum[A]) sumRows(partials []byte, count int, row func(r int) []byte) {
	if count%2 == 1 {
		s.kernels.Lift(partials, row(count-1))
	} else {
		*view.At[doubled](partials) = doubled{minusZero, minusZero}
		for done := doubledSize; done < len(partials); done *= 2 {
			copy(partials[done:], partials[:done])
		}
	}
	for r := 1; r < count; r += 2 {
		s.addTwoRows(partials, row(r-1), row(r))
	}
}

// foldRows totals a block of rows. If they are narrow and have no gaps, it reads several as one.
func (s *shortSum[A]) foldRows(w *worker, j *job, total, rows []byte, count int) {
	group := min(lenFor(tuning.ShortGroupBytes, len(total)), count/tuning.ShortGroupRows)
	if group < 2 || j.stride != len(total)>>j.widening {
		s.foldStrips(total, rows, j.stride, count)
		return
	}
	totals := w.partials.sized(group * len(total))
	s.foldStrips(totals, rows, group*j.stride, count/group)
	for half := len(totals) / 2; half >= len(total); half /= 2 {
		j.Merge(totals[:half], totals[:half], totals[half:2*half])
	}
	copy(total, totals)
}

func (s *shortSum[A]) foldStrips(total, rows []byte, stride, count int) {
	for lo := 0; lo < len(total); lo += tuning.RowStripBytes {
		hi := min(lo+tuning.RowStripBytes, len(total))
		first, size := lo>>s.kernels.widening, (hi-lo)>>s.kernels.widening
		s.sumRows(total[lo:hi], count, func(r int) []byte { return rows[r*stride+first:][:size] })
	}
}

// combine writes the exact sums of the columns of rows, one of which may be results. It adds up
// again, in a long accumulator, those that have failed.
func (s *shortSum[A]) combine(w *worker, results []byte, rows [][]byte) {
	partials := w.partials.sized(len(results) << s.kernels.widening)
	s.sumRows(partials, len(rows), func(r int) []byte { return rows[r] })
	sums := w.packed.sized(len(results))
	s.kernels.Finish(sums, partials, len(rows))
	if w.hasNaN(s.Type, sums) {
		long := newSparseSum(s.unit)
		for i := range s.count(sums) {
			if sum := s.load(sums, i); sum == sum {
				continue
			}
			for _, row := range rows {
				long.add(float64(s.load(row, i)))
			}
			s.storeSum(sums, i, long.take(s.precision()))
		}
	}
	copy(results, sums)
}

// hasNaN reports whether any of some floats is one, which their maximum then is.
func (w *worker) hasNaN(t op.Type, x []byte) bool {
	largest := active.defined(op.Max, t)
	total := w.total.sized(largest.PartialSize)
	largest.fold(w, total, x, x, 0)
	if t == op.Float64 {
		return math.IsNaN(*view.At[float64](total))
	}
	return math.IsNaN(float64(*view.At[float32](total)))
}

// Lengthen implements op.Lengthener.
func (k *kernels) Lengthen(long, short []byte) { k.short.lengthen(long, short) }

func (s *shortSum[A]) lengthen(long, short []byte) {
	for i, d := range view.As[doubled](short) {
		// A sum of many float32s may be too large to add to their few limbs as one value.
		var words [1 + maxLimbs]int64
		wide, sum := longAccumulator{words[:], s.unit}, s.accumulator(long, i)
		wide.add(d.high)
		if d.low != 0 {
			wide.add(d.low)
		}
		if last := len(sum.words) - 1; last < maxLimbs {
			words[last] += words[last+1] << limbBits
		}
		copy(sum.words, words[:])
	}
}
