package device

import "github.com/rankfold/rankfold/internal/arith/op"

// Segments cut all the rows of a span into runs, of which at most 2^31 are empty.
type Segments struct {
	Length int // of each segment; or if that is 0:
	// Offsets say where each segment starts, and then where the last one ends. They do not decrease,
	// and the first of them is First.
	Offsets Words
	First   int
}

// Count returns the number of segments, which hold that many rows in all.
func (s *Segments) Count(rows int) int {
	if s.Length > 0 {
		return rows / s.Length
	}
	return s.Offsets.Len() - 1
}

// A SegmentFold says what is folded. With Seeds or Partials, no segment is empty.
type SegmentFold struct {
	Segments
	Width int   // the elements in a row, whose columns are folded apart
	Order Words // if there are any, row k is row Order[k] of the span

	Seeds    Span // if there are any, an element for each result, to be merged onto its left. They may be dst
	Partials bool // the totals are not to be finished. The operator's order is Tree
}

// Rows returns how many rows of src are folded, or false if the sizes do not fit.
func (f *SegmentFold) Rows(o *op.Op, dst, src Span) (rows int, fit bool) {
	if f.Width < 1 || src.Size()%(f.Width*o.ElemSize) != 0 {
		return 0, false
	}
	rows = src.Size() / (f.Width * o.ElemSize)
	if f.Order.Size() > 0 {
		rows = f.Order.Len()
	}
	results, size := f.Count(rows)*f.Width, o.ResultSize
	if f.Partials {
		size = o.PartialSize
	}
	return rows, f.Fit(rows) && dst.Size() == results*size && (f.Seeds.Size() == 0 || f.Seeds.Size() == results*o.ElemSize)
}

// Fit reports whether there can be such segments of that many rows.
func (s *Segments) Fit(rows int) bool {
	if s.Length > 0 {
		return rows%s.Length == 0
	}
	return s.Offsets.Size() > 0 && (rows == 0 || s.Offsets.Len() > 1)
}

// A Segmenter folds and scans many runs at once, each by a tree that starts at its own first row. It takes
// the built-in operators, and its spans must be in the device's own memory.
type Segmenter interface {
	// FoldSegments writes a row of results for each segment.
	FoldSegments(o *op.Op, dst, src Span, f *SegmentFold) error

	// ScanSegments is Scan for each segment, with nothing before it. dst may be src.
	ScanSegments(o *op.Op, dst, src Span, s *Segments, exclusive bool) error
}
