package signature

import (
	"reflect"
	"slices"
	"testing"

	"github.com/rankfold/rankfold/internal/arith/elem"
	"github.com/rankfold/rankfold/internal/memory/view"
)

func TestEveryBitShowsInTheDigestAndInAMismatch(t *testing.T) {
	base := Of(AllReduceEach, elem.Of[float32](), 100)
	base.Call = 7
	seen := map[uint64]bool{base.Digest(): true}
	for bit := range 8 * view.SizeOf[Signature]() {
		changed := *base
		view.Of(&changed)[bit/8] ^= 1 << (bit % 8)
		if seen[changed.Digest()] {
			t.Errorf("bit %d gives a digest that another signature has", bit)
		}
		seen[changed.Digest()] = true
		m := Compare([]Claim{*base.Claim(), *changed.Claim(), *base.Claim()})
		if m == nil || !slices.Equal(m.Ranks, []int{1}) {
			t.Errorf("bit %d: got %v", bit, m)
		}
	}
	if m := Compare([]Claim{*base.Claim(), *base.Claim()}); m != nil {
		t.Errorf("equal claims: %v", m)
	}
}

func TestASignatureIsWholeWordsWithNoPadding(t *testing.T) {
	var size uintptr
	for field := range reflect.TypeFor[Signature]().Fields() {
		size += field.Type.Size()
	}
	if int(size) != 8*len(keys) || int(size) != view.SizeOf[Signature]() {
		t.Errorf("its fields have %d bytes, it has %d, and the digest reads %d", size, view.SizeOf[Signature](), 8*len(keys))
	}
}

// A word of all ones mixes to -1 with any key, so these two sums differ by only 1.
func TestTheDefaultLayoutHasAnotherDigestThanBlockSizeZero(t *testing.T) {
	for count := range 64 {
		even, block := Of(NewArray, elem.Of[float32](), count), Of(NewArray, elem.Of[float32](), count)
		even.Root = EvenLayout
		if even.Digest() == block.Digest() {
			t.Errorf("with %d elements, both have the digest %#x", count, even.Digest())
		}
	}
}
