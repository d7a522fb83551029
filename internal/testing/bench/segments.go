package bench

import (
	"math/bits"
	"math/rand/v2"
	"sort"

	"github.com/rankfold/rankfold/collective"
	"github.com/rankfold/rankfold/internal/memory/view"
)

// The sums of segments. Value i is level(i+1) - level(i), for small whole levels, so the sum of any
// range is the difference of two levels, in any type. Equal segments leave out what is over.

func segmentCollectives[T collective.Real]() []Collective {
	return []Collective{
		{name: "reduce-segments", takes: moving | Block | Length, bus: once, prepare: reduceSegments[T]},
		{name: "prefix-reduce-segments", takes: moving | Block | Length, bus: twice, prepare: prefixReduceSegments[T]},
	}
}

const levelCount, levelPeriod = 100, 1 << 14

var levels = func() (levels [levelPeriod]int8) {
	random := rand.New(rand.NewPCG(seed, 0))
	for i := range levels {
		levels[i] = int8(random.IntN(levelCount))
	}
	return levels
}()

// rises returns the elements that each stand for the sum of some range of values.
func (t *trial) rises(rangeOf func(i int) (lo, hi int)) source {
	var differences []float64
	for d := -levelCount; d < levelCount; d++ {
		differences = append(differences, float64(d))
	}
	encoded := t.encode(differences...)
	return func(dst []byte, at int) {
		for i := at / t.size; len(dst) > 0; i++ {
			lo, hi := rangeOf(i)
			rise := int(levels[hi%levelPeriod]) - int(levels[lo%levelPeriod])
			dst = dst[copy(dst, encoded[(rise+levelCount)*t.size:][:t.size]):]
		}
	}
}

// RaggedOffsets cuts n elements into segments of which a sixteenth are empty. The others have from 1 to
// 2^21 elements, and each doubling of the length holds about as many elements. bench/peers/segments.cu has the same.
func RaggedOffsets(n int) []int {
	offsets := []int{0}
	for last := 0; last < n; {
		z := uint64(len(offsets)) * 0x9e3779b97f4a7c15
		z = (z ^ z>>30) * 0xbf58476d1ce4e5b9
		z = (z ^ z>>27) * 0x94d049bb133111eb
		if power := 1 << min(bits.TrailingZeros64(z), 20); z>>24%16 != 0 {
			last = min(last+power+int(z>>32)%power, n)
		}
		offsets = append(offsets, last)
	}
	return offsets
}

// A cutting is the segments of a trial.
type cutting struct {
	collective.Segments
	count, rows int
	start       func(segment int) int
}

func (t *trial) cut() cutting {
	length := min(t.Length, t.count)
	c := cutting{Segments: collective.EqualSegments(length), count: t.count / length, rows: t.count - t.count%length}
	c.start = func(segment int) int { return segment * length }
	if t.Length == Ragged {
		offsets := RaggedOffsets(t.count)
		c = cutting{count: len(offsets) - 1, rows: t.count, start: func(segment int) int { return offsets[segment] }}
	}
	switch {
	case t.Length != Ragged && !t.Offsets:
		return c
	case c.rows < 1<<31:
		c.Segments = offsetsOf[int32](t, c)
	default:
		c.Segments = offsetsOf[int64](t, c)
	}
	return c
}

func offsetsOf[I int32 | int64](t *trial, c cutting) collective.Segments {
	offsets, _ := newArray[I](t, c.count+1, Contiguous)
	if t.err == nil {
		t.ok(offsets.Fill(func(segment int) I { return I(c.start(segment)) }))
	}
	return collective.SegmentsAt(offsets)
}

// arrayOf returns an array of n elements, with this rank's part and what that has of all.
func arrayOf[T collective.Real](t *trial, n int, all source) (*collective.Array[T], buffer, source) {
	a, local := newArray[T](t, n, t.Block)
	shorter := trial{rank: t.rank, ranks: t.ranks, count: n, size: view.SizeOf[T]()}
	return a, local, shorter.local(all, t.Block)
}

func segmentValues[T collective.Real](t *trial, c cutting) *collective.Array[T] {
	src, local, values := arrayOf[T](t, c.rows, t.rises(func(i int) (int, int) { return i, i + 1 }))
	t.input(local, values)
	return src
}

func reduceSegments[T collective.Real](t *trial) call {
	c := t.cut()
	src := segmentValues[T](t, c)
	dst, local, want := arrayOf[T](t, c.count, t.rises(func(j int) (int, int) { return c.start(j), c.start(j + 1) }))
	t.output(local, want)
	return func() error { return collective.ReduceSegments(t.ctx, dst, src, c.Segments, collective.Sum) }
}

func prefixReduceSegments[T collective.Real](t *trial) call {
	c := t.cut()
	src := segmentValues[T](t, c)
	var start, end int // of the segment last asked about
	dst, local, want := arrayOf[T](t, c.rows, t.rises(func(i int) (int, int) {
		if i < start || i >= end {
			segment := sort.Search(c.count-1, func(j int) bool { return c.start(j+1) > i })
			start, end = c.start(segment), c.start(segment+1)
		}
		return start, i + 1
	}))
	t.output(local, want)
	return func() error { return collective.PrefixReduceSegments(t.ctx, dst, src, c.Segments, collective.Sum) }
}
