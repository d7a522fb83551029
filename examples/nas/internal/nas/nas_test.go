package nas

import (
	"math"
	"testing"
)

func TestSkippingIsDrawing(t *testing.T) {
	drawn := RandomAfter(0)
	for n := range 1000 {
		if got, want := RandomAfter(n).Next(), drawn.Next(); got != want {
			t.Fatalf("after %d numbers: got %v, want %v", n, got, want)
		}
	}
}

func TestVerifyRefusesOtherResults(t *testing.T) {
	for got, isNear := range map[float64]bool{100: true, 100.5: true, 99.5: true, 102: false, 98: false, -100: false, math.NaN(): false} {
		if err := Verify(got, 100, 0.01); (err == nil) != isNear {
			t.Errorf("%v: got %v", got, err)
		}
	}
}
