package bench

import (
	"errors"
	"fmt"
	"math"
	"runtime"
	"slices"
	"sync"

	"github.com/rankfold/rankfold/collective"
	"github.com/rankfold/rankfold/collective/ongpu"
	"github.com/rankfold/rankfold/datagen"
	"github.com/rankfold/rankfold/internal/arith/op"
	"github.com/rankfold/rankfold/internal/memory/layout"
	"github.com/rankfold/rankfold/internal/memory/view"
)

// The calls on pairs of a 32-bit index and a row of values. The size is that of all ranks' values
// together. A count has the size that its ones would have as int64s.

func indexCollectives[T collective.Real]() []Collective {
	// Cutting whole periods out of a bin would change its mean.
	notMean := func(kind op.Kind) bool { return kind != op.Mean && kind != op.MeanIgnoreNaN }
	return []Collective{
		{name: "reduce-by-index", takes: moving | Op | Block | Bins | Width, bus: once, accepts: notMean, prepare: reduceByIndex[T]},
		{name: "count-by-index", takes: Sizes | Block | Bins, bus: once, prepare: countByIndex},
		{name: "reduce-by-key", takes: moving | Op | Bins | Width, bus: once, accepts: notMean, prepare: reduceByKey[T]},
	}
}

const indexSize = 4

// pairPeriod is the period of the pairs' values. It is a prime, and short, because the
// reference folds up to two periods for each place in one.
const pairPeriod = 509

// A deck is a trial's pairs. In order, each bin has a run of them, whose values follow a cycle. The
// ranks are dealt them shuffled, so their indices are those of datagen.Keys.
type deck struct {
	*trial
	pairs, width int
	multiplicity int               // the length of a run; the last may be shorter
	first, held  int               // this rank's pairs
	place        func(i int) int64 // where a pair was before the shuffle
}

func (t *trial) shuffled(width int) deck {
	d := deck{trial: t, pairs: max(t.count/width, 1), width: width}
	d.multiplicity = (d.pairs + t.Bins - 1) / t.Bins
	d.first = layout.EvenStart(d.pairs, t.ranks, t.rank)
	d.held = layout.EvenStart(d.pairs, t.ranks, t.rank+1) - d.first
	var err error
	d.place, err = datagen.Keys[int64](seed, d.pairs, 1)
	t.ok(err)
	return d
}

// inBin returns how many pairs name a bin.
func (d deck) inBin(bin int) int { return min(max(d.pairs-bin*d.multiplicity, 0), d.multiplicity) }

// indices returns this rank's.
func (d deck) indices() buffer {
	b := d.onDevice((d.held*indexSize + d.size - 1) / d.size)
	if d.device == nil {
		b.host = b.host[:min(d.held*indexSize, len(b.host))]
	} else {
		b.device = b.device.Slice(0, min(d.held*indexSize, b.device.Len()))
	}
	return d.input(b, computed(indexSize, func(dst []byte, i int) {
		*view.At[int32](dst) = int32(d.place(d.first+i) / int64(d.multiplicity))
	}))
}

// valuesAndResults returns this rank's values, and the results of all bins. ExactSum gets 30 binary
// orders and some zeros. Other sums get whole numbers, since the order within a bin is not known.
func (d deck) valuesAndResults() (values buffer, results source) {
	numbers := d.cycleOf(pairPeriod, d.Op == op.ExactSum)
	for i, v := range numbers {
		if d.Op == op.ExactSum && int(math.Abs(v)*0x1p23)%29 == 0 { // for v and -v alike
			numbers[i] = math.Copysign(0, v)
		}
	}
	cycle := slices.Repeat(d.encode(numbers...), 3)
	from := func(place, column int) []byte { return cycle[(place+column*shift)%pairPeriod*d.size:] }
	values = d.input(d.onDevice(d.held*d.width), computed(d.size, func(dst []byte, i int) {
		copy(dst, from(int(d.place(d.first+i/d.width)), i%d.width))
	}))

	// All bins have one of three lengths. Whole periods but one change no result.
	folds := map[int][]byte{}
	for _, n := range []int{0, d.pairs % d.multiplicity, d.multiplicity} {
		folds[n] = nil
		for place := range pairPeriod {
			folds[n] = append(folds[n], d.reduce(from(place, 0)[:min(n, pairPeriod+n%pairPeriod)*d.size])...)
		}
	}
	return values, computed(d.size, func(dst []byte, i int) {
		bin, column := i/d.width, i%d.width
		copy(dst, folds[d.inBin(bin)][(bin*d.multiplicity+column*shift)%pairPeriod*d.size:])
	})
}

