package number

import (
	"fmt"
	"math"
	"math/bits"

	"github.com/rankfold/rankfold/internal/arith/op"
	"github.com/rankfold/rankfold/internal/memory/view"
)

// A ConvertError reports an element that the new type cannot hold.
type ConvertError struct {
	Index int // callers that convert a piece of an array add where it starts
	Value string
	To    op.Type
	Cause error // ErrRange, ErrFraction or ErrImaginary
}

func (e *ConvertError) Error() string {
	return fmt.Sprintf("element %d does not fit %v: %s is %v", e.Index, e.To, e.Value, e.Cause)
}

func (e *ConvertError) Unwrap() error { return e.Cause }

// batch is how many elements pass through a 64-bit type at a time, on the stack.
const batch = 512

// Convert stores every element of src in dst, which must have room and not overlap it.
// Floats round once, to nearest even. It stops with a *ConvertError at a value that an
// integer type cannot hold exactly, a finite one that would become infinite, or a
// complex one whose imaginary part would be lost.
func Convert(dst []byte, to op.Type, src []byte, from op.Type) error {
	if to == from {
		copy(dst[:len(src)], src)
		return nil
	}
	convert := convertReal
	if to.IsComplex() || from.IsComplex() {
		convert = convertParts
	}
	count := len(src) / from.Size()
	for lo := 0; lo < count; lo += batch {
		hi := min(lo+batch, count)
		if i, err := convert(dst[lo*to.Size():hi*to.Size()], to, src[lo*from.Size():hi*from.Size()], from); err != nil {
			return &ConvertError{Index: lo + i, Value: Format(from, src[(lo+i)*from.Size():]), To: to, Cause: err}
		}
	}
	return nil
}

// convertParts converts a batch to or from a complex type. Like every step below, it
// returns the index at fault with an error.
func convertParts(dst []byte, to op.Type, src []byte, from op.Type) (int, error) {
	count, fromPart, toPart := len(src)/from.Size(), Part(from), Part(to)
	var buffer [2 * batch]float64
	switch {
	case from.IsComplex() && to.IsComplex():
		i, err := storeFloats(dst, toPart, loadFloats(buffer[:2*count], src, fromPart))
		return i / 2, err
	case from.IsComplex():
		parts := loadFloats(buffer[:2*count], src, fromPart)
		reals := 0
		for ; reals < count && parts[2*reals+1] == 0; reals++ {
			parts[reals] = parts[2*reals]
		}
		if i, err := storeFloats(dst, to, parts[:reals]); err != nil || reals == count {
			return i, err
		}
		return reals, ErrImaginary
	}
	reals := view.Bytes(buffer[:])
	i, err := convertReal(reals, toPart, src, from)
	clear(dst)
	for k := range count {
		putBits(dst[k*to.Size():], toPart, bitsAt(reals[k*toPart.Size():], toPart))
	}
	return i, err
}

// convertReal converts a batch by way of the 64-bit type that holds every value of from.
func convertReal(dst []byte, to op.Type, src []byte, from op.Type) (int, error) {
	var buffer [batch]uint64
	wide := view.Bytes(buffer[:len(src)/from.Size()])
	switch {
	case from.IsInteger() && from.Size() < 8 && (to == op.Int64 || to == op.Uint64 && !from.IsSigned()):
		loadIntegers(view.As[int64](dst), src, from) // widening cannot fail
		return 0, nil
	case from.IsFloat():
		return storeFloats(dst, to, loadFloats(view.As[float64](wide), src, from))
	case from == op.Uint64:
		return storeIntegers(dst, to, view.As[uint64](src))
	}
	return storeIntegers(dst, to, loadIntegers(view.As[int64](wide), src, from))
}

type integer interface {
	int8 | int16 | int32 | int64 | uint8 | uint16 | uint32 | uint64
}

func cast[To, From integer | float32 | float64](dst []To, src []From) []To {
	dst = dst[:len(src)]
	for i, v := range src {
		dst[i] = To(v)
	}
	return dst
}

func loadIntegers(dst []int64, src []byte, from op.Type) []int64 {
	switch from {
	case op.Int8:
		return cast(dst, view.As[int8](src))
	case op.Int16:
		return cast(dst, view.As[int16](src))
	case op.Int32:
		return cast(dst, view.As[int32](src))
	case op.Uint8:
		return cast(dst, src)
	case op.Uint16:
		return cast(dst, view.As[uint16](src))
	case op.Uint32:
		return cast(dst, view.As[uint32](src))
	}
	return view.As[int64](src)
}

func loadFloats(dst []float64, src []byte, from op.Type) []float64 {
	switch from {
	case op.Float64:
		return cast(dst, view.As[float64](src))
	case op.Float32:
		return cast(dst, view.As[float32](src))
	}
	for i, v := range view.As[uint16](src) {
		dst[i] = floatValue(from, uint64(v))
	}
	return dst
}

func storeIntegers[T int64 | uint64](dst []byte, to op.Type, values []T) (int, error) {
	if to == op.Float64 {
		cast(view.As[float64](dst), values)
		return 0, nil
	}
	if to.IsFloat() {
		var floats [batch]float64
		for i, v := range values {
			floats[i] = roundToOdd(v)
		}
		return storeFloats(dst, to, floats[:len(values)])
	}
	switch to.Size() {
	case 1:
		cast(dst, values)
	case 2:
		cast(view.As[uint16](dst), values)
	case 4:
		cast(view.As[uint32](dst), values)
	default:
		cast(view.As[uint64](dst), values)
	}
	lowest, highest := limits(to)
	for i, v := range values {
		if v < 0 && int64(v) < lowest || v > 0 && uint64(v) > highest {
			return i, ErrRange
		}
	}
	return 0, nil
}

// roundToOdd keeps 53 bits of v and sets the last if any were lost, so that rounding
// the result to a narrower float is the same as rounding v.
func roundToOdd[T int64 | uint64](v T) float64 {
	size, sign := uint64(v), 1.0
	if v < 0 {
		size, sign = -size, -1
	}
	if lost := uint64(1)<<max(bits.Len64(size)-53, 0) - 1; size&lost != 0 {
		size = size&^lost | (lost + 1)
	}
	return sign * float64(size)
}

func storeFloats(dst []byte, to op.Type, values []float64) (int, error) {
	switch {
	case to == op.Float64:
		copy(dst, view.Bytes(values))
	case to == op.Float32:
		for i, v := range cast(view.As[float32](dst), values) {
			if math.IsInf(float64(v), 0) && !math.IsInf(values[i], 0) {
				return i, ErrRange
			}
		}
	case to.IsFloat():
		halves := view.As[uint16](dst)
		for i, v := range values {
			halves[i] = uint16(floatBits(to, v))
			if math.IsInf(floatValue(to, uint64(halves[i])), 0) && !math.IsInf(v, 0) {
				return i, ErrRange
			}
		}
	default:
		lowest, highest := limits(to)
		beyond := 2 * float64(highest/2+1) // highest itself may not be a float
		for i, v := range values {
			switch {
			case v != math.Trunc(v):
				return i, ErrFraction
			case v < float64(lowest) || v >= beyond:
				return i, ErrRange
			case v < 0:
				putBits(dst[i*to.Size():], to, uint64(int64(v)))
			default:
				putBits(dst[i*to.Size():], to, uint64(v))
			}
		}
	}
	return 0, nil
}
