package table

import (
	"math/rand/v2"
	"slices"
	"strings"
	"testing"
)

func TestSplitAtAgreesWithStringsSplit(t *testing.T) {
	const alphabet = ",,+-1\x00\xac\xff" // the separator, its neighbours, and itself with the high bit
	random := rand.New(rand.NewPCG(1, 2))
	for i := range 4000 {
		text := make([]byte, i%200)
		for j := range text {
			text[j] = alphabet[random.IntN(len(alphabet))]
		}
		if got, want := splitAt(nil, string(text), ','), strings.Split(string(text), ","); !slices.Equal(got, want) {
			t.Fatalf("%q: got %q, want %q", text, got, want)
		}
	}
}
