package op

import (
	"fmt"
	"slices"
	"strings"
)

// A Type is an element type. The values travel in signatures and never change.
type Type uint8

// The element types. Go's int and uint are Int64 and Uint64.
const (
	Opaque Type = iota // any other type without pointers: moved, or folded by a user's function
	Int8
	Int16
	Int32
	Int64
	Uint8
	Uint16
	Uint32
	Uint64
	Float16
	BFloat16
	Float32
	Float64
	Complex64
	Complex128
	TypeCount
)

var typeNames = [TypeCount]string{
	"opaque", "int8", "int16", "int32", "int64", "uint8", "uint16", "uint32", "uint64",
	"float16", "bfloat16", "float32", "float64", "complex64", "complex128",
}

var typeSizes = [TypeCount]int{0, 1, 2, 4, 8, 1, 2, 4, 8, 2, 2, 4, 8, 8, 16}

// ParseType returns the numeric type that String spells as name.
func ParseType(name string) (Type, error) {
	i, err := parse("type", name, typeNames[1:])
	return Type(i + 1), err
}

func (t Type) String() string {
	if t >= TypeCount {
		return fmt.Sprintf("type %d", uint8(t))
	}
	return typeNames[t]
}

// Size returns the bytes in one element, or 0 for Opaque.
func (t Type) Size() int { return typeSizes[t] }

// IsInteger reports whether t is a signed or unsigned integer.
func (t Type) IsInteger() bool { return Int8 <= t && t <= Uint64 }

// IsSigned reports whether t is a signed integer.
func (t Type) IsSigned() bool { return Int8 <= t && t <= Int64 }

// IsFloat reports whether t is a real floating-point type, halves included.
func (t Type) IsFloat() bool { return Float16 <= t && t <= Float64 }

// IsComplex reports whether t is a complex type.
func (t Type) IsComplex() bool { return t == Complex64 || t == Complex128 }

// Accumulator returns the type in which values of t are combined.
func (t Type) Accumulator() Type {
	if t == Float16 || t == BFloat16 {
		return Float32
	}
	return t
}

func parse(what, name string, names []string) (int, error) {
	i := slices.Index(names, strings.ToLower(name))
	if i < 0 {
		return i, fmt.Errorf("unknown %s %q; choose from %s", what, name, strings.Join(names, ", "))
	}
	return i, nil
}
