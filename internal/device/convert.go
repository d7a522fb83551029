package device

import "github.com/rankfold/rankfold/internal/arith/op"

// A Converter changes the format of real floats. Its spans must be in the device's own memory.
type Converter interface {
	// Convert writes to dst the value nearest to each element of src, with NaN made canonical.
	// The spans are the same bytes, or do not overlap.
	Convert(dst, src Span, c Conversion) error
}

// A Conversion says what a Convert reads and writes.
type Conversion struct {
	To, From op.Type
	// Count, unless it is 0, makes src sums of so many values, and dst their Mean. From is then
	// the accumulator of To.
	Count int
}

// Check returns ErrSizes unless the spans hold one number of whole elements, of types that c may have.
func (c Conversion) Check(dst, src Span) error {
	if !c.To.IsFloat() || !c.From.IsFloat() || c.Count < 0 || c.Count > 0 && c.From != c.To.Accumulator() {
		return ErrSizes
	}
	if src.size%c.From.Size() != 0 || dst.size != src.size/c.From.Size()*c.To.Size() {
		return ErrSizes
	}
	return nil
}
