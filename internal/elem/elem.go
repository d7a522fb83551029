// Package elem erases a Go type to what the runtime needs to know of it.
package elem

import (
	"reflect"
	"sync"

	"github.com/rankfold/rankfold/internal/fault"
	"github.com/rankfold/rankfold/internal/half"
	"github.com/rankfold/rankfold/internal/op"
)

// An Info describes an element type.
type Info struct {
	Type op.Type
	Size int
	Err  error // why values of the type cannot travel
}

var numbers = [...]op.Type{
	reflect.Int: op.Int64, reflect.Int8: op.Int8, reflect.Int16: op.Int16, reflect.Int32: op.Int32, reflect.Int64: op.Int64,
	reflect.Uint: op.Uint64, reflect.Uint8: op.Uint8, reflect.Uint16: op.Uint16, reflect.Uint32: op.Uint32, reflect.Uint64: op.Uint64,
	reflect.Float32: op.Float32, reflect.Float64: op.Float64, reflect.Complex64: op.Complex64, reflect.Complex128: op.Complex128,
	reflect.UnsafePointer: op.Opaque,
}

var inspected sync.Map // from reflect.Type to Info

// Of describes T.
func Of[T any]() Info {
	t := reflect.TypeFor[T]()
	if number := numbers[t.Kind()]; number != op.Opaque {
		return Info{Type: number, Size: number.Size()}
	}
	info, ok := inspected.Load(t)
	if !ok {
		info, _ = inspected.LoadOrStore(t, inspect(t))
	}
	return info.(Info)
}

func inspect(t reflect.Type) Info {
	switch {
	case t.Size() == 0:
		return Info{Size: 1, Err: fault.Invalid("the element type %v has no size", t)}
	case hasPointers(t):
		return Info{Size: int(t.Size()), Err: fault.Invalid("the element type %v holds pointers, which mean nothing on another rank", t)}
	case t.ConvertibleTo(reflect.TypeFor[half.Float16]()):
		return Info{Type: op.Float16, Size: 2}
	case t.ConvertibleTo(reflect.TypeFor[half.BFloat16]()):
		return Info{Type: op.BFloat16, Size: 2}
	}
	return Info{Size: int(t.Size())}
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
