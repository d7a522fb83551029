package engine

import (
	"fmt"

	"github.com/rankfold/rankfold/internal/arith/elem"
	"github.com/rankfold/rankfold/internal/arith/op"
	"github.com/rankfold/rankfold/internal/fault"
	"github.com/rankfold/rankfold/kernels/cpu"
)

// An Operator is a built-in operator or a user's function, on one type.
type Operator struct {
	*elem.Info
	kind op.Kind
	user func(op.Order) *op.Op
}

// Builtin returns the built-in operator on T.
func Builtin[T any](kind op.Kind) Operator { return Operator{Info: elem.Of[T](), kind: kind} }

// Func returns a user's function as an operator.
func Func[T any](f func(left, right T) T) Operator {
	info := elem.Of[T]()
	if f == nil {
		info = &elem.Info{Type: info.Type, Size: info.Size, Err: fault.Invalid("the function is nil")}
	}
	return Operator{Info: info, user: func(order op.Order) *op.Op { return cpu.Func(f, order) }}
}

func (o Operator) signature(kind callKind, count int, options Options) *signature {
	return &signature{kind: kind, typ: o.Type, op: o.kind, elemSize: uint32(o.Size), fields: o.Fields, count: count, options: options}
}

// resolve checks that the operator suits the call, and returns it with the given order
// if it has that.
func (o Operator) resolve(form op.Form, order op.Order, options Options, prefix bool) (*op.Op, error) {
	switch {
	case o.Err != nil:
		return nil, o.Err
	case options.level() >= unknownLevel:
		return nil, unsupported("Require was given an unknown level")
	case options&Exclusive != 0 && !prefix:
		return nil, errNotAPrefix
	case o.user != nil:
		return o.user(order), nil
	case o.kind == op.Func || o.kind >= op.KindCount:
		return nil, fault.Invalid("no operator was given")
	case !o.kind.Accepts(o.Type):
		return nil, fault.Invalid("%v is not defined on %v", o.kind, o.Type)
	case prefix && !o.kind.HasPrefix():
		return nil, unsupported("%v has no prefix form", o.kind)
	case form == op.Located && !o.kind.IsExtremum():
		return nil, unsupported("%v has no location; only minima and maxima do", o.kind)
	}
	return cpu.Builtin(o.kind, o.Type, form, order), nil
}

var (
	errEmptyFunc  = fault.Invalid("a function has no result for empty input")
	errNotAPrefix = fault.Invalid("Exclusive is an option of prefixes only")
)

// unsupported is for a request that no arguments could make good.
func unsupported(format string, args ...any) error {
	return fmt.Errorf("%w (%w): %s", fault.ErrUnsupported, fault.ErrInvalid, fmt.Sprintf(format, args...))
}
