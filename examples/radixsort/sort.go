package main

import (
	"context"
	"math/bits"

	"github.com/rankfold/rankfold/collective"
)

// A histogram counts the keys that have each digit, which is one of their bytes.
type histogram [256]int

// radixSort sorts an array whose layout is contiguous.
func radixSort(ctx context.Context, keys *collective.Array[uint32]) error {
	largest, err := collective.AllReduce(ctx, keys, collective.Max)
	if err != nil {
		return err
	}
	local, grouped := keys.Local(), make([]uint32, len(keys.Local()))
	for shift := 0; shift < bits.Len32(largest); shift += 8 {
		mine := groupByDigit(grouped, local, shift)
		counts, err := destinations(ctx, keys, mine)
		if err != nil {
			return err
		}
		if _, _, err := collective.AllToAllV(ctx, keys.Team(), local, grouped, counts); err != nil {
			return err
		}
		// The keys came in order of sender and then of digit, and belong the other way round.
		groupByDigit(grouped, local, shift)
		copy(local, grouped)
	}
	return nil
}

// destinations returns how many of this rank's keys go to each rank. A key's place is after all keys
// with a smaller digit, and after those with the same digit on lower ranks.
func destinations(ctx context.Context, keys *collective.Array[uint32], mine histogram) ([]int, error) {
	team := keys.Team()
	var all, lower histogram
	if err := collective.AllReduceEach(ctx, team, all[:], mine[:], collective.Sum); err != nil {
		return nil, err
	}
	if err := collective.PrefixReduceEach(ctx, team, lower[:], mine[:], collective.Sum, collective.Exclusive()); err != nil {
		return nil, err
	}
	counts := make([]int, team.Size())
	for digit, start := range all.starts() {
		for i := range mine[digit] {
			counts[keys.Owner(start+lower[digit]+i)]++
		}
	}
	return counts, nil
}

// groupByDigit copies src to dst in order of digit, and keeps the order of keys whose digits are equal.
func groupByDigit(dst, src []uint32, shift int) (h histogram) {
	for _, key := range src {
		h[byte(key>>shift)]++
	}
	next := h.starts()
	for _, key := range src {
		digit := byte(key >> shift)
		dst[next[digit]] = key
		next[digit]++
	}
	return h
}

// starts returns how many keys have a smaller digit than each.
func (h *histogram) starts() (below histogram) {
	for digit := 1; digit < len(h); digit++ {
		below[digit] = below[digit-1] + h[digit-1]
	}
	return below
}
