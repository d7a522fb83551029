package devicetest

import (
	"bytes"
	"encoding/binary"
	"errors"
	"math"

	"github.com/rankfold/rankfold/internal/arith/op"
	"github.com/rankfold/rankfold/internal/device"
	"github.com/rankfold/rankfold/spec/reference"
)

// A floatFormat works out a type's values from their fields, and never rounds. So the answers below are
// known by construction: a value, a tie between two neighbours, or the nearest value to either side of one.
type floatFormat struct {
	op.Type
	fraction int
}

var floatFormats = []floatFormat{{op.Float16, 10}, {op.BFloat16, 7}, {op.Float32, 23}, {op.Float64, 52}}

func (f floatFormat) sign() uint64 { return 1 << (8*f.Size() - 1) }

func (f floatFormat) infinity() uint64 { return (f.sign() - 1) >> f.fraction << f.fraction }

func (f floatFormat) bias() int { return int(f.infinity() >> f.fraction / 2) }

// value returns that of some bits without a sign. Infinity counts as the next power of two.
func (f floatFormat) value(bits uint64) float64 {
	exponent := max(int(bits>>f.fraction), 1)
	return math.Ldexp(float64(bits-uint64(exponent-1)<<f.fraction), exponent-f.bias()-f.fraction)
}

// bitsOf is the inverse of value, and reports whether the format has v.
func (f floatFormat) bitsOf(v float64) (uint64, bool) {
	exponent := max(math.Ilogb(v), 1-f.bias())
	steps := math.Ldexp(v, f.fraction-exponent)
	bits := uint64(exponent+f.bias()-1)<<f.fraction + uint64(steps)
	return bits, exponent <= f.bias() && steps == math.Trunc(steps) && (steps > 0 || v == 0)
}

// someBits returns all finite magnitudes of a half, and a sample of those of other types.
func (f floatFormat) someBits(r *rig) []uint64 {
	all := []uint64{0, 1, 1<<f.fraction - 1, 1 << f.fraction, f.infinity() - 1}
	for i := range uint64(1 << 15) {
		if f.Size() > 2 {
			i = r.random.Uint64N(f.infinity())
		}
		all = append(all, min(i, f.infinity()-1))
	}
	return all
}

// conversions returns inputs of one format, and what they must become in another.
func conversions(r *rig, to, from floatFormat) (x, want []byte) {
	add := func(source, result uint64) {
		resultOfNegative := result | to.sign()
		if result > to.infinity() {
			resultOfNegative = result
		}
		for _, pair := range [][2]uint64{{source, result}, {source | from.sign(), resultOfNegative}} {
			x = binary.LittleEndian.AppendUint64(x, pair[0])[:len(x)+from.Size()]
			want = binary.LittleEndian.AppendUint64(want, pair[1])[:len(want)+to.Size()]
		}
	}
	add(from.infinity(), to.infinity())
	for i := range min(uint64(1)<<from.fraction-1, 1023) {
		add(from.infinity()+1+i, to.infinity()|1<<(to.fraction-1))
		add(from.sign()-1-i, to.infinity()|1<<(to.fraction-1))
	}
	for _, source := range from.someBits(r) {
		add(source, to.nearest(from.value(source)))
	}
	for _, below := range to.someBits(r) {
		if to.fraction >= from.fraction {
			break
		}
		if tie, ok := from.bitsOf((to.value(below) + to.value(below+1)) / 2); ok {
			add(tie, below+below%2)
			add(tie-1, to.nearest(from.value(tie-1)))
			add(tie+1, to.nearest(from.value(tie+1)))
			if r.random.IntN(8) == 0 { // any one bit breaks a tie, whichever a step on the way would drop
				above := tie + 1<<r.random.IntN(from.fraction-to.fraction-1)
				add(above, to.nearest(from.value(above)))
			}
		}
	}
	return x, want
}

// nearest searches for the neighbours of v, and compares its distances from them, which are exact
// wherever they are close.
func (f floatFormat) nearest(v float64) uint64 {
	if bits, ok := f.bitsOf(v); ok {
		return bits
	}
	below, above := uint64(0), f.infinity()
	for above-below > 1 {
		if middle := (below + above) / 2; f.value(middle) <= v {
			below = middle
		} else {
			above = middle
		}
	}
	if down, up := v-f.value(below), f.value(above)-v; down < up || down == up && below%2 == 0 {
		return below
	}
	return above
}

func testConvert(r *rig) {
	r.mixing = false
	for _, to := range floatFormats {
		for _, from := range floatFormats {
			x, want := conversions(r, to, from)
			all := len(x) / from.Size()
			for _, n := range []int{0, 1, 1 + r.random.IntN(70), 2049, all} {
				r.checkConvert(device.Conversion{To: to.Type, From: from.Type}, x[:n*from.Size()], want[:n*to.Size()])
			}
		}
		r.checkMeans(to.Type)
	}

	r.begin("conversions that do not fit")
	dst, src := r.blank(24, 8), r.upload(noise(24), 8)
	for _, c := range []device.Conversion{{To: op.Float64, From: op.Float32}, {To: op.Int32, From: op.Float32}, {To: op.Float16, From: op.Float16, Count: 2}} {
		if err := r.dev.Convert(dst.Span, src.Span, c); !errors.Is(err, device.ErrSizes) {
			r.fail("%+v returns %v", c, err)
		}
	}
	r.expect("the destination", dst, bytes.Repeat([]byte{filler}, 24), 1)
}

func (r *rig) checkConvert(c device.Conversion, x, want []byte) {
	r.begin("%+v of %d bytes", c, len(x))
	dst, src := r.blank(len(want), c.To.Size()), r.upload(x, c.From.Size())
	if len(want) == len(x) && r.coin() {
		dst = src
	}
	r.must(r.dev.Convert(dst.Span, src.Span, c))
	r.expect("the result", dst, want, c.To.Size())
}

// checkMeans divides the sums of a value and some zeros.
func (r *rig) checkMeans(t op.Type) {
	const count = 7
	values, sum := noise(300*t.Size()), t.Accumulator()
	var sums, want []byte
	for at := 0; at < len(values); at += t.Size() {
		column := append(bytes.Clone(values[at:at+t.Size()]), make([]byte, (count-1)*t.Size())...)
		mean, err := reference.Reduce(op.Mean.String(), t.String(), column)
		r.must(err)
		o, total := r.Builtin(op.Sum, t, op.Plain, op.Tree), make([]byte, sum.Size())
		o.Lift(total, column[:t.Size()])
		o.Merge(total, total, make([]byte, sum.Size()))
		sums, want = append(sums, total...), append(want, mean...)
	}
	r.checkConvert(device.Conversion{To: t, From: sum, Count: count}, sums, want)
}
