package device

import (
	"math"

	"github.com/rankfold/rankfold/internal/arith/op"
	"github.com/rankfold/rankfold/internal/memory/layout"
	"github.com/rankfold/rankfold/internal/memory/view"
)

// Words are indices, offsets or keys: integers of 32 or 64 bits, signed or not.
type Words struct {
	Type op.Type
	Span
}

// Len returns their number.
func (w Words) Len() int { return w.Size() / w.Type.Size() }

// At returns word i of words on the host. One too large for an int is the largest that is.
func (w Words) At(i int) int {
	switch w.Type {
	case op.Int32:
		return int(view.As[int32](w.Bytes())[i])
	case op.Uint32:
		return int(view.As[uint32](w.Bytes())[i])
	case op.Int64:
		return view.As[int](w.Bytes())[i]
	}
	return int(min(view.As[uint64](w.Bytes())[i], math.MaxInt))
}

// Part returns the words [lo, hi).
func (w Words) Part(lo, hi int) Words {
	return Words{w.Type, w.Slice(lo*w.Type.Size(), hi*w.Type.Size())}
}

// An Indexer checks and makes indices, and moves rows by them. Its spans must be in the device's own
// memory. A row is any number of bytes, with any alignment.
type Indexer interface {
	// FirstOutside returns the position of the first word that is not from 0 to below limit, or -1.
	FirstOutside(w Words, limit int) (int, error)

	// FirstDescent returns the position of the first word that is less than the one before, or -1.
	FirstDescent(w Words) (int, error)

	// Count writes 0, 1, 2 and so on.
	Count(dst Words) error

	// Fill repeats a pattern of 1, 2, 4, 8 or 16 bytes, of which dst holds a whole number.
	Fill(dst Span, pattern []byte) error

	// Gather sets row k of dst to row index[k]-first of src. Those rows exist.
	Gather(dst, src Span, index Words, first, rowBytes int) error

	// Scatter sets row index[k]-first of dst to row k of src. Those rows exist, and differ.
	Scatter(dst, src Span, index Words, first, rowBytes int) error

	// Distinct finds the runs of equal words. It writes each run's word to keys, and to offsets where
	// each starts and then w.Len(). keys has w's type. Their rest may be overwritten, and
	// if they lack room the result is ErrSizes.
	Distinct(keys, offsets, w Words) (runs int, err error)

	// Locate writes as uint64s where the elements of some rows lie in l, row after row: each as its
	// rank times stride, plus how many elements of the view that rank holds before it. Row r is the
	// elements from r·width on.
	Locate(dst Span, rows Words, width int, l *layout.Layout, stride int) error
}
