// Package elem erases a Go type to what the runtime needs to know of it.
package elem

import (
	"reflect"
	"sync"

	"github.com/rankfold/rankfold/internal/arith/half"
	"github.com/rankfold/rankfold/internal/arith/op"
	"github.com/rankfold/rankfold/internal/fault"
)

// An Info describes an element type.
type Info struct {
	Type op.Type
	Size int
	// Fields is a hash of the kinds and offsets of the values within a user's type, and 0 for a number.
	Fields uint64
	Err    error // why values of the type cannot travel
}

func number(t op.Type) *Info { return &Info{Type: t, Size: t.Size()} }

var numbers = [reflect.UnsafePointer + 1]*Info{
	reflect.Int: number(op.Int64), reflect.Uint: number(op.Uint64),
	reflect.Int8: number(op.Int8), reflect.Int16: number(op.Int16), reflect.Int32: number(op.Int32), reflect.Int64: number(op.Int64),
	reflect.Uint8: number(op.Uint8), reflect.Uint16: number(op.Uint16), reflect.Uint32: number(op.Uint32), reflect.Uint64: number(op.Uint64),
	reflect.Float32: number(op.Float32), reflect.Float64: number(op.Float64),
	reflect.Complex64: number(op.Complex64), reflect.Complex128: number(op.Complex128),
}

var inspected sync.Map // from reflect.Type to *Info

// Of describes T. The result is shared, and never changes.
func Of[T any]() *Info {
	switch any((*T)(nil)).(type) { // a few nanoseconds quicker than reflection, for the usual types
	case *float32:
		return numbers[reflect.Float32]
	case *float64:
		return numbers[reflect.Float64]
	}
	return of(reflect.TypeFor[T]())
}

func of(t reflect.Type) *Info {
	if info := numbers[t.Kind()]; info != nil {
		return info
	}
	info, ok := inspected.Load(t)
	if !ok {
		info, _ = inspected.LoadOrStore(t, inspect(t))
	}
	return info.(*Info)
}

func inspect(t reflect.Type) *Info {
	switch {
	case t.Size() == 0:
		return &Info{Size: 1, Err: fault.Invalid("the element type %v has no size", t)}
	case hasPointers(t):
		return &Info{Size: int(t.Size()), Err: fault.Invalid("the element type %v holds pointers, which mean nothing on another rank", t)}
	case asNumber(t) != nil:
		return asNumber(t)
	}
	return &Info{Size: int(t.Size()), Fields: hashFields(t)}
}

// asNumber returns nil unless t is a number.
func asNumber(t reflect.Type) *Info {
	switch {
	case t.ConvertibleTo(reflect.TypeFor[half.Float16]()):
		return number(op.Float16)
	case t.ConvertibleTo(reflect.TypeFor[half.BFloat16]()):
		return number(op.BFloat16)
	}
	return numbers[t.Kind()]
}

func hasPointers(t reflect.Type) bool {
	switch t.Kind() {
	case reflect.Array:
		return t.Len() > 0 && hasPointers(t.Elem())
	case reflect.Struct:
		for field := range t.Fields() {
			if hasPointers(field.Type) {
				return true
			}
		}
		return false
	default:
		return t.Kind() > reflect.Complex128
	}
}
