package devicetest

import (
	"encoding/binary"
	"math"
	"math/rand/v2"
	"sync"

	"github.com/rankfold/rankfold/internal/arith/half"
	"github.com/rankfold/rankfold/internal/arith/number"
	"github.com/rankfold/rankfold/internal/arith/op"
)

// An input is the elements of a fold, and for a dot product their factors.
type input struct{ x, y []byte }

func (in input) slice(o operator, lo, hi int) input {
	in.x = in.x[lo*o.ElemSize : hi*o.ElemSize]
	if in.y != nil {
		in.y = in.y[lo*o.ElemSize : hi*o.ElemSize]
	}
	return in
}

// A flavour is a kind of seeded values.
type flavour string

const (
	ordinary flavour = "ordinary" // the result keeps changing, and a wrong order shows
	tiny     flavour = "tiny"     // zeros of both signs and subnormals
	gaps     flavour = "gappy"    // one in eight is a NaN
	wild     flavour = "wild"     // any bits, with many infinities, NaNs and zeros
	whole    flavour = "whole"    // so plain that every order gives the same value
)

func (o operator) flavours() []flavour {
	if o.Type.IsInteger() || o.Kind == op.Func {
		return []flavour{ordinary, wild}
	}
	return []flavour{ordinary, tiny, gaps, wild}
}

// A style is what values must be like to keep an operator's result from settling.
type style uint8

const (
	summed style = iota
	multiplied
	falling
	rising
	mostlySet
	mostlyClear
)

var styles = [op.KindCount]style{
	op.Prod: multiplied, op.Min: falling, op.MinIgnoreNaN: falling, op.Max: rising, op.MaxIgnoreNaN: rising,
	op.And: mostlySet, op.LogicalAnd: mostlySet, op.Or: mostlyClear, op.LogicalOr: mostlyClear,
}

// A recipe names a run of seeded values.
type recipe struct {
	t       op.Type
	size    int
	style   style
	flavour flavour
	n       int
	seed    uint64
}

var cooked sync.Map

// values returns n seeded elements, which must not be changed.
func (o operator) values(f flavour, n int) input {
	r := recipe{o.Type, o.ElemSize, styles[o.Kind], f, n, 1}
	in := input{x: r.cook()}
	if o.Form == op.Dot {
		r.seed++
		in.y = r.cook()
	}
	return in
}

func (r recipe) cook() []byte {
	if known, ok := cooked.Load(r); ok {
		return known.([]byte)
	}
	random := rand.New(rand.NewPCG(r.seed, uint64(r.n)))
	x := make([]byte, 0, r.n*r.size+8)
	for i := range r.n {
		switch {
		case r.t.IsComplex() && r.style == multiplied && r.flavour == ordinary:
			sin, cos := math.Sincos(7 * random.Float64())
			x = appendFloat(appendFloat(x, number.Part(r.t), cos), number.Part(r.t), sin)
		case r.t.IsComplex() && r.style == multiplied && r.flavour == whole:
			x = appendFloat(appendFloat(x, number.Part(r.t), 0), number.Part(r.t), sign(random))
		case r.t.IsComplex():
			x = r.appendFloat(r.appendFloat(x, random, i), random, i)
		case r.t.IsFloat():
			x = r.appendFloat(x, random, i)
		default:
			x = appendBits(x, r.size, r.integer(random, i))
		}
	}
	cooked.Store(r, x)
	return x
}

func (r recipe) integer(random *rand.Rand, i int) uint64 {
	bits, width := random.Uint64(), 8*r.size
	var rareBit uint64
	if random.IntN(r.n) < width/2 {
		rareBit = 1 << random.IntN(width)
	}
	// The drift crosses the middle of the range, where signed and unsigned order part.
	drift := uint64((0.05+0.8*float64(i)/float64(r.n)+0.1*random.Float64())*0x1p63) << 1 >> (64 - width)
	if r.t.IsSigned() {
		drift ^= 1 << (width - 1)
	}
	if r.flavour == wild && r.t != op.Opaque {
		top := uint64(1) << (width - 1)
		return [...]uint64{0, 1, top, top - 1, math.MaxUint64, bits, bits, bits}[random.IntN(8)]
	}
	return [...]uint64{
		summed: bits, multiplied: bits | 1, falling: ^drift, rising: drift, mostlySet: ^rareBit, mostlyClear: rareBit,
	}[r.style]
}

