// Package number turns elements into text and back, and from one type into another.
// An element is its little-endian bytes, and its type is any op.Type but Opaque.
package number

import (
	"encoding/binary"
	"math"

	"github.com/rankfold/rankfold/internal/arith/half"
	"github.com/rankfold/rankfold/internal/arith/op"
)

// Part returns the type of each part of a complex type, and any other type itself.
func Part(t op.Type) op.Type {
	switch t {
	case op.Complex64:
		return op.Float32
	case op.Complex128:
		return op.Float64
	}
	return t
}

// bitsAt returns the real element at the start of b, extended with zeros.
func bitsAt(b []byte, t op.Type) uint64 {
	var wide [8]byte
	copy(wide[:], b[:t.Size()])
	return binary.LittleEndian.Uint64(wide[:])
}

// putBits stores the low bits as a real element at the start of b.
func putBits(b []byte, t op.Type, bits uint64) {
	var wide [8]byte
	binary.LittleEndian.PutUint64(wide[:], bits)
	copy(b[:t.Size()], wide[:])
}

// floatValue returns the value that bits have in the float type t.
func floatValue(t op.Type, bits uint64) float64 {
	switch t {
	case op.Float16:
		return float64(half.Widen16(uint16(bits)))
	case op.BFloat16:
		return float64(half.WidenB16(uint16(bits)))
	case op.Float32:
		return float64(math.Float32frombits(uint32(bits)))
	}
	return math.Float64frombits(bits)
}

// floatBits rounds f, once, to the float type t.
func floatBits(t op.Type, f float64) uint64 {
	switch t {
	case op.Float16:
		return uint64(half.Narrow16(half.RoundToOdd(f)))
	case op.BFloat16:
		return uint64(half.NarrowB16(half.RoundToOdd(f)))
	case op.Float32:
		return uint64(math.Float32bits(float32(f)))
	}
	return math.Float64bits(f)
}

// limits returns the smallest and largest values of an integer type.
func limits(t op.Type) (lowest int64, highest uint64) {
	unused := 64 - 8*t.Size()
	if t.IsSigned() {
		return math.MinInt64 >> unused, math.MaxInt64 >> unused
	}
	return 0, math.MaxUint64 >> unused
}
