package status

import "math/bits"

// A Set holds ranks. Rank r is bit r%8 of byte r/8.
type Set []byte

// SetOf returns the set of some ranks.
func SetOf(ranks []int) (s Set) {
	for _, rank := range ranks {
		s.Add(rank)
	}
	return s
}

// Add puts a rank in the set.
func (s *Set) Add(rank int) {
	for len(*s) <= rank/8 {
		*s = append(*s, 0)
	}
	(*s)[rank/8] |= 1 << (rank % 8)
}

// Has reports whether a rank is in the set.
func (s Set) Has(rank int) bool { return rank/8 < len(s) && s[rank/8]&(1<<(rank%8)) != 0 }

// Below returns the set's ranks that a job of this size has, in ascending order.
func (s Set) Below(size int) (ranks []int) {
	for i, b := range s {
		for ; b != 0; b &= b - 1 {
			if rank := 8*i + bits.TrailingZeros8(b); rank < size {
				ranks = append(ranks, rank)
			}
		}
	}
	return ranks
}
