package half

import (
	"math"
	"testing"
)

var formats = []struct {
	name          string
	widen         func(uint16) float32
	narrow        func(float32) uint16
	one, inf, nan uint16
	smallest      float32
}{
	{"float16", Widen16, Narrow16, 0x3c00, 0x7c00, 0x7e00, 0x1p-24},
	{"bfloat16", WidenB16, NarrowB16, 0x3f80, 0x7f80, 0x7fc0, 0x1p-133},
}

// Rules: NAN-1.
func TestEveryHalfSurvivesWidening(t *testing.T) {
	for _, f := range formats {
		if f.widen(f.one) != 1 || f.widen(1) != f.smallest || !math.IsInf(float64(f.widen(f.inf)), 1) {
			t.Errorf("%s: 1, the smallest value or infinity widens wrongly", f.name)
		}
		for i := range 1 << 16 {
			want := uint16(i)
			if want&0x7fff > f.inf {
				want = f.nan
			}
			if got := f.narrow(f.widen(uint16(i))); got != want {
				t.Fatalf("%s: %04x comes back as %04x, want %04x", f.name, i, got, want)
			}
		}
		if got := f.narrow(math.Float32frombits(0xff800001)); got != f.nan {
			t.Errorf("%s: a NaN with only a low payload narrows to %04x", f.name, got)
		}
	}
}

// Rules: HALF-1.
func TestEveryMidpointRoundsToEven(t *testing.T) {
	for _, f := range formats {
		step := float64(f.smallest)
		for below := range f.inf {
			if below+1 < f.inf { // infinity stands one more step above the largest value
				step = float64(f.widen(below+1) - f.widen(below))
			}
			middle := float64(f.widen(below)) + step/2
			for _, c := range []struct {
				v    float32
				want uint16
			}{
				{float32(middle), below + below&1},
				{math.Nextafter32(float32(middle), 0), below},
				{math.Nextafter32(float32(middle), math.MaxFloat32), below + 1},
				{RoundToOdd(middle), below + below&1},
				{RoundToOdd(math.Nextafter(middle, 0)), below},
				{RoundToOdd(math.Nextafter(middle, math.MaxFloat64)), below + 1},
			} {
				if got, negated := f.narrow(c.v), f.narrow(-c.v); got != c.want || negated != c.want|0x8000 {
					t.Fatalf("%s: ±%x narrows to %04x and %04x, want %04x", f.name, c.v, got, negated, c.want)
				}
			}
		}
	}
}

func TestRoundToOddBeyondFloat32(t *testing.T) {
	for v, want := range map[float64]uint32{
		1e300: 0x7f7fffff, -1e300: 0xff7fffff, 1e-300: 1, -1e-300: 0x80000001, math.Inf(-1): 0xff800000,
	} {
		if got := math.Float32bits(RoundToOdd(v)); got != want {
			t.Errorf("%v gives %08x, want %08x", v, got, want)
		}
	}
	if got := RoundToOdd(math.NaN()); !math.IsNaN(float64(got)) {
		t.Errorf("NaN gives %v", got)
	}
}
