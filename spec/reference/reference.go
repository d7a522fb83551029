// Package reference is rankfold's arithmetic written to be read: slow, plain, and
// sharing no code with the runtime that is tested against it.
//
// Operators and types are named as on the command line, such as "max-ignore-nan" and
// "bfloat16". Values are little-endian bit patterns, end to end; a complex value has
// its real part first. An undefined combination or a ragged length is an error.
package reference

import (
	"bytes"
	"fmt"
	"math"
	"strings"
)

// Reduce returns the reduction of x.
func Reduce(op, typ string, x []byte) ([]byte, error) {
	t, err := lookUp(op, typ, x)
	if err != nil {
		return nil, err
	}
	return t.reduce(op, x), nil
}

// ReduceOnto returns the element old, joined with the reduction of x before that is narrowed. The exact sum
// takes old as one more value. The means have no such form, and x must not be empty.
func ReduceOnto(op, typ string, old, x []byte) ([]byte, error) {
	t, err := lookUp(op, typ, x)
	if err != nil {
		return nil, err
	}
	if strings.HasPrefix(op, "mean") || len(x) == 0 {
		return nil, fmt.Errorf("reference: %s of %d bytes cannot be accumulated", op, len(x))
	}
	return t.reduceOnto(op, old, x), nil
}

// Prefix returns the inclusive prefixes of x.
func Prefix(op, typ string, x []byte) ([]byte, error) {
	t, err := lookUp(op, typ, x)
	if err != nil {
		return nil, err
	}
	return t.prefix(op, x)
}

// Locate returns the lowest index that holds the minimum or maximum of x, or -1 if x
// is empty or every value is ignored.
func Locate(op, typ string, x []byte) (int, error) {
	t, err := lookUp(op, typ, x)
	if err != nil {
		return 0, err
	}
	if !strings.HasPrefix(op, "min") && !strings.HasPrefix(op, "max") {
		return 0, fmt.Errorf("reference: %s has no location", op)
	}
	return t.locate(op, x), nil
}

// Dot returns the dot product of x and y, which have one real type and one length.
func Dot(typ string, x, y []byte) ([]byte, error) {
	t, err := lookUp("sum", typ, x)
	if err != nil {
		return nil, err
	}
	if strings.HasPrefix(typ, "complex") {
		return nil, fmt.Errorf("reference: %s has no dot product", typ)
	}
	if len(x) != len(y) {
		return nil, fmt.Errorf("reference: dot product of %d and %d bytes", len(x), len(y))
	}
	return t.dot(x, y), nil
}

// An elementType is a numbers[A] for some accumulator A.
type elementType interface {
	check(op string, x []byte) error
	reduce(op string, x []byte) []byte
	reduceOnto(op string, old, x []byte) []byte
	prefix(op string, x []byte) ([]byte, error)
	locate(op string, x []byte) int
	dot(x, y []byte) []byte
	reals(x []byte) []float64
}

var types = map[string]elementType{
	"int8":       integers[int64](1, math.MinInt8, math.MaxInt8),
	"int16":      integers[int64](2, math.MinInt16, math.MaxInt16),
	"int32":      integers[int64](4, math.MinInt32, math.MaxInt32),
	"int64":      integers[int64](8, math.MinInt64, math.MaxInt64),
	"uint8":      integers[uint64](1, 0, math.MaxUint8),
	"uint16":     integers[uint64](2, 0, math.MaxUint16),
	"uint32":     integers[uint64](4, 0, math.MaxUint32),
	"uint64":     integers[uint64](8, 0, math.MaxUint64),
	"float16":    numbers[float32]{halfFormat(10), floatOperators[float32](11)},
	"bfloat16":   numbers[float32]{halfFormat(7), floatOperators[float32](8)},
	"float32":    numbers[float32]{float32Format, floatOperators[float32](24)},
	"float64":    numbers[float64]{float64Format, floatOperators[float64](53)},
	"complex64":  numbers[[2]float32]{complexFormat(float32Format), complexOperators[float32]()},
	"complex128": numbers[[2]float64]{complexFormat(float64Format), complexOperators[float64]()},
}

func lookUp(op, typ string, x []byte) (elementType, error) {
	t, ok := types[typ]
	if !ok {
		return nil, fmt.Errorf("reference: unknown type %q", typ)
	}
	if err := t.check(op, x); err != nil {
		return nil, fmt.Errorf("reference: %s: %w", typ, err)
	}
	return t, nil
}

type numbers[A any] struct {
	format[A]
	operators map[string]operator[A]
}

func integers[A integer](size int, lowest, highest A) numbers[A] {
	return numbers[A]{integerFormat[A](size), integerOperators(lowest, highest)}
}

func (n numbers[A]) check(op string, x []byte) error {
	if _, ok := n.operators[op]; !ok {
		return fmt.Errorf("no operator %q", op)
	}
	if len(x)%n.size != 0 {
		return fmt.Errorf("%d bytes are not whole elements", len(x))
	}
	return nil
}

func (n numbers[A]) reduce(op string, x []byte) []byte {
	return n.encode(n.operators[op].reduce(n.decode(x)))
}

func (n numbers[A]) reduceOnto(op string, old, x []byte) []byte {
	o := n.operators[op]
	if o.join == nil {
		return n.encode(o.reduce(append(n.decode(old), n.decode(x)...)))
	}
	return n.encode(o.join(o.leaves(n.decode(old))[0], o.reduce(n.decode(x))))
}

func (n numbers[A]) prefix(op string, x []byte) ([]byte, error) {
	o := n.operators[op]
	if o.join == nil {
		return nil, fmt.Errorf("reference: %s has no prefix form", op)
	}
	return n.encode(Scan(o.leaves(n.decode(x)), o.join)...), nil
}

// Encoding makes all NaNs alike and keeps the zeros apart, so bytes can be compared.
func (n numbers[A]) locate(op string, x []byte) int {
	result := n.reduce(op, x)
	if _, isFloat := n.operators["mean"]; isFloat && strings.HasSuffix(op, "-ignore-nan") &&
		bytes.Equal(result, n.encode(n.operators[op].empty)) {
		return -1
	}
	elements := n.encode(n.decode(x)...)
	for i := range len(x) / n.size {
		if bytes.HasPrefix(elements[i*n.size:], result) {
			return i
		}
	}
	return -1
}

func (n numbers[A]) dot(x, y []byte) []byte {
	products, times := n.decode(x), n.operators["prod"].join
	for i, factor := range n.decode(y) {
		products[i] = times(products[i], factor)
	}
	return n.encode(n.operators["sum"].reduce(products))
}

func (o operator[A]) reduce(x []A) A {
	switch {
	case len(x) == 0:
		return o.empty
	case o.whole != nil:
		return o.whole(x)
	}
	return Fold(o.leaves(x), o.join)
}

func (o operator[A]) leaves(x []A) []A {
	if o.leaf == nil {
		return x
	}
	leaves := make([]A, len(x))
	for i, v := range x {
		leaves[i] = o.leaf(v)
	}
	return leaves
}

func (f format[A]) decode(x []byte) []A {
	values := make([]A, len(x)/f.size)
	for i := range values {
		values[i] = f.load(x[i*f.size:])
	}
	return values
}

func (f format[A]) encode(values ...A) []byte {
	x := make([]byte, len(values)*f.size)
	for i, v := range values {
		f.store(x[i*f.size:], v)
	}
	return x
}
