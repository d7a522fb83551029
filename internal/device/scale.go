package device

import (
	"slices"

	"github.com/rankfold/rankfold/internal/arith/op"
)

// Exponents has a 1 for each exponent field that occurs in some floats, once they are widened to their
// accumulator. Zeros count as infinities do, whose entry nobody reads.
type Exponents [2048]byte

// Finite returns the entries for the finite values of t.
func (e *Exponents) Finite(t op.Type) []byte {
	if t == op.Float64 {
		return e[:2047]
	}
	return e[:255]
}

// A Scale is a fixed-point format that holds the sums of some floats exactly, in few limbs.
//
// A finite float is a significand times 2^position of its accumulator's smallest subnormal. Add Phase
// to the position, and call the quotient by 32 its place and the remainder its shift. A limb counts
// the units of one place, and there are limbs only for the places in use. So one value that is far
// from the others costs a few limbs, and not all those between.
//
// A float32's significand, shifted, is added whole to the limb of its place. Of a float64's, that limb
// gets the low 32 bits and the next one the rest. A limb that wraps carries ±2^32 to the next. So each
// run of places ends with a limb that gets only carries, which MaxTallied values cannot make wrap.
//
// That leaves the low 32 bits of the last limb free, for the Saw flags of package op and SawMinusZero.
type Scale struct {
	Phase, Limbs int
	LimbAt       [MaxPlaces]uint8 // by place
	PlaceOf      [MaxPlaces]uint8 // by limb
}

const (
	// PlaceBits is how many positions share a place.
	PlaceBits = 32
	// MaxPlaces is enough for float64.
	MaxPlaces = 68
	// SawMinusZero is the one flag that package op lacks. With it, only a cell with no values has none.
	SawMinusZero = op.SawOtherThanMinusZero << 8
)

// ScaleFor returns the scale for values of t with those exponents. The largest ends its place, so
// that the 31 binary orders below it share its limbs.
func ScaleFor(t op.Type, seen *Exponents) (s Scale) {
	limbsOfValue := 1
	if t == op.Float64 {
		limbsOfValue = 2
	}
	var used [MaxPlaces]bool
	first := true
	for exponent, occurs := range slices.Backward(seen.Finite(t)) {
		if occurs == 0 {
			continue
		}
		position := max(exponent, 1) - 1
		if first {
			s.Phase, first = PlaceBits-1-position%PlaceBits, false
		}
		for limb := range limbsOfValue + 1 {
			used[(position+s.Phase)/PlaceBits+limb] = true
		}
	}
	for place, inUse := range used {
		if inUse {
			s.LimbAt[place], s.PlaceOf[s.Limbs] = uint8(s.Limbs), uint8(place)
			s.Limbs++
		}
	}
	s.Limbs = max(s.Limbs, 1) // for the flags
	return s
}
