package reference

import (
	"encoding/binary"
	"math"
	"math/big"
)

type (
	integer interface{ int64 | uint64 }
	float   interface{ float32 | float64 }
)

// A format reads an element's bytes into an accumulator of type A, and writes one back.
type format[A any] struct {
	size  int
	load  func(src []byte) A
	store func(dst []byte, v A)
}

// integerFormat holds an integer in 64 bits. Dropping the high ones at the end gives
// what wrapping at every step would.
func integerFormat[A integer](size int) format[A] {
	spare := 64 - 8*size
	return format[A]{
		size: size,
		load: func(src []byte) (v A) {
			for i := range size {
				v |= A(src[i]) << (8 * i)
			}
			return v << spare >> spare
		},
		store: func(dst []byte, v A) {
			for i := range size {
				dst[i] = byte(v >> (8 * i))
			}
		},
	}
}

var float32Format = format[float32]{
	size: 4,
	load: func(src []byte) float32 { return math.Float32frombits(binary.LittleEndian.Uint32(src)) },
	store: func(dst []byte, v float32) {
		bits := math.Float32bits(v)
		if v != v {
			bits = 0x7fc00000
		}
		binary.LittleEndian.PutUint32(dst, bits)
	},
}

var float64Format = format[float64]{
	size: 8,
	load: func(src []byte) float64 { return math.Float64frombits(binary.LittleEndian.Uint64(src)) },
	store: func(dst []byte, v float64) {
		bits := math.Float64bits(v)
		if v != v {
			bits = 0x7ff8000000000000
		}
		binary.LittleEndian.PutUint64(dst, bits)
	},
}

func complexFormat[A float](part format[A]) format[[2]A] {
	return format[[2]A]{
		size: 2 * part.size,
		load: func(src []byte) [2]A { return [2]A{part.load(src), part.load(src[part.size:])} },
		store: func(dst []byte, v [2]A) {
			part.store(dst, v[0])
			part.store(dst[part.size:], v[1])
		},
	}
}

// halfFormat is a 16-bit float: a sign, an exponent, and a fraction of the given width.
func halfFormat(fraction int) format[float32] {
	bias := 1<<(14-fraction) - 1
	infinity := 0x7fff >> fraction << fraction
	// step is the distance between neighbouring values of one biased exponent.
	step := func(exponent int) float64 { return math.Ldexp(1, exponent-bias-fraction) }

	decode := func(bits int) float64 {
		switch {
		case bits > infinity:
			return math.NaN()
		case bits == infinity:
			return math.Inf(1)
		}
		exponent := max(bits>>fraction, 1)
		return float64(bits-(exponent-1)<<fraction) * step(exponent)
	}
	encode := func(magnitude float64) int {
		if math.IsInf(magnitude, 0) {
			return infinity
		}
		exponent := max(math.Ilogb(magnitude), 1-bias) + bias
		return min((exponent-1)<<fraction+int(math.RoundToEven(magnitude/step(exponent))), infinity)
	}
	return format[float32]{
		size: 2,
		load: func(src []byte) float32 {
			bits := binary.LittleEndian.Uint16(src)
			return float32(math.Copysign(decode(int(bits&0x7fff)), float64(int16(bits))))
		},
		store: func(dst []byte, v float32) {
			bits := infinity | 1<<(fraction-1)
			if v == v {
				bits = int(math.Float32bits(v)>>31<<15) | encode(math.Abs(float64(v)))
			}
			binary.LittleEndian.PutUint16(dst, uint16(bits))
		},
	}
}

// exactSum adds without error, then rounds to precision bits. A sum that is subnormal
// has fewer bits than that, so it is never rounded twice.
func exactSum[A float](x []A, precision uint) A {
	const enough = 2098 + 64 // float64's whole range, and the carries of any count
	var notFinite A
	var term big.Float
	sum := big.NewFloat(math.Copysign(0, -1)).SetPrec(enough)
	for _, v := range x {
		if f := float64(v); math.IsNaN(f) || math.IsInf(f, 0) {
			notFinite += v
		} else {
			sum.Add(sum, term.SetFloat64(f))
		}
	}
	if notFinite != 0 {
		return notFinite
	}
	rounded, _ := sum.SetPrec(precision).Float64()
	return A(rounded)
}
