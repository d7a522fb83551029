package engine

import (
	"github.com/rankfold/rankfold/internal/arith/op"
	"github.com/rankfold/rankfold/internal/device"
	"github.com/rankfold/rankfold/internal/tuning"
)

// A tallyShape describes a reduction by index. It is the same on all ranks.
type tallyShape struct {
	op         *op.Op
	accumulate bool
	cells      int // the elements of dst
	values     int // of all ranks
	mostValues int // of one rank
	leastOwned int // the bytes of pairs and of dst, on the rank that has fewest
}

// suits reports whether to tally in tables whose cells have so many bytes. A table must be in proportion
// to what every rank holds, for its memory, and to the values, for its time.
func (s tallyShape) suits(cellSize int) bool {
	switch {
	case !device.CanTally(s.op) || s.accumulate && !keepsUnnamed(s.op):
		return false
	case s.cells == 0 || s.cells > device.MaxTableSize/cellSize || s.values > device.MaxTallied:
		return false
	}
	size := s.cells * cellSize
	return size <= tuning.TallyScratch+tuning.TallyScratchFactor*s.leastOwned &&
		size <= tuning.TallyLeast+tuning.TallyBytesPerValue*s.mostValues
}

// keepsUnnamed reports whether accumulating a blank cell keeps every bit of an element. Only the cells of
// ExactSum know that they are blank. Others would make a NaN canonical, or turn true into 1.
func keepsUnnamed(o *op.Op) bool {
	return o.Kind == op.ExactSum || o.Type.IsInteger() && o.Kind != op.LogicalAnd && o.Kind != op.LogicalOr
}
