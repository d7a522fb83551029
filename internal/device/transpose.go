package device

// A Transposer swaps the rows and columns of matrices. Its spans must be in the device's own memory.
type Transposer interface {
	// Transpose copies cell c of each row r of src to cell r of row c of dst. The spans reach at
	// least to the end of their last rows, and do not overlap.
	Transpose(dst, src Span, t Transposition) error
}

// A Transposition is the shape of a Transpose. A cell is any number of bytes, with any alignment.
type Transposition struct {
	Rows, Columns, CellBytes int // of src
	DstStride, SrcStride     int // the bytes from the start of a row to that of the next
}

// Size returns the bytes that are copied.
func (t Transposition) Size() int { return t.Rows * t.Columns * t.CellBytes }

// Check returns ErrSizes unless both spans hold their rows.
func (t Transposition) Check(dst, src Span) error {
	switch {
	case min(t.Rows, t.Columns, t.CellBytes) < 0:
		return ErrSizes
	case min(t.Rows, t.Columns, t.CellBytes) == 0:
		return nil
	case max(t.Rows, t.Columns) > src.size/t.CellBytes: // so that the products below cannot overflow
		return ErrSizes
	case !dst.holds(t.DstStride, t.Rows*t.CellBytes, t.Columns) || !src.holds(t.SrcStride, t.Columns*t.CellBytes, t.Rows):
		return ErrSizes
	}
	return nil
}
