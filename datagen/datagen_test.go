package datagen_test

import (
	"fmt"
	"math"
	"os"
	"slices"
	"strings"
	"testing"

	"github.com/rankfold/rankfold/datagen"
	"github.com/rankfold/rankfold/internal/arith/half"
	"github.com/rankfold/rankfold/spec/reference"
)

func first[T datagen.Real](n int, f func(int) T) []T {
	values := make([]T, n)
	for i := range values {
		values[i] = f(i)
	}
	return values
}

func ExampleKeys() {
	key, err := datagen.Keys[int32](1, 10, 3)
	if err != nil {
		fmt.Println(err)
		return
	}
	counts := map[int32]int{}
	for i := range 10 {
		counts[key(i)]++
	}
	fmt.Println(counts)
	// Output: map[0:3 1:3 2:3 3:1]
}

// row spells some elements as a row of the specification's table.
func row[T datagen.Real](name string, f func(int) T, verb string) string {
	text := "| " + name + " |"
	for _, i := range []int{0, 1, 2, 1 << 32} {
		text += fmt.Sprintf(" "+verb+" |", f(i))
	}
	return text
}

// Rules: DATA-1, DATA-2, DATA-3, DATA-4, DATA-5, DATA-6.
func TestBitsAreThoseOfTheSpecification(t *testing.T) {
	const seed = 0x0123456789abcdef
	text, err := os.ReadFile("../spec/test-data.md")
	if err != nil {
		t.Fatal(err)
	}
	gappy, _ := datagen.WithNaNs(seed, 0.3, datagen.Uniform[float32](seed))
	manyKeys, _ := datagen.Keys[int64](seed, 5_000_000_000, 5)
	fewKeys, _ := datagen.Keys[int8](seed, 10, 1)
	for _, got := range []string{
		row("uniform int8", datagen.Uniform[int8](seed), "%d"),
		row("uniform uint64", datagen.Uniform[uint64](seed), "%#x"),
		row("uniform float16", datagen.Uniform[datagen.ForFloat16](seed), "%x"),
		row("uniform float32", datagen.Uniform[float32](seed), "%x"),
		row("uniform float64", datagen.Uniform[float64](seed), "%x"),
		row("wide int32", datagen.Wide[int32](seed), "%d"),
		row("wide uint16", datagen.Wide[uint16](seed), "%d"),
		row("wide float16", datagen.Wide[datagen.ForFloat16](seed), "%x"),
		row("wide bfloat16", datagen.Wide[datagen.ForBFloat16](seed), "%x"),
		row("wide float32", datagen.Wide[float32](seed), "%x"),
		row("wide float64", datagen.Wide[float64](seed), "%x"),
		row("uniform float32, NaN share 0.3", gappy, "%x"),
		row("keys, N = 5·10^9, M = 5", manyKeys, "%d"),
		strings.Trim(fmt.Sprint(first(10, fewKeys)), "[]"),
	} {
		if !strings.Contains(string(text), got) {
			t.Errorf("the specification does not have %s", got)
		}
	}
}

// checkEven fails unless the values fall evenly into all the bins.
func checkEven[T datagen.Real](t *testing.T, f func(int) T, bins int, bin func(T) int) {
	t.Helper()
	const each = 1000
	counts := make([]float64, bins)
	for _, v := range first(bins*each, f) {
		counts[bin(v)]++
	}
	if slices.Min(counts) < each-5*math.Sqrt(each) || slices.Max(counts) > each+5*math.Sqrt(each) {
		t.Errorf("%T: uneven counts %v", T(0), counts)
	}
}

// Rules: DATA-3.
func TestUniformIsEven(t *testing.T) {
	type celsius float32
	checkEven(t, datagen.Uniform[float64](1), 50, func(v float64) int { return int(v * 50) })
	checkEven(t, datagen.Uniform[celsius](2), 64, func(v celsius) int { return int(v * 64) })
	checkEven(t, datagen.Uniform[int8](3), 256, func(v int8) int { return int(v) + 128 })
	checkEven(t, datagen.Uniform[uint](4), 16, func(v uint) int { return int(v >> 60) })
}

// Rules: DATA-4.
func TestWideShowsAWrongOrder(t *testing.T) {
	checkEven(t, datagen.Wide[float64](1), 60, func(v float64) int { return 2*(math.Ilogb(v)+14) + int(math.Float64bits(v)>>63) })
	shown := 0
	for seed := range uint64(100) {
		x := first(1000, datagen.Wide[float64](seed))
		var leftToRight float64
		for _, v := range x {
			leftToRight += v
		}
		if leftToRight != reference.Fold(x, func(a, b float64) float64 { return a + b }) {
			shown++
		}
	}
	if shown < 75 {
		t.Errorf("a left-to-right sum differs from the tree's for only %d seeds in 100", shown)
	}
}

func checkHeld[T datagen.Float](t *testing.T, narrow func(float32) uint16, widen func(uint16) float32) {
	t.Helper()
	for _, v := range slices.Concat(first(20_000, datagen.Uniform[T](1)), first(20_000, datagen.Wide[T](1))) {
		if got := widen(narrow(float32(v))); got != float32(v) {
			t.Fatalf("%T: %v narrows to %v", v, v, got)
		}
	}
}

func TestHalvesHoldTheirValuesExactly(t *testing.T) {
	checkHeld[datagen.ForFloat16](t, half.Narrow16, half.Widen16)
	checkHeld[datagen.ForBFloat16](t, half.NarrowB16, half.WidenB16)
}

// Rules: DATA-5.
func TestShareOfNaNs(t *testing.T) {
	const n = 100_000
	values := datagen.Uniform[float64](1)
	for _, share := range []float64{0, 0.01, 0.5, 1} {
		f, err := datagen.WithNaNs(1, share, values)
		if err != nil {
			t.Fatal(err)
		}
		var nans, hidden float64
		for i, v := range first(n, f) {
			if math.Float64bits(v) == 0x7ff8000000000000 {
				nans, hidden = nans+1, hidden+values(i)
			} else if v != values(i) {
				t.Fatalf("element %d is %v, want %v or the canonical NaN", i, v, values(i))
			}
		}
		if math.Abs(nans-n*share) > 4*math.Sqrt(n*share*(1-share)) || math.Abs(hidden-nans/2) > 4*math.Sqrt(nans/12) {
			t.Errorf("share %v: %v NaNs hide values that sum to %v", share, nans, hidden)
		}
	}
	for _, share := range []float64{-0.1, 1.1, math.NaN()} {
		if _, err := datagen.WithNaNs(1, share, values); err == nil {
			t.Errorf("a share of %v is accepted", share)
		}
	}
}

func BenchmarkElement(b *testing.B) {
	unique, _ := datagen.Keys[float64](1, 1<<28, 1)
	walked, _ := datagen.Keys[float64](1, 1<<28+1, 5)
	for name, f := range map[string]func(int) float64{
		"uniform": datagen.Uniform[float64](1), "wide": datagen.Wide[float64](1), "keys": unique, "keys at worst": walked,
	} {
		b.Run(name, func(b *testing.B) {
			for i := 0; b.Loop(); i++ {
				f(i & (1<<28 - 1))
			}
		})
	}
}
