// Package sorttest has the keys that sorts are tried on, and a plain sort to compare them with. That
// compares keys as numbers, and knows nothing of the ordinals that devices work with.
package sorttest

import (
	"cmp"
	"math"
	"math/rand/v2"
	"slices"

	"github.com/rankfold/rankfold/internal/arith/half"
	"github.com/rankfold/rankfold/internal/arith/op"
	"github.com/rankfold/rankfold/internal/memory/view"
)

// Types are those that keys can have.
var Types = []op.Type{
	op.Int8, op.Int16, op.Int32, op.Int64, op.Uint8, op.Uint16, op.Uint32, op.Uint64,
	op.Float16, op.BFloat16, op.Float32, op.Float64,
}

// A Pattern is a way in which keys are spread.
type Pattern string

// The patterns.
const (
	Noise     Pattern = "noise"   // every bit is left to chance
	Special   Pattern = "special" // NaNs with payloads, infinities, zeros, subnormals and extremes, of both signs
	Few       Pattern = "few"     // five keys
	Clustered Pattern = "clustered"
	Half      Pattern = "half" // one key holds half of all places
	Sorted    Pattern = "sorted"
	Reversed  Pattern = "reversed"
	Constant  Pattern = "constant"
)

// Patterns lists them all.
var Patterns = []Pattern{Noise, Special, Few, Clustered, Half, Sorted, Reversed, Constant}

// Keys returns n keys. If bits is not 0, t is an integer type, and they are from 0 to below 2^bits.
func Keys(random *rand.Rand, t op.Type, p Pattern, n, bits int) []byte {
	common := [5]uint64{random.Uint64(), random.Uint64(), random.Uint64(), random.Uint64(), special(random, t)}
	keys, size := make([]byte, n*t.Size(), n*t.Size()+16), t.Size()
	for i := range n {
		key := random.Uint64()
		switch p {
		case Special:
			key = special(random, t)
		case Few:
			key = common[random.IntN(len(common))]
		case Clustered:
			key = common[0] ^ key>>random.IntN(64)>>(64-8*size)
		case Half:
			key = []uint64{key, common[4]}[random.IntN(2)]
		case Constant:
			key = common[4]
		}
		if bits > 0 {
			key &= 1<<bits - 1
		}
		copy(keys[i*size:][:size], view.Of(&key))
	}
	if p != Sorted && p != Reversed {
		return keys
	}
	order := Order(t, keys)
	if p == Reversed {
		slices.Reverse(order)
	}
	return Permute(keys, order)
}

var fractionBits = [op.TypeCount]int{op.Float16: 10, op.BFloat16: 7, op.Float32: 23, op.Float64: 52}

// special returns a key at an edge of its type. For an integer, whose fraction has no bits, those are the
// keys around 0 and around the change of sign.
func special(random *rand.Rand, t op.Type) uint64 {
	sign, fraction := uint64(1)<<(8*t.Size()-1), uint64(1)<<fractionBits[t]-1
	infinity, payload := sign-1-fraction, random.Uint64()&fraction
	edges := []uint64{0, 1, payload, fraction, fraction + 1, infinity - 1, infinity, infinity | 1, infinity | payload, sign - 1}
	return edges[random.IntN(len(edges))] | sign*random.Uint64N(2)
}

// Order returns the positions of the keys in the order that a sort must give them.
func Order(t op.Type, keys []byte) []int {
	type entry struct {
		key      uint64 // an integer that is extended to 64 bits, or a float64
		position int
	}
	entries := make([]entry, len(keys)/t.Size())
	for i := range entries {
		entries[i] = entry{widen(t, keys[i*t.Size():][:t.Size()]), i}
	}
	compare := cmp.Compare[uint64]
	if t.IsSigned() {
		compare = func(a, b uint64) int { return cmp.Compare(int64(a), int64(b)) }
	} else if t.IsFloat() {
		compare = compareFloats
	}
	slices.SortFunc(entries, func(a, b entry) int {
		if order := compare(a.key, b.key); order != 0 {
			return order
		}
		return a.position - b.position
	})
	order := make([]int, len(entries))
	for i, e := range entries {
		order[i] = e.position
	}
	return order
}

func widen(t op.Type, key []byte) (bits uint64) {
	copy(view.Of(&bits), key)
	switch unused := 64 - 8*len(key); {
	case t.IsSigned():
		return uint64(int64(bits<<unused) >> unused)
	case t == op.Float16:
		return math.Float64bits(float64(half.Widen16(uint16(bits))))
	case t == op.BFloat16:
		return math.Float64bits(float64(half.WidenB16(uint16(bits))))
	case t == op.Float32:
		return math.Float64bits(float64(math.Float32frombits(uint32(bits))))
	}
	return bits
}

func compareFloats(a, b uint64) int {
	switch x, y := math.Float64frombits(a), math.Float64frombits(b); {
	case math.IsNaN(x) || math.IsNaN(y):
		return cmp.Compare(y, x) // Compare has NaNs equal, and first
	case x == y:
		return cmp.Compare(math.Copysign(1, x), math.Copysign(1, y))
	default:
		return cmp.Compare(x, y)
	}
}

// Permute returns the elements at the positions that order lists, which are all of them.
func Permute(elements []byte, order []int) []byte {
	permuted, size := make([]byte, 0, len(elements)+16), len(elements)/max(len(order), 1)
	for _, position := range order {
		permuted = append(permuted, elements[position*size:][:size]...)
	}
	return permuted
}

// Values returns n values of a size. They are noise, so that one that is out of place shows.
func Values(random *rand.Rand, n, size int) []byte {
	words := make([]uint64, n*size/8+3)
	for i := range words {
		words[i] = random.Uint64()
	}
	return view.Bytes(words)[:n*size]
}
