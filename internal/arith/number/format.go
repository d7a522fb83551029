package number

import (
	"fmt"
	"math"
	"slices"
	"strconv"

	"github.com/rankfold/rankfold/internal/arith/op"
)

// Format returns the text with the fewest digits that Parse turns back into the element
// at the start of b. Magnitudes from 1e-5 up to 1e16 have no exponent. Every NaN is "NaN",
// and a complex number looks like (1+2i).
func Format(t op.Type, b []byte) string { return string(Append(nil, t, b)) }

// Append appends what Format returns to text.
func Append(text []byte, t op.Type, b []byte) []byte {
	switch {
	case t.IsComplex():
		part := Part(t)
		text = Append(append(text, '('), part, b)
		sign := len(text)
		text = Append(text, part, b[part.Size():])
		if text[sign] != '-' {
			text = slices.Insert(text, sign, '+')
		}
		return append(text, "i)"...)
	case t.IsSigned():
		unused := 64 - 8*t.Size()
		return strconv.AppendInt(text, int64(bitsAt(b, t))<<unused>>unused, 10)
	case t.IsInteger():
		return strconv.AppendUint(text, bitsAt(b, t), 10)
	}
	f, precision, style := floatValue(t, bitsAt(b, t)), 64, byte('f')
	switch {
	case math.IsInf(f, 1):
		return append(text, "Inf"...)
	case t == op.Float32:
		precision = 32
	case t.Size() == 2:
		f = shortestHalf(t, f)
	}
	if size := math.Abs(f); size != 0 && (size < 1e-5 || size >= 1e16) {
		style = 'e'
	}
	return strconv.AppendFloat(text, f, style, -1, precision)
}

// shortestHalf returns the number with the fewest decimal digits that rounds to the half f.
func shortestHalf(t op.Type, f float64) float64 {
	if f == 0 || f != f || math.IsInf(f, 0) {
		return f
	}
	// A power of two has twice the room above it as below, so the nearest decimal may
	// miss where one a little higher fits. The second centre is the middle of that room.
	bits := floatBits(t, f)
	middle := (floatValue(t, bits-1) + 2*f + floatValue(t, bits+1)) / 4
	for decimals := 0; ; decimals++ {
		for _, centre := range [...]float64{f, middle} {
			short, _ := strconv.ParseFloat(strconv.FormatFloat(centre, 'e', decimals, 64), 64)
			if floatBits(t, short) == bits {
				return short
			}
		}
	}
}

// Hex returns the bits of the element at the start of b in lower-case hexadecimal, at
// full width. A complex number gives its real part, then its imaginary part.
func Hex(t op.Type, b []byte) string {
	if part := Part(t); part != t {
		return Hex(part, b) + Hex(part, b[part.Size():])
	}
	return fmt.Sprintf("%0*x", 2*t.Size(), bitsAt(b, t))
}
