package fold_test

import (
	"math"
	"os"
	"slices"
	"testing"

	"github.com/rankfold/rankfold/fold"
	"github.com/rankfold/rankfold/internal/arith/op"
	"github.com/rankfold/rankfold/internal/memory/view"
	"github.com/rankfold/rankfold/internal/testing/vectors"
)

// Rules: LOCAL-2.
func TestExactVectors(t *testing.T) {
	cases, err := vectors.All()
	check(t, err)
	ran := 0
	for _, c := range cases {
		if c.Kind != op.ExactSum || c.Type.Size() < 4 {
			continue
		}
		ran++
		x, result := view.As[float64](c.Input()), func(e *fold.Exact) []byte { return view.Of(new(e.Float64())) }
		if c.Type == op.Float32 {
			x, result = nil, func(e *fold.Exact) []byte { return view.Of(new(e.Float32())) }
			for _, v := range view.As[float32](c.Input()) {
				x = append(x, float64(v))
			}
		}
		var whole, backwards, rest, empty fold.Exact
		whole.Add(x...)
		for _, v := range slices.Backward(x[:len(x)/2]) {
			backwards.Add(v)
		}
		rest.Add(x[len(x)/2:]...)
		backwards.Merge(&rest)
		backwards.Merge(&empty)
		check(t, c.CheckReduce(result(&whole)))
		check(t, c.CheckReduce(result(&backwards)))
	}
	if ran < 20 {
		t.Errorf("only %d cases ran", ran)
	}
}

// Rules: LOCAL-2.
func TestExactRoundsOnceToFloat32(t *testing.T) {
	for _, c := range []struct {
		x    []float64
		want uint32
	}{
		{[]float64{1, 0x1p-24}, 0x3f800000},
		{[]float64{1, 0x1p-24, 0x1p-1074}, 0x3f800001},
		{[]float64{0x1p-150, 0x1p-1074}, 1},
		{[]float64{-0x1p-1074}, 0x80000000},
		{[]float64{math.MaxFloat64, math.MaxFloat64}, 0x7f800000},
	} {
		var e fold.Exact
		e.Add(c.x...)
		if got := math.Float32bits(e.Float32()); got != c.want {
			t.Errorf("%x: got %x, want %x", c.x, got, c.want)
		}
	}
}

// Rules: LOCAL-2.
func TestExactHoldsAnyCount(t *testing.T) {
	var up, down fold.Exact
	up.Add(math.MaxFloat64, 0x1p-1074)
	down.Add(-math.MaxFloat64)
	for range 62 {
		up.Merge(&up)
		down.Merge(&down)
	}
	overflowed := up.Float64()
	if up.Merge(&down); !math.IsInf(overflowed, 1) || up.Float64() != 0x1p-1012 {
		t.Errorf("got %x and %x", overflowed, up.Float64())
	}
}

// Rules: LOCAL-2.
func TestExactAfterMoreAdditionsThanALimbCouldCount(t *testing.T) {
	if os.Getenv("RANKFOLD_TEST_LONG") == "" {
		t.Skip("set RANKFOLD_TEST_LONG=1")
	}
	const v = 1<<53 - 1 // it fills a whole limb
	var e fold.Exact
	few := slices.Repeat([]float64{v}, 32)
	for range 1 << 27 {
		e.Add(few...)
	}
	if got := e.Float64(); got != v<<32 {
		t.Errorf("got %x", got)
	}
}
