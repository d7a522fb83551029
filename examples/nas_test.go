package examples_test

import (
	"fmt"
	"math"
	"os"
	"slices"
	"strconv"
	"strings"
	"testing"
)

// The published results are repeated here, so that a program cannot pass by its own word.

func checkCG(t *testing.T, output string) { checkLast(t, output, "zeta %g", 8.5971775078648, 1e-10) }

func checkMG(t *testing.T, output string) {
	checkLast(t, output, "residual %g", 5.307707005734e-5, 1e-8)
}

func checkIS(t *testing.T, output string) {
	const limit = 1 << 11
	state := uint64(314159265)
	keys := tabulate(1<<16, func(int) int {
		var sum uint64
		for range 4 {
			state = state * 1220703125 % (1 << 46)
			sum += state
		}
		return int(sum * limit >> 48)
	})
	var want strings.Builder
	for i := 1; i <= 10; i++ {
		keys[i], keys[i+10] = i, limit-i
		fmt.Fprintln(&want, "places", []int{0 + i, 18 + i, 346 + i, 64917 - i, 65463 - i})
	}
	checksum := 0
	for i, key := range slices.Sorted(slices.Values(keys)) {
		checksum += key * keys[i]
	}
	equal(t, output, fmt.Sprintf("%schecksum %d\nverified\n", &want, checksum))
}

// checkLast checks the result of the last iteration, which stands before the verdict.
func checkLast(t *testing.T, output, format string, published, tolerance float64) {
	results, verified := strings.CutSuffix(output, "\nverified\n")
	var got float64
	_, err := fmt.Sscanf(results[strings.LastIndex(results, "\n")+1:], format, &got)
	if !verified || err != nil || !(math.Abs(got-published) <= tolerance*published) {
		t.Errorf("got:\n%s\nwant it to end with %v, verified", output, published)
	}
}

func TestEveryNASClassOnAnyRanks(t *testing.T) {
	if os.Getenv("RANKFOLD_TEST_LONG") == "" {
		t.Skip("set RANKFOLD_TEST_LONG=1")
	}
	for _, name := range []string{"cg", "mg", "is"} {
		for _, class := range []string{"S", "W", "A"} {
			t.Run(name+"/"+class, func(t *testing.T) {
				want := output(t, name, "-class", class) // it fails unless it verifies
				for ranks := 2; ranks <= 7; ranks++ {
					equal(t, output(t, name, "-class", class, "-n", strconv.Itoa(ranks)), want)
				}
			})
		}
	}
}
