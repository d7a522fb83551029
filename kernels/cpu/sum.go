package cpu

import "github.com/rankfold/rankfold/internal/memory/view"

// sumAlgebra is the algebra of add with its busiest loops spelt out, because the compiler
// does not inline a function value and a call costs several times an addition.
func sumAlgebra[T number]() algebra {
	a := algebraOf(add[T])
	a.merge = func(dst, x, y []byte) {
		out, right := view.As[T](dst), view.As[T](y)
		for i, left := range view.As[T](x) {
			out[i] = canonical(left + right[i])
		}
	}
	a.tally = func(table []byte, cells []uint32, x []byte) bool {
		return sumInto(view.As[T](table), cells, view.As[T](x))
	}
	a.treeTotal = func(dst, x, _ []byte) { view.As[T](dst)[0] = sumBlock(view.As[T](x)) }
	a.treePrefix = func(dst, x, _ []byte) { sumPrefixes(view.As[T](dst[:copy(dst, x)])) }
	a.addCarry = func(dst, x, y []byte) { sumCarry(view.As[T](dst[:copy(dst, x)]), view.As[T](y)) }
	a.runPrefix = func(dst, x, y []byte) {
		out, in := view.As[T](dst), view.As[T](x)
		total := binary[T](add[T]).first(in[0], y)
		out[0] = total
		for i := 1; i < len(in); i++ {
			total += in[i]
			out[i] = total
		}
	}
	a.segmentTotals = func(dst, x []byte, b bounds) { sumSegments(view.As[T](dst), view.As[T](x), b) }
	a.segmentPrefixes = func(x []byte, b bounds) { sumSegmentPrefixes(view.As[T](x), b) }
	return a
}

// sumInto is a tallyLoop. With no values it adds ones.
func sumInto[T number](totals []T, cells []uint32, values []T) bool {
	if len(values) == 0 {
		for _, cell := range cells {
			if int(cell) >= len(totals) {
				return false
			}
			totals[cell]++
		}
		return true
	}
	for i, v := range values[:len(cells)] {
		cell := int(cells[i])
		if cell >= len(totals) {
			return false
		}
		totals[cell] += v
	}
	return true
}

func sumBlock[T number](x []T) T {
	switch n := len(x); n {
	case 1:
		return x[0]
	case 4:
		return sum4(x)
	case 16:
		return (sum4(x) + sum4(x[4:])) + (sum4(x[8:]) + sum4(x[12:]))
	default:
		return sumBlock(x[:n/2]) + sumBlock(x[n/2:])
	}
}

func sum4[T number](x []T) T { return (x[0] + x[1]) + (x[2] + x[3]) }

func sumPrefixes[T number](x []T) {
	switch n := len(x); n {
	case 1:
	case 4:
		pair := x[0] + x[1]
		x[1], x[2], x[3] = pair, pair+x[2], pair+(x[2]+x[3])
	default:
		sumPrefixes(x[:n/2])
		sumPrefixes(x[n/2:])
		sumCarry(x[n/2:], x[n/2-1:n/2])
	}
}

func sumCarry[T number](x, carry []T) {
	for ; len(x) >= 4; x = x[4:] {
		a, b, c, d := x[0], x[1], x[2], x[3]
		for i := len(carry) - 1; i >= 0; i-- {
			left := carry[i]
			a, b, c, d = left+a, left+b, left+c, left+d
		}
		x[0], x[1], x[2], x[3] = a, b, c, d
	}
	for j, v := range x {
		for i := len(carry) - 1; i >= 0; i-- {
			v = carry[i] + v
		}
		x[j] = v
	}
}
