package cpu

import (
	"math"

	"github.com/rankfold/rankfold/internal/arith/half"
	"github.com/rankfold/rankfold/internal/arith/op"
	"github.com/rankfold/rankfold/internal/memory/view"
)

// An exactSum adds into a long accumulator. That costs several dependent stores a value,
// so a fold first slices each chunk of values into two integers.
//
// If |v| < 2^(e+51), then v + 1.5·2^(e+52) rounds v to a multiple of 2^e, and holds that
// multiple as an integer in its low bits. What the rounding left out is exact, and is
// sliced again 51 bits lower. Only values far below the chunk's largest leave anything
// after that.
type exactSum[A float] struct {
	*format[A]
	size, unit int
	toFloat64  loop // toFloat64, largest and slice take whole rows of lanes
	largest    loop
	slice      loop
}

const (
	sliceBits = 51
	sliceLen  = 1024 // so many slices add up within an int64, and fit the first cache twice
	maxSlices = 3    // rounds of slicing before the rest is added value by value
)

// exactLoops is what only ExactSum has, whatever its accumulator.
type exactLoops interface {
	round(j *job, lo, hi int)
	foldShortSegments(j *job, first, end int) int
}

// A slicing is the second operand of a slice loop, which fills in sums and left.
type slicing struct {
	magic [2]float64
	sums  [2]uint64 // of the bits of value + magic, wrapping
	left  uint64    // the OR of the bits of what is left
}

func defineExactSum[A float](p *path, f *format[A]) {
	e := &exactSum[A]{format: f, size: 8 + 8*op.ExactLimbs(f.Type), unit: -1074}
	e.largest = p.routineOr(routine{largestMagnitude, op.ExactSum, op.Float64, op.Plain}, largestOf)
	e.slice = p.routineOr(routine{sliceTwice, op.ExactSum, op.Float64, op.Plain}, sliceAll)
	if f.Type != op.Float64 {
		e.unit = -149
		e.toFloat64 = p.routineOr(routine{liftLines, op.ExactSum, f.Type, op.Plain}, e.widenAll)
	}
	p.define(kernels{
		Op:      op.Op{Kind: op.ExactSum, Type: f.Type, ElemSize: f.Size(), PartialSize: e.size, ResultSize: f.Size()},
		algebra: algebra{merge: e.merge},
		lift:    e.lift,
		finish:  e.finish,
		empty:   f.result(0),
		fold:    e.fold,
		foldLen: 1 << 24, // it cuts its own chunks; this keeps the limbs from overflowing
		exact:   e,
	})
	defineShortSum(p, e)
}

func (e *exactSum[A]) accumulator(partials []byte, i int) longAccumulator {
	return longAccumulator{view.As[int64](partials[i*e.size:][:e.size]), e.unit}
}

func (e *exactSum[A]) fold(w *worker, total, x, _ []byte, _ int) {
	clear(total)
	sum := e.accumulator(total, 0)
	for e.count(x) >= laneBytes/8 {
		n := min(e.count(x), sliceLen) &^ (laneBytes/8 - 1)
		values, left := x[:n*e.Size()], w.partials.sized(8*n)
		x = x[len(values):]
		if e.toFloat64 != nil {
			e.toFloat64(left, values, nil)
			values = left
		}
		e.addChunk(sum, values, left, w.small.sized(view.SizeOf[slicing]()))
	}
	for i := range e.count(x) {
		sum.add(float64(e.load(x, i)))
	}
}

// addChunk adds float64 values to sum. left is scratch of their size, and may be them.
func (e *exactSum[A]) addChunk(sum longAccumulator, values, left, scratch []byte) {
	s := &view.As[slicing](scratch)[0]
	for range maxSlices {
		e.largest(scratch, values, nil)
		largest := s.magic[0]
		if largest == 0 || !(largest < 0x1p1020) { // signs of zeros matter, or the magic would overflow
			break
		}
		_, top := math.Frexp(largest)
		units := [2]int{max(top-sliceBits, e.unit), max(top-2*sliceBits, e.unit)}
		for i, unit := range units {
			s.magic[i] = math.Float64frombits(uint64(unit+1075)<<52 | 1<<51)
		}
		e.slice(left, values, scratch)
		for i, unit := range units {
			sum.addScaled(int64(s.sums[i]-uint64(len(values)/8)*math.Float64bits(s.magic[i])), unit)
		}
		sum.words[0] |= op.SawOtherThanMinusZero
		if s.left<<1 == 0 {
			return
		}
		values = left
	}
	for _, v := range view.As[float64](values) {
		sum.add(v)
	}
}

// largestOf writes a float64 with the exponent of the largest magnitude in x, counting
// NaN as the largest of all. It is 0 if the high words of all magnitudes are.
func largestOf(dst, x, _ []byte) {
	var largest uint64
	for _, raw := range view.As[uint64](x) {
		largest = max(largest, raw&(0x7fffffff<<32))
	}
	view.As[uint64](dst)[0] = largest
}

// sliceAll takes two slices off each value of x, as the slicing y says, and writes what
// is left to dst.
func sliceAll(dst, x, y []byte) {
	out, s := view.As[float64](dst), &view.As[slicing](y)[0]
	var highs, lows, left uint64
	for i, v := range view.As[float64](x) {
		high := v + s.magic[0]
		v -= high - s.magic[0]
		low := v + s.magic[1]
		v -= low - s.magic[1]
		out[i] = v
		highs, lows, left = highs+math.Float64bits(high), lows+math.Float64bits(low), left|math.Float64bits(v)
	}
	s.sums, s.left = [2]uint64{highs, lows}, left
}

func (e *exactSum[A]) widenAll(dst, x, _ []byte) {
	out := view.As[float64](dst)
	for i := range e.count(x) {
		out[i] = float64(e.load(x, i))
	}
}

func (e *exactSum[A]) lift(dst, x, _ []byte) {
	clear(dst[:e.count(x)*e.size])
	for i := range e.count(x) {
		e.accumulator(dst, i).add(float64(e.load(x, i)))
	}
}

func (e *exactSum[A]) merge(dst, x, y []byte) {
	for i := range len(x) / e.size {
		out, left, right := e.accumulator(dst, i).words, e.accumulator(x, i).words, e.accumulator(y, i).words
		out[0] = left[0] | right[0]
		addLimbs(out[1:], left[1:], right[1:])
	}
}

func (e *exactSum[A]) finish(results, partials []byte, _ int) {
	for i := range len(partials) / e.size {
		e.storeSum(results, i, e.accumulator(partials, i).value(e.precision()))
	}
}

// precision returns the bits to which a sum is rounded to odd. Doing so at every step but the last
// makes that the only rounding.
func (e *exactSum[A]) precision() int {
	if e.Type == op.Float64 {
		return 63
	}
	return 53
}

// storeSum writes as result i a sum that has been rounded to the precision.
func (e *exactSum[A]) storeSum(results []byte, i int, sum float64) {
	if e.narrow != nil {
		sum = float64(half.RoundToOdd(sum))
	}
	e.store(results, i, A(sum))
}
