package bench

import (
	"bytes"
	"math/rand/v2"
	"slices"

	"github.com/rankfold/rankfold/collective"
	"github.com/rankfold/rankfold/datagen"
	"github.com/rankfold/rankfold/internal/arith/number"
	"github.com/rankfold/rankfold/internal/arith/op"
	"github.com/rankfold/rankfold/internal/memory/view"
	"github.com/rankfold/rankfold/spec/reference"
)

// All data repeats, and so do the right results. The slow reference works out one period of
// them, and filling or checking a gigabyte is then only copying or comparing. The period is a
// prime, so that a chunk, a tile or a rank's part that is lost or out of place shows.
const (
	period = 16381 // elements
	shift  = 1009  // how much further into the period each rank or row starts
	seed   = 1
)

// encode returns values as elements. Integers wrap.
func (t *trial) encode(values ...float64) []byte {
	elements := make([]byte, len(values)*t.size)
	if t.Type.IsFloat() {
		t.ok(number.Convert(elements, t.Type, view.Bytes(values), op.Float64))
		return elements
	}
	for i, v := range values {
		copy(elements[i*t.size:(i+1)*t.size], view.Of(new(int64(v))))
	}
	return elements
}

// noise returns one period of random bits, for calls that only move data.
func (t *trial) noise() source {
	bits := make([]byte, period*t.size)
	_, _ = rand.NewChaCha8([32]byte{seed}).Read(bits) // it never fails
	return repeat(bits)
}

// cycle returns one period of values. However they are grouped, folding them in once
// more changes no result: they cancel in pairs, or the operator ignores repeats. Unless they
// are wide, they are small whole numbers, whose sums never round.
func (t *trial) cycle(wide bool) []float64 { return t.cycleOf(period, wide) }

// cycleOf is cycle for any odd period.
func (t *trial) cycleOf(period int, wide bool) []float64 {
	random := rand.New(rand.NewPCG(seed, seed))
	draw := func(int) float64 { return float64(3 + 2*random.IntN(31)) } // odd, and below 64
	partner, unpaired := func(v float64) float64 { return v }, 3.0
	switch t.Op {
	case op.Sum, op.SumIgnoreNaN, op.Mean, op.MeanIgnoreNaN, op.ExactSum:
		partner, unpaired = func(v float64) float64 { return -v }, 0
		if wide && t.Type == op.Float16 {
			values := datagen.Wide[datagen.ForFloat16](seed)
			draw = func(i int) float64 { return float64(values(i)) }
		} else if wide && t.Type.IsFloat() {
			draw = datagen.Wide[float64](seed)
		}
	case op.Prod:
		draw, unpaired = func(int) float64 { return float64(1 - 2*random.IntN(2)) }, 1
	case op.Xor:
		unpaired = 0
	case op.LogicalAnd, op.LogicalOr:
		draw = func(int) float64 { return float64(3 * random.IntN(2)) }
	}
	values := append(make([]float64, 0, period), unpaired)
	for i := range period / 2 {
		v := draw(i)
		values = append(values, v, partner(v))
	}
	random.Shuffle(period, func(i, j int) { values[i], values[j] = values[j], values[i] })
	return values
}

// arrayValues returns the values of a short array that has the results of the trial's: all whole
// periods but two are cut out. Where the operator ignores repeats, the last value
// decides the result, so a call has to read to the end.
func (t *trial) arrayValues() []float64 {
	cycle := t.cycle(t.Op == op.ExactSum)
	switch t.Op {
	case op.LogicalAnd:
		cycle = slices.Repeat([]float64{3}, period)
	case op.LogicalOr:
		clear(cycle)
	}
	values := slices.Repeat(cycle, 3)[:min(t.count, 2*period+1+(t.count-1)%period)]
	switch last := &values[len(values)-1]; t.Op {
	case op.Min, op.MinIgnoreNaN, op.And, op.LogicalAnd:
		*last = 0
	case op.Max, op.MaxIgnoreNaN, op.Or, op.LogicalOr:
		*last = 64
	}
	return values
}

// lengthen undoes the cut of arrayValues, for its elements or their prefixes.
func (t *trial) lengthen(short []byte) source {
	if len(short) == t.count*t.size {
		return repeat(short)
	}
	n := period * t.size
	first, later, last := short[:n], short[n:2*n], short[len(short)-t.size:]
	body := repeat(later)
	if !bytes.Equal(first, later) {
		body = repeat(first).then(n, body)
	}
	return body.then((t.count-1)*t.size, repeat(last))
}

// local returns this rank's part of an array. It does not ask the runtime, whose layouts are under test.
func (t *trial) local(array source, block int) source {
	switch block {
	case Contiguous:
		return array.from((t.rank*(t.count/t.ranks) + min(t.rank, t.count%t.ranks)) * t.size)
	case 0:
		return array
	}
	length := min(block, t.count) * t.size
	return array.pieces(length, t.rank*length, t.ranks*length)
}

// reduce returns what the reference makes of elements.
func (t *trial) reduce(elements []byte) []byte {
	want, err := reference.Reduce(t.Op.String(), t.Type.String(), elements)
	t.ok(err)
	return want
}

// reduceArray returns the result for the whole array that arrayValues stands for.
func (t *trial) reduceArray(values []float64) []byte {
	if t.Op != op.Mean && t.Op != op.MeanIgnoreNaN {
		return t.reduce(t.encode(values...))
	}
	sum := 0.0
	for _, v := range values {
		sum += v
	}
	mean := sum / float64(t.count)
	if t.Type != op.Float64 {
		mean = float64(float32(mean))
	}
	return t.encode(mean)
}

// leaves returns the data of a fold across ranks: leaf k, a rank's or a row's, starts at element
// k*shift. Where the order is promised, sums get values on which a wrong order shows.
func (t *trial) leaves() source {
	return repeat(t.encode(t.cycle(t.Level == collective.AnyLayout || t.Op == op.ExactSum)...))
}

// leaf returns leaf k of data.
func (t *trial) leaf(data source, k int) source { return data.from(k * shift * t.size) }

// foldLeaves returns the element-by-element fold of the first n leaves of data.
func (t *trial) foldLeaves(data source, n int) source {
	var want []byte
	for j := range min(t.count, period) {
		want = append(want, t.reduce(data.pieces(t.size, j*t.size, shift*t.size).take(n*t.size))...)
	}
	return repeat(want)
}
