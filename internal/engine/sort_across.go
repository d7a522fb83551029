package engine

import (
	"math/bits"
	"slices"

	"github.com/rankfold/rankfold/internal/device"
	"github.com/rankfold/rankfold/internal/engine/exchange"
	"github.com/rankfold/rankfold/internal/memory/view"
	"github.com/rankfold/rankfold/internal/tuning"
)

// Sorting across ranks splits exactly. A border is the place in the global order where one rank's part
// ends and the next one's starts. The ranks find the key at each border together, a digit at a time, by
// adding up how many of their keys lie below each candidate. Keys equal to a border's go to its left
// from the lowest ranks first, which keeps the order stable. So each rank receives just as many pairs as
// it gives, whatever the keys, and each pair travels once. It then merges the runs that it has received.
//
// On P ranks, a round sums at most max(P, tuning.SortCandidates) counts. Keys of 64 bits take at most 7
// rounds on two ranks, and 16 on 64. The search ends early once no border lies among equal keys.

// A border is found once its ordinal has all its digits, or no key equal to it belongs to its left.
type border struct {
	place   int    // how many keys of all ranks belong to its left
	ordinal uint64 // the largest so far that has no more keys below it than that
	below   int    // how many it has
}

// ties returns how many keys belong to the left of b though they are not below its ordinal.
func (b border) ties() int { return b.place - b.below }

// sortAcrossRanks is collective. Given each rank's pairs in order, it returns this rank's part of the
// order of all, in the same memory. Equal keys are in the order of the ranks that had them.
func (s site) sortAcrossRanks(sorted pairs, bits int) pairs {
	if s.size == 1 {
		return sorted
	}
	sends := s.countsToSend(sorted, s.findBorders(sorted, bits))
	receives := s.swapCounts(sends)
	if s.ok() && sum(receives) != sorted.len() {
		s.check(exchange.ErrProtocol)
	}
	s.scoped(func() {
		received := s.takeLike(sorted)
		s.moveCounts(s.buffer(received.keys), s.buffer(sorted.keys), receives, sends, sorted.keyType.Size())
		if sorted.valueBytes > 0 {
			s.moveCounts(s.buffer(received.values), s.buffer(sorted.values), receives, sends, sorted.valueBytes)
		}
		s.mergeInto(sorted, received, receives, bits)
	})
	return sorted
}

// findBorders is collective, and returns the border after each rank but the last.
func (s site) findBorders(sorted pairs, keyBits int) []border {
	counts := gatherAll(s, sorted.len())
	_, err := asCounts(view.Bytes(counts))
	s.check(err)
	if keyBits == 0 || keyBits >= 8*sorted.keyType.Size() {
		keyBits = 8 * sorted.keyType.Size()
	}
	// The keys' ordinals have the same bits as that of 0, from keyBits up.
	common := device.Ordinal(sorted.keyType, 0) >> keyBits << keyBits
	borders, place := make([]border, s.size-1), 0
	for rank := range borders {
		place += counts[rank]
		borders[rank] = border{place: place, ordinal: common}
	}
	digitBits := max(bits.Len(uint(tuning.SortCandidates/len(borders)))-1, 1)
	hasTies := func(b border) bool { return b.ties() > 0 }
	for left := keyBits; left > 0 && s.ok() && slices.ContainsFunc(borders, hasTies); left -= digitBits {
		s.findDigit(sorted, borders, max(left-digitBits, 0), min(digitBits, left))
	}
	return borders
}

// findDigit is collective, and settles width bits of each border's ordinal, from bit shift up.
func (s site) findDigit(sorted pairs, borders []border, shift, width int) {
	each := 1<<width - 1
	candidates := make([]uint64, 0, each*len(borders))
	for _, b := range borders {
		for digit := range uint64(each) {
			candidates = append(candidates, b.ordinal|(digit+1)<<shift)
		}
	}
	below := s.countBelow(sorted, candidates)
	s.sumsOfAll(below)
	for i, candidate := range candidates {
		if b := &borders[i/each]; below[i] <= b.place {
			b.ordinal, b.below = candidate, below[i]
		}
	}
}

// countsToSend is collective, and returns how many of this rank's pairs belong to each rank.
func (s site) countsToSend(sorted pairs, borders []border) []int {
	ordinals := make([]uint64, 0, 2*len(borders))
	for _, b := range borders {
		ordinals = append(ordinals, b.ordinal, b.ordinal+1)
	}
	below := s.countBelow(sorted, ordinals)
	equal := make([]int, len(borders))
	for i, b := range borders {
		if b.ordinal+1 == 0 { // it has wrapped round, and should be above all
			below[2*i+1] = sorted.len()
		}
		equal[i] = below[2*i+1] - below[2*i]
	}
	equalUpToHere := slices.Clone(equal)
	s.sumsUpTo(equalUpToHere)

	sends, start := make([]int, s.size), 0
	for i, b := range borders {
		tiesLeft := b.ties() - (equalUpToHere[i] - equal[i])
		end := below[2*i] + min(max(tiesLeft, 0), equal[i])
		if end < start {
			s.check(exchange.ErrProtocol)
		}
		sends[i], start = end-start, end
	}
	sends[len(borders)] = sorted.len() - start
	return sends
}

// countBelow returns how many of this rank's keys lie below each ordinal.
func (s site) countBelow(sorted pairs, ordinals []uint64) []int {
	counts := make([]int, len(ordinals))
	s.do(func() error { return s.dev.Search(sorted.keyType, sorted.keys, ordinals, counts) })
	return counts
}
