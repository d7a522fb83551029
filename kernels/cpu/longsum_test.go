package cpu

import (
	"bytes"
	"math"
	"slices"
	"testing"

	"github.com/rankfold/rankfold/internal/arith/op"
	"github.com/rankfold/rankfold/internal/memory/view"
)

// The sum starts as it would stand after mostLoad additions, which would take seconds.
func TestALongSumCarriesBeforeItsLimbsOverflow(t *testing.T) {
	const v = 1<<53 - 1
	var s LongSum
	s.Add([]float64{v})
	for i := range s.words[1:] {
		s.words[1+i] *= mostLoad
	}
	s.load = mostLoad
	s.Add([]float64{v})
	if largest := slices.Max(s.words[:]); largest > limbMask || s.load != 1 || s.Float64() != v*(mostLoad+1) {
		t.Errorf("the largest limb is %x, the load %d, and the sum %x", largest, s.load, s.Float64())
	}
}

func TestLengthenTakesTheSumOfAnyCountOfFloat32s(t *testing.T) {
	long := Builtin(op.ExactSum, op.Float32, op.Plain, op.Tree)
	for _, v := range []float32{math.MaxFloat32, -math.MaxFloat32} {
		got, want := make([]byte, long.PartialSize), make([]byte, long.PartialSize)
		long.Lift(want, view.Of(&v))
		for range 46 {
			long.Merge(want, want, want)
		}
		shortSumOf(op.Float32).Lengthen(got, view.Of(&doubled{float64(v) * (1 << 46), 0}))
		if long.Merge(got, got, make([]byte, len(got))); !bytes.Equal(got, want) {
			t.Errorf("got %x, want %x", got, want)
		}
	}
}
