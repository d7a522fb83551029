package reference

import "math"

// Fold combines x, which must not be empty, by the tree.
func Fold[T any](x []T, join func(left, right T) T) T {
	if len(x) == 1 {
		return x[0]
	}
	m := split(len(x))
	return join(Fold(x[:m], join), Fold(x[m:], join))
}

// Scan returns Fold(x[:i+1], join) for every i, in O(n log n) calls of join.
func Scan[T any](x []T, join func(left, right T) T) []T {
	prefixes := append([]T{}, x...)
	scan(prefixes, join)
	return prefixes
}

// Every prefix longer than m splits at m too, so all of them share one left operand.
func scan[T any](x []T, join func(left, right T) T) {
	if len(x) < 2 {
		return
	}
	m := split(len(x))
	scan(x[:m], join)
	scan(x[m:], join)
	for i := m; i < len(x); i++ {
		x[i] = join(x[m-1], x[i])
	}
}

// split returns the largest power of two below n.
func split(n int) int {
	m := 1
	for 2*m < n {
		m *= 2
	}
	return m
}

// An operator works on accumulators of type A. It has either join or whole.
type operator[A any] struct {
	empty A
	leaf  func(x A) A           // what an element counts as, if not itself
	join  func(left, right A) A // a node of the tree
	whole func(x []A) A         // the result of an operator with no prefix form
}

// realOperators are common to integers and floats. Go's integers wrap, and its min and
// max propagate NaN and order -0 below +0.
func realOperators[A integer | float](lowest, highest A) map[string]operator[A] {
	smaller := func(a, b A) A { return min(a, b) }
	larger := func(a, b A) A { return max(a, b) }
	return map[string]operator[A]{
		"sum":            {empty: 0, join: add[A]},
		"sum-ignore-nan": {empty: 0, join: add[A], leaf: zeroIfNaN[A]},
		"prod":           {empty: 1, join: multiply[A]},
		"min":            {empty: highest, join: smaller},
		"max":            {empty: lowest, join: larger},
		"logical-and":    {empty: 1, join: smaller, leaf: truth[A]},
		"logical-or":     {empty: 0, join: larger, leaf: truth[A]},
	}
}

func integerOperators[A integer](lowest, highest A) map[string]operator[A] {
	all := realOperators(lowest, highest)
	all["min-ignore-nan"], all["max-ignore-nan"] = all["min"], all["max"]
	all["and"] = operator[A]{empty: ^A(0), join: func(a, b A) A { return a & b }}
	all["or"] = operator[A]{empty: 0, join: func(a, b A) A { return a | b }}
	all["xor"] = operator[A]{empty: 0, join: func(a, b A) A { return a ^ b }}
	return all
}

// floatOperators serve elements whose significand has precision bits.
func floatOperators[A float](precision uint) map[string]operator[A] {
	all, nan := realOperators(A(math.Inf(-1)), A(math.Inf(1))), A(math.NaN())
	all["min-ignore-nan"] = operator[A]{empty: nan, join: ignoringNaN(all["min"].join)}
	all["max-ignore-nan"] = operator[A]{empty: nan, join: ignoringNaN(all["max"].join)}
	all["exact-sum"] = operator[A]{empty: 0, whole: func(x []A) A { return exactSum(x, precision) }}
	all["mean"] = operator[A]{empty: nan, whole: func(x []A) A {
		return A(float64(Fold(x, add[A])) / float64(len(x)))
	}}
	all["mean-ignore-nan"] = operator[A]{empty: nan, whole: func(x []A) A {
		count := 0.0
		for _, v := range x {
			if v == v {
				count++
			}
		}
		return A(float64(all["sum-ignore-nan"].reduce(x)) / count)
	}}
	return all
}

// complexOperators work on pairs of a real and an imaginary part.
func complexOperators[A float]() map[string]operator[[2]A] {
	return map[string]operator[[2]A]{
		"sum": {empty: [2]A{0, 0}, join: func(x, y [2]A) [2]A { return [2]A{x[0] + y[0], x[1] + y[1]} }},
		"prod": {empty: [2]A{1, 0}, join: func(x, y [2]A) [2]A {
			a, b, c, d := x[0], x[1], y[0], y[1]
			return [2]A{multiply(a, c) - multiply(b, d), multiply(a, d) + multiply(b, c)}
		}},
	}
}

func add[A integer | float](a, b A) A { return a + b }

// The conversion rounds the product, which forbids a fused multiply-add.
func multiply[A integer | float](a, b A) A { return A(a * b) } //nolint:unconvert // it rounds

func zeroIfNaN[A integer | float](x A) A {
	if x != x {
		return 0
	}
	return x
}

func truth[A integer | float](x A) A {
	if x != 0 {
		return 1
	}
	return 0
}

func ignoringNaN[A float](join func(a, b A) A) func(a, b A) A {
	return func(a, b A) A {
		switch {
		case a != a:
			return b
		case b != b:
			return a
		}
		return join(a, b)
	}
}
