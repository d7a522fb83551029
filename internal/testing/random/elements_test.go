package random

import (
	"math"
	"reflect"
	"slices"

	"github.com/rankfold/rankfold/collective"
	"github.com/rankfold/rankfold/internal/lane"
	"github.com/rankfold/rankfold/internal/memory/view"
	"github.com/rankfold/rankfold/internal/tuning"
)

// An element is a type that programs work on.
type element struct {
	name string // for a number, as package reference has it
	typ  reflect.Type
	rows []row
}

var elements []element

// The rows refer to the elements, so an initializer would be a cycle.
func init() {
	elements = []element{
		newElement[uint8]("uint8", realRows[uint8]()),
		newElement[int32]("int32", realRows[int32](), wordRows[int32]()),
		newElement[int64]("int64", realRows[int64](), wordRows[int64]()),
		newElement[uint64]("uint64", realRows[uint64](), wordRows[uint64]()),
		newElement[collective.Float16]("float16", realRows[collective.Float16]()),
		newElement[float32]("float32", realRows[float32]()),
		newElement[float64]("float64", realRows[float64](), functionRows(rounding(func(a, b float64) float64 { return a + b }))),
		newElement[complex128]("complex128", numberRows[complex128]()),
		newElement[line]("line", functionRows(associative(line.then))),
		newElement[page]("page", functionRows(associative(page.then))),
	}
}

func newElement[T any](name string, rows ...[]row) element {
	return element{name, reflect.TypeFor[T](), slices.Concat(anyRows[T](), irregularRows[T](), slices.Concat(rows...))}
}

func nameOf[T any]() string {
	return elements[slices.IndexFunc(elements, func(e element) bool { return e.typ == reflect.TypeFor[T]() })].name
}

// A line is the function x → Slope·x + Offset, with a count. Its size divides no frame.
type line struct{ Slope, Offset, Count uint16 }

// then is associative, and not commutative. An odd slope forgets nothing of what came before.
func (f line) then(g line) line {
	return line{(f.Slope | 1) * (g.Slope | 1), f.Offset*(g.Slope|1) + g.Offset, f.Count + g.Count}
}

// A page is larger than the smallest frame.
type page [lane.MinFrame/6 + 9]line

func (p page) then(q page) page {
	for i := range p {
		p[i] = p[i].then(q[i])
	}
	return p
}

// thresholds are the sizes in bytes at which calls change their algorithm, the cheap ones repeated.
var thresholds = slices.Concat(
	slices.Repeat([]int{lane.MinFrame, 2 * tuning.EagerPerRank, tuning.SharedEager, tuning.NATSMessage}, 12),
	slices.Repeat([]int{tuning.PieceBytes, tuning.LargeBlock, tuning.LeastRegion, tuning.SharedFrame, tuning.NetworkEager}, 3),
	[]int{tuning.NATSFrame},
)

// count returns a number of elements: mostly a few, and otherwise close to a threshold, which may
// apply to one rank's part or to all ranks' together.
func count[T any](d *draft) int {
	switch {
	case d.tiny || d.oneIn(3):
		return d.between(0, 2*d.team.size())
	case d.oneIn(2):
		return d.between(1, min(300, 20_000/view.SizeOf[T]()))
	}
	n := pick(d.dice, thresholds...) / view.SizeOf[T]() / pick(d.dice, 1, d.team.size())
	return max(0, pick(d.dice, n-1, n, n+1, d.between(n/2, 2*n)))
}

// values returns n elements. Floats are small whole numbers, which add up alike in any grouping; or
// they round in every sum; or they have NaNs, infinities and negative zeros among them too.
func values[T any](d *draft, n int) []T {
	number := func() float64 { return (d.Float64() - 0.5) * float64(int(1)<<d.IntN(8)) }
	switch rounds := number; d.IntN(5) {
	case 0, 1:
		number = func() float64 { return float64(d.between(-mostWhole, mostWhole)) }
	case 2:
		number = func() float64 {
			if d.oneIn(n/3 + 2) {
				return pick(d.dice, math.NaN(), math.Inf(1), math.Inf(-1), math.Copysign(0, -1))
			}
			return rounds()
		}
	}

	x := make([]T, n)
	switch x := any(x).(type) {
	case []collective.Float16:
		fillWith(x, func() collective.Float16 { return collective.NewFloat16(float32(number())) })
	case []float32:
		fillWith(x, func() float32 { return float32(number()) })
	case []float64:
		fillWith(x, number)
	case []complex128:
		fillWith(x, func() complex128 { return complex(number(), number()) })
	default:
		return randomBits[T](d.dice, n)
	}
	return x
}

func fillWith[T any](x []T, next func() T) {
	for i := range x {
		x[i] = next()
	}
}

func randomBits[T any](d dice, n int) []T {
	words := make([]uint64, n*view.SizeOf[T]()/8+1)
	fillWith(words, d.Uint64)
	x := make([]T, n)
	copy(view.Bytes(x), view.Bytes(words))
	return x
}

// Up to mostTerms products of two whole numbers up to mostWhole add up exactly in a float32.
const (
	mostWhole = 4
	mostTerms = 1 << 24 / (mostWhole * mostWhole)
)

// addsExactly reports whether sums of x, and of its products with another such, never round.
func addsExactly[T any](x []T) bool {
	rounds := func(v float64) bool { return v != math.Trunc(v) || math.Abs(v) > mostWhole }
	return len(x) <= mostTerms && !slices.ContainsFunc(x, func(v T) bool {
		switch v := any(v).(type) {
		case collective.Float16:
			return rounds(float64(v.Float32()))
		case float32:
			return rounds(float64(v))
		case float64:
			return rounds(v)
		case complex128:
			return rounds(real(v)) || rounds(imag(v))
		}
		return false
	})
}
