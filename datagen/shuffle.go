package datagen

import "math/bits"

// A Feistel network on only a few bits is visibly unfair, so short shuffles walk through
// a larger domain than they need.
const minShuffleBits = 10

// A shuffle is a permutation of [0, n) that can be read at any index. A Feistel network
// permutes the numbers below a power of two; applying it again until the number falls
// below n ("cycle walking") narrows that to a permutation of [0, n).
type shuffle struct {
	n                 uint64
	lowBits, highBits uint
	rounds            [4]struct{ high, low hash }
}

// A hash is a random member of the multiply-add-shift family.
type hash struct{ factor, addend uint64 }

func (h hash) of(x uint64, width uint) uint64 { return (h.factor*x + h.addend) >> (-width & 63) }

func newShuffle(seed, n uint64) *shuffle {
	width := uint(max(bits.Len64(max(n, 1)-1), minShuffleBits))
	s := &shuffle{n: n, lowBits: width / 2, highBits: width - width/2}
	for i := range s.rounds {
		round := &s.rounds[i]
		round.high.factor, round.high.addend = draw(seed, shuffleStream, 2*i)
		round.low.factor, round.low.addend = draw(seed, shuffleStream, 2*i+1)
	}
	return s
}

// at ends for any x below n, since x's cycle leads back to x at worst.
func (s *shuffle) at(x uint64) uint64 {
	high, low := x>>s.lowBits, x&(1<<s.lowBits-1)
	for {
		for i := range s.rounds {
			high ^= s.rounds[i].high.of(low, s.highBits)
			low ^= s.rounds[i].low.of(high, s.lowBits)
		}
		x = high<<s.lowBits | low
		if x < s.n {
			return x
		}
	}
}
