package device

import (
	"slices"
	"testing"

	"github.com/rankfold/rankfold/internal/arith/op"
)

func TestAScaleHasLimbsOnlyWhereValuesAre(t *testing.T) {
	for _, c := range []struct {
		name      string
		typ       op.Type
		exponents []int
		phase     int
		places    []uint8
	}{
		{"no numbers", op.Float32, []int{255}, 0, []uint8{0}},
		{"32 binary orders", op.Float32, []int{100, 131}, 29, []uint8{4, 5}},
		{"33 binary orders", op.Float16, []int{99, 131}, 29, []uint8{3, 4, 5}},
		{"the same of float64", op.Float64, []int{1000, 1031}, 25, []uint8{32, 33, 34}},
		{"both ends of float64", op.Float64, []int{0, 2046}, 2, []uint8{0, 1, 2, 63, 64, 65}},
	} {
		seen := new(Exponents)
		for _, exponent := range c.exponents {
			seen[exponent] = 1
		}
		s := ScaleFor(c.typ, seen)
		if places := s.PlaceOf[:s.Limbs]; s.Phase != c.phase || !slices.Equal(places, c.places) {
			t.Errorf("%s: the phase is %d, and the places are %v", c.name, s.Phase, places)
		}
	}
}
