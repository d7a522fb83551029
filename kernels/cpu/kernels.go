package cpu

import (
	"math/bits"

	"github.com/rankfold/rankfold/internal/arith/op"
	"github.com/rankfold/rankfold/internal/tuning"
)

// A loop reads x, and y if it needs a second operand, and writes dst. The length of x
// says how much there is to do. Unless noted, dst may be an operand of the same size.
type loop func(dst, x, y []byte)

// A countedLoop is a loop whose second operand is a number.
type countedLoop func(dst, x []byte, count int)

// A folder writes the total of the elements x, whose first is leaf number at. y is the
// other factor of a dot product, and otherwise the same as x.
type folder func(w *worker, total, x, y []byte, at int)

// kernels is one operator on one type.
type kernels struct {
	op.Op
	algebra
	lift   loop        // nil if elements are partials as they stand
	finish countedLoop // turns partials of count leaves each into results
	empty  []byte      // one result

	fold     folder // takes a block, or under a flat rule any run, of up to foldLen elements
	foldLen  int
	tileLen  int // elements that a scan takes at a time
	stripLen int // elements that an elementwise fold takes at a time

	// direct says that merging and adding a carry give finished results.
	direct bool
	// widening is log2 of how much larger an accumulator is than an element.
	widening uint
	vector   vectorLoops
	exact    exactLoops // nil but for ExactSum
	short    shortLoops // nil but in the order op.Short

	fromMemory *kernels // the same for a Fold of a buffer too large for the caches, if that differs
}

// algebra holds the loops over one kind of partial.
type algebra struct {
	merge      loop // dst[i] = x[i]·y[i]
	treeTotal  loop // dst[0] = the fold of the block x
	treePrefix loop // dst[i] = the fold of x[:i+1]
	addCarry   loop // dst[i] = y[0]·(y[1]·(… x[i]))
	runTotal   loop // dst[0] = ((y[0]·x[0])·x[1])·…, where y may be empty
	runPrefix  loop // dst[i] = the runTotal of x[:i+1]
	tally      tallyLoop

	// These take segments of any lengths, end to end. The total of an empty one is zero bits.
	segmentTotals   func(dst, x []byte, b bounds)
	segmentPrefixes func(x []byte, b bounds) // in place
}

// complete fills in the fields of k that follow from the others, and returns it as an operator.
func (k *kernels) complete() *op.Op {
	k.Arithmetic, k.Merger = k, k
	k.tileLen = lenFor(tuning.TileBytes, k.PartialSize)
	k.stripLen = lenFor(tuning.StripBytes, k.PartialSize)
	if k.fold == nil {
		k.fold, k.foldLen = k.defaultFold()
	}
	if k.Order == op.Tree && k.vector.quarters != nil {
		k.fromMemory = k.readingQuarters()
	}
	return &k.Op
}

// readsQuarters says whether this processor sums faster from memory in four streams, as Zen 4 does.
// Sapphire Rapids takes 1.28 times as long.
var readsQuarters bool

// readingQuarters returns k with the first round that suits such a processor.
func (k *kernels) readingQuarters() *kernels {
	far, v := *k, &k.vector
	far.fold, far.foldLen = far.foldTree, lenFor(tuning.FarTreeBytes, k.PartialSize)
	far.vector.firstRound = func(dst, x, y []byte) {
		if len(x) < 4*v.roundBytes {
			v.firstRound(dst, x, y)
		} else {
			v.quarters(dst, x, y)
		}
	}
	return &far
}

// defaultFold returns the fold of an operator that has none of its own, and the most elements that it takes.
func (k *kernels) defaultFold() (fold folder, limit int) {
	switch {
	case k.Order == op.Tree:
		return k.foldTree, lenFor(tuning.TreeBytes, k.PartialSize)
	case k.vector.lanes == nil && k.vector.liftedLanes != nil:
		return k.foldLanes, lenFor(tuning.PieceBytes, k.PartialSize)
	default:
		return k.foldLanes, lenFor(tuning.FlatBytes, k.PartialSize)
	}
}

// lenFor returns the largest power of two of items that fit in limit bytes, or 1.
func lenFor(limit, itemSize int) int {
	return 1 << (bits.Len(uint(limit/max(itemSize, 1))|1) - 1)
}

func (k *kernels) Lift(partials, elems []byte) {
	if k.lift == nil {
		copy(partials, elems)
		return
	}
	k.liftInto(partials, elems, elems)
}

// wholeLines returns how much of so many bytes to give to one call of assembly, which
// the scheduler cannot interrupt.
func wholeLines(size int) int { return min(size&^(lineBytes-1), tuning.FlatBytes) }

func (k *kernels) liftInto(partials, x, y []byte) {
	for len(x)<<k.widening >= lineBytes && k.vector.lift != nil {
		size := wholeLines(len(x) << k.widening)
		n := size >> k.widening
		k.vector.lift(partials[:size], x[:n], y[:n])
		if n == len(x) {
			return
		}
		partials, x, y = partials[size:], x[n:], y[n:]
	}
	k.lift(partials, x, y)
}

// lifted returns the partials of x: x itself if it can, and otherwise a part of b.
func (k *kernels) lifted(b *buffer, x, y []byte) []byte {
	if k.lift == nil {
		return x
	}
	partials := b.sized(len(x) / k.ElemSize * k.PartialSize)
	k.liftInto(partials, x, y)
	return partials
}

func (k *kernels) Merge(dst, left, right []byte) {
	if len(left) < lineBytes || k.vector.merge == nil {
		k.merge(dst, left, right)
		return
	}
	for len(left) >= lineBytes {
		n := wholeLines(len(left))
		k.vector.merge(dst[:n], left[:n], right[:n])
		dst, left, right = dst[n:], left[n:], right[n:]
	}
	if len(left) > 0 {
		k.merge(dst, left, right)
	}
}

func (k *kernels) Finish(results, partials []byte, count int) {
	if len(partials) < lineBytes || k.vector.finish == nil {
		k.finish(results, partials, count)
		return
	}
	for len(partials) >= lineBytes {
		n := wholeLines(len(partials))
		size := n >> k.widening
		k.vector.finish(results[:size], partials[:n], count)
		results, partials = results[size:], partials[n:]
	}
	if len(partials) > 0 {
		k.finish(results, partials, count)
	}
}

func (k *kernels) Empty(results []byte) {
	if k.empty == nil {
		clear(results)
		return
	}
	for done := copy(results, k.empty); done < len(results); {
		done += copy(results[done:], results[:done])
	}
}
