package tree

import (
	"encoding/binary"
	"math/bits"
	"math/rand/v2"
	"testing"
)

// mixer is neither associative nor commutative, so any other tree gives other bits.
type mixer struct{}

func mix(left, right uint64) uint64 { return bits.RotateLeft64(left*0x9e3779b97f4a7c15, 23) + right*3 }

func (mixer) Merge(dst, left, right []byte) {
	binary.LittleEndian.PutUint64(dst, mix(binary.LittleEndian.Uint64(left), binary.LittleEndian.Uint64(right)))
}

func fold(start, end int) uint64 {
	if end-start == 1 {
		return uint64(start) + 1
	}
	middle := start + 1<<(bits.Len(uint(end-start-1))-1)
	return mix(fold(start, middle), fold(middle, end))
}

// randomCover builds the cover of [start, end) from pieces cut at random.
func randomCover(random *rand.Rand, rule Rule, start, end int) *Cover {
	var c Cover
	c.Reset(rule, start)
	if end-start > 4 {
		cut := start + random.IntN(end-start+1)
		left, right := randomCover(random, rule, start, cut), randomCover(random, rule, cut, end)
		if random.IntN(2) == 0 {
			right.Prepend(start, cut, left.Totals(), &c)
			return right
		}
		c.Append(left)
		c.Append(right)
		return &c
	}
	for i := start; i < end; i++ {
		c.Push(1, binary.LittleEndian.AppendUint64(nil, fold(i, i+1)))
	}
	return &c
}

func TestAnyCutsGiveTheSameTree(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 2))
	rule := Rule{Merger: mixer{}, Size: 8}
	for n := 1; n < 600; n++ {
		total := randomCover(random, rule, 0, n).Total(make([]byte, 8))
		if got, want := binary.LittleEndian.Uint64(total), fold(0, n); got != want {
			t.Fatalf("%d leaves: got %x, want %x", n, got, want)
		}
	}
}

func TestCoversStayLogarithmic(t *testing.T) {
	random := rand.New(rand.NewPCG(3, 4))
	rule := Rule{Merger: mixer{}, Size: 8}
	for range 300 {
		start, n := random.IntN(5000), random.IntN(1000)
		got := len(randomCover(random, rule, start, start+n).Totals()) / 8
		if got != rule.Count(start, start+n) || got > 2*bits.Len(uint(n)) {
			t.Fatalf("[%d, %d) has %d totals; Count says %d", start, start+n, got, rule.Count(start, start+n))
		}
	}
}

func TestFlatCoverMergesLeftToRight(t *testing.T) {
	var c Cover
	c.Reset(Rule{Merger: mixer{}, Size: 8, Flat: true}, 3)
	for _, v := range []uint64{5, 6, 7} {
		c.Push(int(v), binary.LittleEndian.AppendUint64(nil, v))
	}
	if got, want := binary.LittleEndian.Uint64(c.Totals()), mix(mix(5, 6), 7); got != want || c.End() != 21 {
		t.Fatalf("got %x up to %d, want %x up to 21", got, c.End(), want)
	}
}