func (r recipe) appendFloat(x []byte, random *rand.Rand, i int) []byte {
	t := number.Part(r.t)
	top := uint64(1) << (8*t.Size() - 1)
	signBit, fraction := random.Uint64()&top, random.Uint64()&(1<<fractionBits[t]-1)
	infinity := (top - 1) >> fractionBits[t] << fractionBits[t]
	switch {
	case r.flavour == tiny:
		return appendBits(x, t.Size(), signBit|[...]uint64{0, 0, 1, fraction, 2 * fraction}[random.IntN(5)])
	case r.flavour == gaps && random.IntN(8) == 0:
		return appendBits(x, t.Size(), signBit|infinity|max(fraction, 1))
	case r.flavour == wild && random.IntN(2) == 0:
		choices := [...]uint64{0, 0, infinity, infinity - 1, infinity | max(fraction, 1), fraction, random.Uint64()}
		return appendBits(x, t.Size(), signBit|choices[random.IntN(len(choices))])
	}
	return appendFloat(x, t, r.float(random, i))
}

func (r recipe) float(random *rand.Rand, i int) float64 {
	drift := 200*float64(i)/float64(r.n) - 100 + 10*random.Float64()
	rare := random.IntN(r.n) < 2
	switch {
	case r.style == multiplied && r.flavour == whole && rare:
		return 2
	case r.style == multiplied && r.flavour == whole:
		return sign(random)
	case r.flavour == whole:
		return sign(random) * float64(1+random.IntN(2))
	case r.style == multiplied: // a walk that stays within float16's range
		return sign(random) * math.Exp((random.Float64()-0.5)*min(1, 6/math.Sqrt(float64(r.n))))
	case r.style == falling:
		return -drift
	case r.style == rising:
		return drift
	case r.style == mostlySet && rare, r.style == mostlyClear && !rare:
		return 0 * sign(random)
	case r.style == summed && i%11 == 2 && r.seed == 1:
		return 0x1p14 // costs its neighbours bits that even a half's result would show
	case r.style == summed && i%11 == 7 && r.seed == 1:
		return -0x1p14
	}
	return sign(random) * math.Ldexp(1+random.Float64(), random.IntN(10)-13)
}

func sign(random *rand.Rand) float64 { return float64(2*random.IntN(2) - 1) }

var fractionBits = [op.TypeCount]int{op.Float16: 10, op.BFloat16: 7, op.Float32: 23, op.Float64: 52}

func appendBits(x []byte, size int, bits uint64) []byte {
	return binary.LittleEndian.AppendUint64(x, bits)[:len(x)+size]
}

func appendFloat(x []byte, t op.Type, v float64) []byte {
	switch t {
	case op.Float16:
		return binary.LittleEndian.AppendUint16(x, half.Narrow16(float32(v)))
	case op.BFloat16:
		return binary.LittleEndian.AppendUint16(x, half.NarrowB16(float32(v)))
	case op.Float32:
		return binary.LittleEndian.AppendUint32(x, math.Float32bits(float32(v)))
	}
	return binary.LittleEndian.AppendUint64(x, math.Float64bits(v))
}

// floats returns the values in x; a complex element gives two.
func floats(t op.Type, x []byte) []float64 {
	t = number.Part(t)
	values := make([]float64, len(x)/t.Size())
	for i := range values {
		switch b := x[i*t.Size():]; t {
		case op.Float16:
			values[i] = float64(half.Widen16(binary.LittleEndian.Uint16(b)))
		case op.BFloat16:
			values[i] = float64(half.WidenB16(binary.LittleEndian.Uint16(b)))
		case op.Float32:
			values[i] = float64(math.Float32frombits(binary.LittleEndian.Uint32(b)))
		default:
			values[i] = math.Float64frombits(binary.LittleEndian.Uint64(b))
		}
	}
	return values
}

func pack(t op.Type, values ...float64) []byte {
	x := make([]byte, 0, len(values)*t.Size()+8)
	for _, v := range values {
		x = appendFloat(x, t, v)
	}
	return x
}
