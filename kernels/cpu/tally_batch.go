package cpu

import (
	"github.com/rankfold/rankfold/internal/arith/op"
	"github.com/rankfold/rankfold/internal/device"
	"github.com/rankfold/rankfold/internal/memory/view"
)

// Taking a float apart costs three times what adding it to its limbs does. So assembly splits a batch of
// values in vectors, and then adds the parts one by one. It knows only one run of consecutive places.
// A batch with a value from outside that run, or with an infinity or a NaN, is left to plain Go.

const batchLen = 512

// A floatBatch is the first operand of a splitBatch loop, whose others are values and their cells.
//
//nolint:unused // only assembly touches the arrays
type floatBatch struct {
	lows, highs [batchLen]int64 // what each value adds to its limb, and a float64 to the next
	offsets     [batchLen]offsets

	// The loop reads these.
	bias      int // makes positions count from the start of the run
	cellBytes int
	first     offsets // in a cell, of the run and of the flags

	// The loop writes the largest that it has met, as unsigned numbers.
	lastPosition, lastCell uint64
}

// offsets are the bytes in a table before a value's limb, and before the byte in which to set
// op.SawOtherThanMinusZero. For -0 that is the next byte, where the same bit is device.SawMinusZero.
type offsets struct{ limb, flags uint32 }

// A floatShape is what a scale needs to know of an accumulator.
type floatShape struct {
	op.Type
	fractionBits, limbsOfValue int
}

// batchLoops is the assembly for one type of accumulator, if there is any.
type batchLoops struct {
	floatShape
	split, add loop
}

func batchLoopsFor(accumulator op.Type) batchLoops {
	l := batchLoops{
		floatShape: floatShape{op.Float32, 23, 1},
		split:      active.routines[routine{splitBatch, op.ExactSum, accumulator, op.Plain}],
		add:        active.routines[routine{addBatch, op.ExactSum, accumulator, op.Plain}],
	}
	if accumulator == op.Float64 {
		l.floatShape = floatShape{op.Float64, 52, 2}
	}
	return l
}

// tallyBatch adds batchLen accumulators to a table, or reports false and leaves it as it is.
func (w *worker) tallyBatch(l *batchLoops, s *device.Scale, table []byte, cells []uint32, x []byte) bool {
	lo, hi := l.runOfFirst(s, x)
	if hi-lo <= l.limbsOfValue {
		return false
	}
	memory := w.batch.sized(view.SizeOf[floatBatch]())
	b := view.At[floatBatch](memory)
	b.bias, b.cellBytes = s.Phase-int(s.PlaceOf[lo])*limbBits, 8*s.Limbs
	b.first = offsets{uint32(8 * lo), uint32(b.cellBytes - 8)}
	l.split(memory, x, view.Bytes(cells))
	positions := (hi - lo - l.limbsOfValue) * limbBits // no run holds infinity, since the largest number ends its place
	if b.lastPosition >= uint64(positions) || int(b.lastCell)*b.cellBytes >= len(table) {
		return false
	}
	l.add(table, memory, nil)
	return true
}

// runOfFirst returns the limbs [lo, hi) of the run that holds the first value of x that is not zero.
func (f *floatShape) runOfFirst(s *device.Scale, x []byte) (lo, hi int) {
	for at := 0; at < len(x); at += f.Size() {
		var raw uint64
		copy(view.Of(&raw), x[at:][:f.Size()])
		if magnitude := raw &^ (1 << (8*f.Size() - 1)); magnitude != 0 {
			lo = int(s.LimbAt[(max(int(magnitude>>f.fractionBits), 1)-1+s.Phase)/limbBits])
			break
		}
	}
	follows := func(limb int) bool { return limb > 0 && limb < s.Limbs && s.PlaceOf[limb] == s.PlaceOf[limb-1]+1 }
	for follows(lo) {
		lo--
	}
	for hi = lo + 1; follows(hi); {
		hi++
	}
	return lo, hi
}
