//go:build !race

// The race detector makes sync.Pool drop what it is given.

package fold_test

import (
	"testing"

	"github.com/rankfold/rankfold/fold"
)

func TestNothingAllocates(t *testing.T) {
	for _, n := range []int{0, 5, 100, 100_003} {
		x, dst := someFloats(1, n), make([]float64, n)
		allocs := testing.AllocsPerRun(10, func() {
			var e, other fold.Exact
			e.Add(fold.Sum(x), fold.Prod(x), fold.Min(x), fold.Max(x), fold.MinIgnoreNaN(x), fold.MaxIgnoreNaN(x), fold.Dot(x, x))
			fold.PrefixSum(dst, x)
			other.Add(x...)
			e.Merge(&other)
			other.Add(e.Float64(), float64(e.Float32()))
		})
		if allocs != 0 {
			t.Errorf("%d values: %v allocations", n, allocs)
		}
	}
}