// computed returns the source of elements that are worked out one by one, on all cores.
func computed(size int, element func(dst []byte, i int)) source {
	return func(dst []byte, at int) {
		var workers sync.WaitGroup
		n, cores := len(dst)/size, runtime.GOMAXPROCS(0)
		work := func(lo, hi int) {
			for i := lo; i < hi; i++ {
				element(dst[i*size:][:size], at/size+i)
			}
		}
		if n < period {
			work(0, n)
			return
		}
		for core := range cores {
			workers.Go(func() { work(n*core/cores, n*(core+1)/cores) })
		}
		workers.Wait()
	}
}

// binsArray returns an array of n elements, which should get want.
func binsArray[T collective.Real](t *trial, n int, want source) *collective.Array[T] {
	a, local := newArray[T](t, n, t.Block)
	t.output(local, t.localOf(n, want, t.Block))
	return a
}

// localOf is local for an array of n elements.
func (t *trial) localOf(n int, array source, block int) source {
	other := *t
	other.count = n
	return other.local(array, block)
}

func reduceByIndex[T collective.Real](t *trial) call {
	d := t.shuffled(t.Width)
	if t.err != nil {
		return nil
	}
	index := d.indices()
	values, results := d.valuesAndResults()
	dst, width := binsArray[T](t, t.Bins*t.Width, results), collective.Width(t.Width)
	if t.device != nil {
		index, values := bufferAs[int32](index.device), bufferAs[T](values.device)
		return func() error { return ongpu.ReduceByIndex(t.ctx, dst, index, values, t.operator, width) }
	}
	return func() error {
		return collective.ReduceByIndex(t.ctx, dst, view.As[int32](index.host), view.As[T](values.host), t.operator, width)
	}
}

func countByIndex(t *trial) call {
	d := t.shuffled(1)
	if t.err != nil {
		return nil
	}
	index := d.indices()
	dst := binsArray[int64](t, t.Bins, computed(t.size, func(dst []byte, bin int) { *view.At[int](dst) = d.inBin(bin) }))
	if t.device != nil {
		return func() error { return ongpu.CountByIndex(t.ctx, dst, bufferAs[int32](index.device)) }
	}
	return func() error { return collective.CountByIndex(t.ctx, dst, view.As[int32](index.host)) }
}

// reduceByKey also times the making of its arrays, and the freeing of the previous call's.
func reduceByKey[T collective.Real](t *trial) call {
	d := t.shuffled(t.Width)
	if t.err != nil {
		return nil
	}
	index, distinct := d.indices(), (d.pairs+d.multiplicity-1)/d.multiplicity
	values, want := d.valuesAndResults()
	first := layout.EvenStart(distinct, t.ranks, t.rank)
	t.outputs = []output{
		{size: indexSize, want: computed(indexSize, func(dst []byte, i int) { *view.At[int32](dst) = int32(first + i) })},
		{size: t.size, want: t.localOf(distinct*t.Width, want, Contiguous)},
	}

	var keys *collective.Array[int32]
	var results *collective.Array[T]
	free := func() error {
		if keys == nil {
			return nil
		}
		return errors.Join(keys.Free(t.ctx), results.Free(t.ctx))
	}
	t.frees = append(t.frees, free)
	return func() (err error) {
		if err := free(); err != nil {
			return err
		}
		if width := collective.Width(t.Width); t.device != nil {
			keys, results, err = ongpu.ReduceByKey(t.ctx, t.team, t.device, bufferAs[int32](index.device), bufferAs[T](values.device), t.operator, width)
		} else {
			keys, results, err = collective.ReduceByKey(t.ctx, t.team, view.As[int32](index.host), view.As[T](values.host), t.operator, width)
		}
		if err != nil {
			return err
		}
		if keys.Len() != distinct || results.Len() != distinct*t.Width {
			return fmt.Errorf("there are %d results for %d keys, and should be %d keys", results.Len(), keys.Len(), distinct)
		}
		t.outputs[0].buffer, t.outputs[1].buffer = partOf(t, keys), partOf(t, results)
		return t.err
	}
}
