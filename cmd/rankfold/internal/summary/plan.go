package summary

import (
	"fmt"
	"math"
	"regexp"
	"strconv"
	"strings"

	"github.com/rankfold/rankfold/internal/arith/number"
	"github.com/rankfold/rankfold/internal/arith/op"
	"github.com/rankfold/rankfold/internal/memory/view"
)

// An Operator is a fold, or a statistic.
type Operator struct {
	Name       string
	Kind       op.Kind // of a fold
	statistic  statistic
	q          float64
	ignoresNaN bool
}

type statistic uint8

const (
	fold statistic = iota
	variance
	deviation
	quantile
)

const ignoreNaN = "-ignore-nan"

// Statistics are the names of the operators that are no folds, besides percentiles such as p99.
var Statistics = []string{"var", "std", "median", "var" + ignoreNaN, "std" + ignoreNaN, "median" + ignoreNaN}

var percentile = regexp.MustCompile(`^p(\d+(\.\d+)?)$`)

// ParseOperator returns the operator of a name.
func ParseOperator(name string) (o Operator, err error) {
	o.Name = name
	name, o.ignoresNaN = strings.CutSuffix(name, ignoreNaN)
	switch match := percentile.FindStringSubmatch(name); {
	case name == "var":
		o.statistic = variance
	case name == "std":
		o.statistic = deviation
	case name == "median":
		o.statistic, o.q = quantile, 0.5
	case match != nil:
		percent, err := strconv.ParseFloat(match[1], 64)
		if err != nil || percent > 100 {
			return o, fmt.Errorf("percentiles run from p0 to p100, not %.40s", name)
		}
		o.statistic, o.q = quantile, percent/100
	default:
		if o.Kind, err = op.ParseKind(o.Name); err != nil {
			return o, fmt.Errorf("%w, or from %s, and percentiles such as p99", err, strings.Join(Statistics, ", "))
		}
	}
	return o, nil
}

// IsFold reports whether o is no statistic.
func (o Operator) IsFold() bool { return o.statistic == fold }

// IgnoringNaN returns, if any NaN makes the result of o NaN, the name of the nearest operator that ignores them.
func (o Operator) IgnoringNaN() string {
	switch {
	case o.ignoresNaN:
		return ""
	case o.Kind == op.ExactSum:
		return op.SumIgnoreNaN.String()
	case !o.IsFold(), o.Kind == op.Sum, o.Kind == op.Mean, o.Kind.IsExtremum():
		return o.Name + ignoreNaN
	}
	return ""
}

func (o Operator) accepts(t op.Type) bool {
	if o.IsFold() {
		return o.Kind.Accepts(t)
	}
	return !t.IsComplex()
}

// grows reports whether o may give a result too large for the type of its values.
func (o Operator) grows() bool {
	return o.Kind == op.Sum || o.Kind == op.SumIgnoreNaN || o.Kind == op.Prod
}

// widened keeps sums and products of small integers from wrapping, and gives integers a mean.
func (o Operator) widened(t op.Type) op.Type {
	switch {
	case !t.IsInteger():
		return t
	case o.Kind == op.Mean || o.Kind == op.MeanIgnoreNaN:
		return op.Float64
	case !o.grows():
		return t
	case t.IsSigned():
		return op.Int64
	}
	return op.Uint64
}

// A task is an operator on the values as some type.
type task struct {
	Operator
	typ      op.Type
	estimate int // if not 0, the task that does this one in float64, and so shows whether it wrapped
}

func (t task) resultType() op.Type {
	if t.IsFold() {
		return t.typ
	}
	return op.Float64
}

// rulesOutSpecials reports whether a result of t saves counting NaNs and infinities, which takes another pass.
func (t task) rulesOutSpecials(result []byte) bool {
	nans, infinities := number.Census(t.resultType(), result)
	return t.IgnoringNaN() != "" && nans+infinities == 0
}

// A Plan is what to compute of each series.
type Plan struct {
	typ   op.Type // of the values
	tasks []task  // one for each operator, and then the estimates
}

// NewPlan plans the operators on at most count values of type t. Unless the user chose the type, integers widen.
func NewPlan(operators []Operator, t op.Type, chosen bool, count int) (*Plan, error) {
	p := &Plan{typ: t}
	for _, o := range operators {
		task := task{Operator: o, typ: t}
		if !chosen {
			task.typ = o.widened(t)
		}
		if !o.accepts(task.typ) {
			example := op.Float64
			if !o.accepts(example) {
				example = op.Int64
			}
			return nil, fmt.Errorf("%s is not defined on %v; choose another --op, or a type such as --type %v", o.Name, task.typ, example)
		}
		p.tasks = append(p.tasks, task)
	}
	for i, asked := range p.tasks {
		roomy := asked.Kind != op.Prod && t.Size() < asked.typ.Size() && count < 1<<32
		if t.IsInteger() && asked.grows() && !roomy {
			p.tasks[i].estimate = len(p.tasks)
			p.tasks = append(p.tasks, task{Operator: asked.Operator, typ: op.Float64})
		}
	}
	return p, nil
}

// Type returns the type of the result of operator i.
func (p *Plan) Type(i int) op.Type { return p.tasks[i].resultType() }

// A Summary is what is known of a series.
type Summary struct {
	Counts
	Values []Value // first those of the operators
}

// Counts are of a series' values. Infinities may be left at 0 if no result depends on them.
type Counts struct{ Count, Missing, Infinities int }

// A Value is the result of a task.
type Value struct {
	Data  []byte
	Index int // of a minimum or maximum
	Line  int // of that, in a text that was streamed
}

// Wrapped reports whether the integer result of operator i has wrapped, and if so about what it would have been.
func (p *Plan) Wrapped(s *Summary, i int) (estimate float64, wrapped bool) {
	t := p.tasks[i]
	if t.estimate == 0 {
		return 0, false
	}
	// Wrapping changes a result by a multiple of the type's range, and rounding by far less.
	estimate = *view.At[float64](s.Values[t.estimate].Data)
	return estimate, math.Abs(estimate-p.Float(s, i)) > math.Ldexp(1, 8*t.typ.Size()-1)
}

// Float returns the real result of operator i, rounded to float64.
func (p *Plan) Float(s *Summary, i int) (value float64) {
	_ = number.Convert(view.Of(&value), op.Float64, s.Values[i].Data, p.Type(i)) // every real number fits
	return value
}

// Overflowed reports whether finite floats gave operator i a result that is not finite.
func (p *Plan) Overflowed(s *Summary, i int) bool {
	t := p.tasks[i]
	nans, infinities := number.Census(t.resultType(), s.Values[i].Data)
	least := 1
	if t.statistic == variance || t.statistic == deviation {
		least = 2
	}
	mayGrow := !t.Kind.IsExtremum() // whose result for no values is infinite
	return mayGrow && nans+infinities > 0 && s.Infinities == 0 && (s.Missing == 0 || t.ignoresNaN) && s.Count-s.Missing >= least
}
