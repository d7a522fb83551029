package random

import (
	"fmt"
	"slices"
	"strings"

	"github.com/rankfold/rankfold/collective"
	"github.com/rankfold/rankfold/internal/memory/view"
	"github.com/rankfold/rankfold/spec/reference"
)

// An operator is the model of a built-in one, for which O is collective.Op, or of a function.
type operator[T, O any] struct {
	name     string
	argument func(*caller) O
	reduce   func([]T) T // for a function, the zero value if there is nothing to fold
	prefix   func([]T) []T
	regroups func([]T) bool // whether these values give the same bits in any grouping
	isFunc   bool
}

// operators draw one that suits T, and that has a prefix form if that is asked for.
type operators[T, O any] func(d *draft, prefix bool) operator[T, O]

var (
	extrema = []collective.Op{collective.Min, collective.Max, collective.MinIgnoreNaN, collective.MaxIgnoreNaN}
	sums    = []collective.Op{collective.Sum, collective.SumIgnoreNaN, collective.Mean, collective.MeanIgnoreNaN}
	others  = []collective.Op{
		collective.Prod, collective.ExactSum, collective.And, collective.Or, collective.Xor, collective.LogicalAnd, collective.LogicalOr,
	}
)

func builtins[T any](d *draft, prefix bool) operator[T, collective.Op] {
	define := reference.Reduce
	if prefix {
		define = reference.Prefix
	}
	for {
		op := pick(d.dice, pick(d.dice, sums[:1], sums, extrema, others)...)
		if _, err := define(op.String(), nameOf[T](), nil); err == nil {
			return builtin[T](op)
		}
	}
}

func builtin[T any](op collective.Op) operator[T, collective.Op] {
	name, typ := op.String(), nameOf[T]()
	return operator[T, collective.Op]{
		name:     name,
		argument: func(*caller) collective.Op { return op },
		reduce:   func(x []T) T { return decode[T](reference.Reduce(name, typ, view.Bytes(x)))[0] },
		prefix:   func(x []T) []T { return decode[T](reference.Prefix(name, typ, view.Bytes(x))) },
		regroups: func(x []T) bool {
			if op == collective.Prod {
				return strings.Contains(typ, "int")
			}
			return !slices.Contains(sums, op) || addsExactly(x)
		},
	}
}

// decode returns what package reference has computed, which only a bug of the model can fail.
func decode[T any](encoded []byte, err error) []T {
	if err != nil {
		panic(err)
	}
	x := make([]T, len(encoded)/view.SizeOf[T]())
	copy(view.Bytes(x), encoded)
	return x
}

func associative[T any](f func(left, right T) T) operators[T, func(left, right T) T] {
	return function(f, true)
}

// rounding is for a function whose bits show the tree.
func rounding[T any](f func(left, right T) T) operators[T, func(left, right T) T] {
	return function(f, false)
}

func function[T any](f func(left, right T) T, regroups bool) operators[T, func(left, right T) T] {
	o := operator[T, func(left, right T) T]{
		name: "a function",
		argument: func(c *caller) func(left, right T) T {
			return func(left, right T) T {
				c.mayPanic()
				return f(left, right)
			}
		},
		reduce: func(x []T) (total T) {
			if len(x) == 0 {
				return total
			}
			return reference.Fold(x, f)
		},
		prefix:   func(x []T) []T { return reference.Scan(x, f) },
		regroups: func([]T) bool { return regroups },
		isFunc:   true,
	}
	return func(*draft, bool) operator[T, func(left, right T) T] { return o }
}

// columns returns the fold of each column of some rows of the given width, which lie end to end.
func (o operator[T, O]) columns(rows []T, width int) []T {
	totals := make([]T, width)
	var column []T
	for j := range totals {
		column = column[:0]
		for i := j; i < len(rows); i += width {
			column = append(column, rows[i])
		}
		totals[j] = o.reduce(column)
	}
	return totals
}

// options are those of one call.
type options struct {
	level                          collective.Level
	exclusive, inMySync, outMySync bool
}

var levels = []collective.Level{collective.AnyLayout, collective.GPUToGPU, collective.RunToRun, collective.NotGuaranteed}

// drawOptions asks for a weak level only where that leaves one right result.
func (d *draft) drawOptions(regroups bool) options {
	if regroups && !d.oneIn(3) {
		return options{level: pick(d.dice, levels...)}
	}
	return options{level: collective.AnyLayout}
}

func (o options) list() []collective.Option {
	var list []collective.Option
	if o.level != collective.AnyLayout {
		list = append(list, collective.Require(o.level))
	}
	if o.exclusive {
		list = append(list, collective.Exclusive())
	}
	if o.inMySync {
		list = append(list, collective.InMySync())
	}
	if o.outMySync {
		list = append(list, collective.OutMySync())
	}
	return list
}

func (o options) String() string {
	when := func(given bool, name string) string {
		if given {
			return "+" + name
		}
		return ""
	}
	return fmt.Sprint(o.level, when(o.exclusive, "Exclusive"), when(o.inMySync, "InMySync"), when(o.outMySync, "OutMySync"))
}
