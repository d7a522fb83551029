package random

import (
	"math/rand/v2"
	"slices"
	"time"
)

// dice make every choice, so that a seed decides them all.
type dice struct{ *rand.Rand }

func newDice(seed, stream uint64) dice { return dice{rand.New(rand.NewPCG(seed, stream))} }

func (d dice) oneIn(n int) bool { return d.IntN(n) == 0 }

// between returns a number from lo to hi, both included.
func (d dice) between(lo, hi int) int { return lo + d.IntN(hi-lo+1) }

// moment returns a time below most, and often far below.
func (d dice) moment(most time.Duration) time.Duration {
	return time.Duration(d.Int64N(int64(most))) >> d.IntN(4)
}

func pick[T any](d dice, choices ...T) T { return choices[d.IntN(len(choices))] }

// share returns counts that add up to total, and of which some are often zero.
func (d dice) share(total, parts int) []int {
	cuts := []int{0, total}
	for range parts - 1 {
		cut := d.between(0, total)
		if d.oneIn(4) {
			cut = pick(d, cuts...)
		}
		cuts = append(cuts, cut)
	}
	slices.Sort(cuts)
	counts := make([]int, parts)
	for i := range counts {
		counts[i] = cuts[i+1] - cuts[i]
	}
	return counts
}

// cut returns consecutive pieces of x with the given lengths.
func cut[T any](x []T, counts []int) [][]T {
	pieces := make([][]T, len(counts))
	for i, n := range counts {
		pieces[i], x = x[:n], x[n:]
	}
	return pieces
}

// cutEvenly returns x in the given number of equal pieces.
func cutEvenly[T any](x []T, parts int) [][]T {
	return cut(x, slices.Repeat([]int{len(x) / parts}, parts))
}

// start returns where piece i starts.
func start(counts []int, i int) int {
	at := 0
	for _, n := range counts[:i] {
		at += n
	}
	return at
}
