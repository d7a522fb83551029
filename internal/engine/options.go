package engine

import (
	"fmt"
	"strings"

	"github.com/rankfold/rankfold/internal/device"
	"github.com/rankfold/rankfold/internal/elem"
	"github.com/rankfold/rankfold/internal/fault"
	"github.com/rankfold/rankfold/internal/op"
	"github.com/rankfold/rankfold/kernels/cpu"
)

// Options are a call's options, as bits. The values travel and never change.
type Options uint8

// The options. The low bits hold a Level.
const (
	levelBits Options = 7
	Exclusive Options = 1 << (2 + iota)
	InMySync
	OutMySync
	levelGiven
)

// A Level is the least reproducibility that a caller needs.
type Level uint8

// The levels, strongest first.
const (
	AnyLayout Level = iota
	GPUToGPU
	RunToRun
	NotGuaranteed
	unknownLevel
)

func (l Level) String() string {
	return [...]string{"AnyLayout", "GPUToGPU", "RunToRun", "NotGuaranteed", "an unknown level"}[min(l, unknownLevel)]
}

// Require returns the option for a level.
func Require(l Level) Options { return levelGiven | Options(min(l, unknownLevel)) }

// An Option is what the public option types are made of.
type Option struct{ options Options }

// OptionOf wraps options.
func OptionOf(options Options) Option { return Option{options} }

// Merge joins options. Of several levels, the last counts.
func Merge[O ~struct{ options Options }](list []O) Options {
	var all Options
	for _, o := range list {
		next := Option(o).options
		if next&levelGiven != 0 {
			all &^= levelBits
		}
		all |= next &^ levelGiven
	}
	return all
}

func (o Options) level() Level { return Level(o & levelBits) }

func (o Options) String() string {
	names := []string{o.level().String()}
	for i, name := range []string{"Exclusive", "InMySync", "OutMySync"} {
		if o&(Exclusive<<i) != 0 {
			names = append(names, name)
		}
	}
	return strings.Join(names, "+")
}

// unsupported is for a request that no arguments could make good.
func unsupported(format string, args ...any) error {
	return fmt.Errorf("%w (%w): %s", fault.ErrUnsupported, fault.ErrInvalid, fmt.Sprintf(format, args...))
}

// A Buffer is a slice or a GPU buffer, without its type.
type Buffer struct {
	device.Span
	GPU device.GPU // nil on the host
	Err error      // why it cannot be used
}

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
	return &signature{kind: kind, typ: o.Type, op: o.kind, elemSize: uint32(o.Size), count: count, options: options}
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

// checkLen requires a buffer to have want bytes.
func checkLen(name string, b *Buffer, want, elemSize int) error {
	if b.Size() == want {
		return nil
	}
	return fault.Invalid("%s has %d elements; it must have %d", name, b.Size()/elemSize, want/elemSize)
}

var errOverlap = fault.Invalid("dst and src overlap, but not in the way that the call allows in place")

// checkApart requires part either to lie apart from whole, or to be its bytes from at on.
func checkApart(part, whole device.Span, at int) error {
	if part.Overlaps(whole) && part.Addr() != whole.Addr()+uint64(at) {
		return errOverlap
	}
	return nil
}

func (t *Team) checkRank(what string, rank int) error {
	if t != nil && (rank < 0 || rank >= t.Size()) {
		return fault.Invalid("%s is %d, in a team of %d", what, rank, t.Size())
	}
	return nil
}
