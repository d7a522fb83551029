package op

import "fmt"

// A Kind is an operator, apart from its type. The values travel in signatures and
// never change.
type Kind uint8

// The operators, as spec/ defines them.
const (
	Func Kind = iota // a user's function
	Sum
	Prod
	Min
	Max
	MinIgnoreNaN
	MaxIgnoreNaN
	And
	Or
	Xor
	LogicalAnd
	LogicalOr
	SumIgnoreNaN
	Mean
	MeanIgnoreNaN
	ExactSum
	KindCount
)

var kindNames = [KindCount]string{
	"function", "sum", "prod", "min", "max", "min-ignore-nan", "max-ignore-nan", "and", "or", "xor",
	"logical-and", "logical-or", "sum-ignore-nan", "mean", "mean-ignore-nan", "exact-sum",
}

// ParseKind returns the built-in operator that String spells as name.
func ParseKind(name string) (Kind, error) {
	i, err := parse("operator", name, kindNames[1:])
	return Kind(i + 1), err
}

func (k Kind) String() string {
	if k >= KindCount {
		return fmt.Sprintf("operator %d", uint8(k))
	}
	return kindNames[k]
}

// IsExtremum reports whether k is one of the four minima and maxima.
func (k Kind) IsExtremum() bool { return Min <= k && k <= MaxIgnoreNaN }

// HasPrefix reports whether k has a prefix form.
func (k Kind) HasPrefix() bool { return k < Mean }

// Accepts reports whether the built-in operator k is defined on t.
func (k Kind) Accepts(t Type) bool {
	switch k {
	case Sum, Prod:
		return t.IsInteger() || t.IsFloat() || t.IsComplex()
	case Min, Max, MinIgnoreNaN, MaxIgnoreNaN, LogicalAnd, LogicalOr, SumIgnoreNaN:
		return t.IsInteger() || t.IsFloat()
	case And, Or, Xor:
		return t.IsInteger()
	case Mean, MeanIgnoreNaN, ExactSum:
		return t.IsFloat()
	default:
		return false
	}
}

// IsExact reports whether k on t gives the same bits in any grouping and any order.
func (k Kind) IsExact(t Type) bool {
	switch k {
	case Func:
		return false
	case Sum, Prod, SumIgnoreNaN, Mean, MeanIgnoreNaN:
		return t.IsInteger()
	default:
		return true
	}
}
