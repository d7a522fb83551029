package device

import "github.com/rankfold/rankfold/internal/arith/op"

// A Tallier folds values into the cells of a table, in any order, under an exact operator. Its spans
// must be in the device's own memory.
type Tallier interface {
	// Survey marks in seen the exponents of some floats.
	Survey(t op.Type, seen *Exponents, values Span) error

	// Tally folds row k of values into row index[k] of table. With no values, it adds ones. If an
	// index names no row it reports false, and what the table holds is of no use.
	Tally(t *Tally, table Span, index Words, values Span) (inRange bool, err error)

	// Round writes to dst the ExactSums of some tables, which lie end to end and each have a cell
	// for each of its elements. With accumulate set an element counts as one more value, and
	// keeps every bit if it has no others.
	Round(t *Tally, dst, tables Span, accumulate bool) error
}

// A Tally describes a table. It has the same bytes on every device, so tables can travel.
//
// Under most operators a cell is an element. Under ExactSum it is the int64 limbs of a Scale.
type Tally struct {
	Op    *op.Op
	Width int // the cells in a row
	Scale Scale
}

// Limits of tables.
const (
	// MaxTableSize keeps the numbers of cells within 31 bits. A table must start at a multiple of 4
	// bytes, and the bytes up to the next such multiple after it may be rewritten as they are.
	MaxTableSize = 1 << 31
	// MaxTallied is the most values in all tables that are rounded together.
	MaxTallied = 1 << 38
)

// CanTally reports whether an operator has tables. It must be exact, and but for ExactSum its results
// must serve as its partials.
func CanTally(o *op.Op) bool {
	return o.Kind == op.ExactSum || o.Kind.IsExact(o.Type) && o.PartialSize == o.ElemSize
}

// CellSize returns the bytes in a cell.
func (t *Tally) CellSize() int {
	if t.Op.Kind == op.ExactSum {
		return 8 * t.Scale.Limbs
	}
	return t.Op.ElemSize
}

// Blank returns the bytes that a table with no values repeats.
func (t *Tally) Blank() []byte {
	if t.Op.Kind == op.ExactSum {
		return make([]byte, 8)
	}
	blank := make([]byte, t.Op.ElemSize)
	t.Op.Empty(blank)
	return blank
}

// CheckTally returns ErrSizes unless the spans of a call of Tally fit each other.
func (t *Tally) CheckTally(table Span, index Words, values Span) error {
	isCount := values.Size() == 0 && t.Op.Kind == op.Sum && t.Width == 1
	if !CanTally(t.Op) || t.Width < 1 || table.Size() > MaxTableSize || table.Size()%(t.Width*t.CellSize()) != 0 ||
		!isCount && values.Size() != index.Len()*t.Width*t.Op.ElemSize {
		return ErrSizes
	}
	return nil
}

// CheckRound returns ErrSizes unless the spans of a call of Round fit each other.
func (t *Tally) CheckRound(dst, tables Span) error {
	size := dst.Size() / t.Op.ElemSize * t.CellSize()
	if t.Op.Kind != op.ExactSum || dst.Size()%t.Op.ElemSize != 0 || size > MaxTableSize || size > 0 && tables.Size()%size != 0 {
		return ErrSizes
	}
	return nil
}
