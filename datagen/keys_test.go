package datagen_test

import (
	"math"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"

	"github.com/rankfold/rankfold/datagen"
)

func keys[T datagen.Real](t *testing.T, seed uint64, n, multiplicity int) []T {
	t.Helper()
	f, err := datagen.Keys[T](seed, n, multiplicity)
	if err != nil {
		t.Fatal(err)
	}
	return first(n, f)
}

// Rules: DATA-6.
func TestEveryKeyAppearsExactlyMultiplicityTimes(t *testing.T) {
	sizes := []int{1000, 1023, 1024, 1025, 10_000, 65_537, 99_999, 100_000, 1_000_000}
	for n := range 130 {
		sizes = append(sizes, n)
	}
	for _, n := range sizes {
		for _, m := range []int{1, 5, 10, math.MaxInt} {
			counts := make([]int, n)
			for _, key := range keys[int](t, uint64(n), n, m) {
				counts[key]++
			}
			left := n
			for key, got := range counts {
				if got != min(m, left) {
					t.Fatalf("%d values of multiplicity %d: key %d appears %d times, want %d", n, m, key, got, min(m, left))
				}
				left -= got
			}
		}
	}
}

// neighbours counts the neighbouring pairs that are equal, and those that ascend.
func neighbours(keys []int) (counts [2]float64) {
	for i := 1; i < len(keys); i++ {
		if keys[i-1] == keys[i] {
			counts[0]++
		} else if keys[i-1] < keys[i] {
			counts[1]++
		}
	}
	return counts
}

// The spread is compared as well as the mean: a weak shuffle can be right on average and
// far off for each seed.
//
// Rules: DATA-7.
func TestNeighboursAreAsAfterAFairShuffle(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 2))
	for n := 10; n <= 1_000_000 && (n <= 10_000 || !testing.Short()); n *= 10 {
		seeds := min(max(1_000_000/n, 3), 2000)
		for _, m := range []int{1, 5, 10} {
			equal := float64(m - 1) // expected, when m divides n
			expected := [2]float64{equal, (float64(n-1) - equal) / 2}
			variance := [2]float64{equal, float64(n+1)/12 + equal} // at most
			var drift, ours, fair [2]float64
			for seed := range seeds {
				k := keys[int](t, uint64(seed), n, m)
				got := neighbours(k)
				random.Shuffle(n, func(i, j int) { k[i], k[j] = k[j], k[i] })
				shuffled := neighbours(k)
				for i, want := range expected {
					drift[i] += got[i] - want
					ours[i] += (got[i] - want) * (got[i] - want)
					fair[i] += (shuffled[i] - want) * (shuffled[i] - want)
				}
			}
			for i, name := range []string{"equal", "ascending"} {
				if math.Abs(drift[i]) > 4*math.Sqrt(variance[i]*float64(seeds)) {
					t.Errorf("n %d, m %d: %s neighbours are off by %v a seed", n, m, name, drift[i]/float64(seeds))
				}
				if seeds >= 100 && ours[i] > fair[i]*(1+10/math.Sqrt(float64(seeds))) {
					t.Errorf("n %d, m %d: %s neighbours vary %v times as much as is fair", n, m, name, ours[i]/fair[i])
				}
			}
		}
	}
}

// Rules: DATA-7.
func TestEveryOrderOfAFewKeysIsEquallyLikely(t *testing.T) {
	const orders, each = 24, 400
	counts := map[[4]uint8]float64{}
	for seed := range uint64(orders * each) {
		counts[[4]uint8(keys[uint8](t, seed, 4, 1))]++
	}
	var chiSquared float64
	for _, count := range counts {
		chiSquared += (count - each) * (count - each) / each
	}
	if len(counts) != orders || chiSquared > 49.7 { // exceeded once in 1000 at 23 degrees of freedom
		t.Errorf("%d orders appear, with chi-squared %v", len(counts), chiSquared)
	}
}

func checkCapacity[T datagen.Real](t *testing.T, capacity int) {
	t.Helper()
	if _, err := datagen.Keys[T](1, 3*capacity, 3); err != nil {
		t.Errorf("%T: %v", T(0), err)
	}
	if _, err := datagen.Keys[T](1, 3*capacity+1, 3); err == nil || !strings.Contains(err.Error(), "the type holds") {
		t.Errorf("%T: one key too many gives %v", T(0), err)
	}
	if capacity <= 1<<16 {
		all := keys[T](t, 1, capacity, 1)
		slices.Sort(all)
		if distinct := len(slices.Compact(all)); distinct != capacity {
			t.Errorf("%T: %d distinct keys, want %d", T(0), distinct, capacity)
		}
	}
}

// Rules: DATA-8.
func TestKeysFillTheirTypeAndNoMore(t *testing.T) {
	checkCapacity[int8](t, 1<<8)
	checkCapacity[uint8](t, 1<<8)
	checkCapacity[int16](t, 1<<16)
	checkCapacity[uint16](t, 1<<16)
	checkCapacity[int32](t, 1<<32)
	checkCapacity[datagen.ForBFloat16](t, 1<<8)
	checkCapacity[datagen.ForFloat16](t, 1<<11)
	checkCapacity[float32](t, 1<<24)
	checkCapacity[float64](t, 1<<53)

	f, err := datagen.Keys[int64](1, math.MaxInt, 1)
	if err != nil || f(math.MaxInt-1) < 0 || f(0) == f(1) {
		t.Errorf("the longest shuffle fails: %v", err)
	}
}

// Rules: DATA-8.
func TestKeysRefuseBadArguments(t *testing.T) {
	for _, c := range [][2]int{{10, 0}, {10, -1}, {-1, 1}} {
		if _, err := datagen.Keys[int](1, c[0], c[1]); err == nil {
			t.Errorf("count %d and multiplicity %d are accepted", c[0], c[1])
		}
	}
	f, _ := datagen.Keys[int](1, 10, 1)
	defer func() {
		if recover() == nil {
			t.Error("an index out of range does not panic")
		}
	}()
	f(10)
}
