package reference

import (
	"cmp"
	"fmt"
	"math"
	"slices"
)

// Moments returns the count, the mean and the variance of x.
func Moments(typ string, x []byte, ignoreNaN bool) (count int, mean, variance float64, err error) {
	values, err := reals(typ, x)
	if count = len(counted(values, ignoreNaN)); count == 0 {
		return 0, quietNaN, quietNaN, err
	}
	sum := func(leaf func(v float64) float64) float64 {
		leaves := make([]float64, len(values))
		for i, v := range values {
			if !ignoreNaN || v == v {
				leaves[i] = leaf(v)
			}
		}
		return Fold(leaves, add)
	}
	n := float64(count)
	mean = sum(func(v float64) float64 { return v }) / n
	s := sum(func(v float64) float64 { return v - mean })
	variance = sum(func(v float64) float64 { return multiply(v-mean, v-mean) })
	if isFinite(variance) {
		variance = max(0, variance-multiply(s, s/n)) / (n - 1)
	}
	return count, canonical(mean), canonical(variance), nil
}

// Quantiles returns a quantile of x for each of qs.
func Quantiles(typ string, x []byte, qs []float64, ignoreNaN bool) ([]float64, error) {
	values, err := reals(typ, x)
	if err != nil {
		return nil, err
	}
	// Rounding keeps the order, so it may come first.
	values = counted(values, ignoreNaN)
	slices.SortFunc(values, func(a, b float64) int {
		return cmp.Or(cmp.Compare(a, b), cmp.Compare(math.Copysign(1, a), math.Copysign(1, b)))
	})
	isDefined := len(values) > 0 && !slices.ContainsFunc(values, math.IsNaN)
	results := make([]float64, len(qs))
	for i, q := range qs {
		switch {
		case q < 0 || q > 1 || math.IsNaN(q):
			return nil, fmt.Errorf("reference: %v is not from 0 to 1", q)
		case isDefined:
			results[i] = quantile(values, q)
		default:
			results[i] = quietNaN
		}
	}
	return results, nil
}

func quantile(sorted []float64, q float64) float64 {
	h := multiply(q, float64(len(sorted)-1))
	lo, hi, t := sorted[int(math.Floor(h))], sorted[int(math.Ceil(h))], h-math.Floor(h)
	switch {
	case lo == hi:
		return lo
	case isFinite(hi - lo):
		return lo + multiply(hi-lo, t)
	}
	return canonical(multiply(lo, 1-t) + multiply(hi, t))
}

// reals returns each element's nearest float64.
func reals(typ string, x []byte) ([]float64, error) {
	t, err := lookUp("min", typ, x) // which only real types have
	if err != nil {
		return nil, err
	}
	return t.reals(x), nil
}

func (n numbers[A]) reals(x []byte) (values []float64) {
	for _, v := range n.decode(x) {
		switch v := any(v).(type) {
		case int64:
			values = append(values, float64(v))
		case uint64:
			values = append(values, float64(v))
		case float32:
			values = append(values, float64(v))
		case float64:
			values = append(values, v)
		}
	}
	return values
}

func counted(values []float64, ignoreNaN bool) []float64 {
	return slices.DeleteFunc(slices.Clone(values), func(v float64) bool { return ignoreNaN && v != v })
}

func isFinite(v float64) bool { return !math.IsNaN(v) && !math.IsInf(v, 0) }

var quietNaN = math.Float64frombits(0x7ff8000000000000)

func canonical(v float64) float64 {
	if v != v {
		return quietNaN
	}
	return v
}
