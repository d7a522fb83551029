package fold_test

import (
	"fmt"
	"slices"

	"github.com/rankfold/rankfold/fold"
)

func ExampleSum() {
	x := slices.Repeat([]float32{0.1}, 10_000_000)
	var running float32
	for _, v := range x {
		running += v
	}
	fmt.Printf("%.0f, where a loop gives %.0f\n", fold.Sum(x), running)
	// Output: 1000000, where a loop gives 1087937
}

func ExamplePrefixSum() {
	x := []int{3, 1, 4, 1, 5}
	fold.PrefixSum(x, x)
	fmt.Println(x)
	// Output: [3 4 8 9 14]
}

func ExampleExact() {
	var sum, other fold.Exact
	sum.Add(1e100, 1)
	other.Add(-1e100)
	sum.Merge(&other)
	fmt.Println(sum.Float64())
	// Output: 1
}
