package engine

import (
	"fmt"

	"github.com/rankfold/rankfold/internal/arith/elem"
	"github.com/rankfold/rankfold/internal/arith/op"
	"github.com/rankfold/rankfold/internal/arith/tree"
	"github.com/rankfold/rankfold/internal/device"
	"github.com/rankfold/rankfold/internal/engine/exchange"
	"github.com/rankfold/rankfold/internal/engine/signature"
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

func (o Operator) signature(kind signature.Kind, count int, options signature.Options) *signature.Signature {
	sig := signature.Of(kind, o.Info, count)
	sig.Op, sig.Options = o.kind, options.Sent()
	return sig
}

// count returns the number of elements in b.
func (o Operator) count(b *Buffer) int { return b.Size() / o.Size }

// resolve checks that the operator suits the call, and returns it with the given order
// if it has that.
func (o Operator) resolve(call signature.Kind, form op.Form, order op.Order, options signature.Options) (*op.Op, error) {
	switch misplaced := checkOptions(call, options); {
	case o.Err != nil:
		return nil, o.Err
	case misplaced != nil:
		return nil, misplaced
	case o.user != nil:
		return o.user(order), nil
	case o.kind == op.Func || o.kind >= op.KindCount:
		return nil, fault.Invalid("no operator was given")
	case !o.kind.Accepts(o.Type):
		return nil, fault.Invalid("%v is not defined on %v", o.kind, o.Type)
	case call.IsPrefix() && !o.kind.HasPrefix():
		return nil, unsupported("%v has no prefix form", o.kind)
	case form == op.Located && !o.kind.IsExtremum():
		return nil, unsupported("%v has no location; only minima and maxima do", o.kind)
	}
	return cpu.Builtin(o.kind, o.Type, form, order), nil
}

var errEmptyFunc = fault.Invalid("a function has no result for empty input")

// unsupported is for a request that no arguments could make good.
func unsupported(format string, args ...any) error {
	return fmt.Errorf("%w (%w): %s", fault.ErrUnsupported, fault.ErrInvalid, fmt.Sprintf(format, args...))
}

// finishCover turns a cover that starts at leaf 0 into results of count leaves each.
func finishCover(o *op.Op, all *tree.Cover, results []byte, count int, scratch *device.Scratch) error {
	switch {
	case count == 0:
		o.Empty(results)
	case all.Empty():
		return exchange.ErrProtocol
	case len(all.Totals()) == all.Rule().Size: // Total would do too, but costs the smallest calls 8 ns
		o.Finish(results, all.Totals(), count)
	default:
		o.Finish(results, all.Total(scratch.Sized(all.Rule().Size)), count)
	}
	return nil
}
