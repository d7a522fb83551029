package mapping

import (
	"testing"

	"github.com/rankfold/rankfold/internal/memory/view"
)

func TestTheRuntimeAvoidsAddressesThatWereGivenBack(t *testing.T) {
	const size = 64 << 20
	array, err := Private(size)
	if err != nil {
		t.Fatal(err)
	}
	start := view.Address(array.Bytes())
	array.Retire()
	for giveBackOldest() {
	}
	for range 200 { // enough to fill every hole above the array's
		m, err := allocate(ForRuntime, size/4)
		if err != nil {
			t.Fatal(err)
		}
		t.Cleanup(m.Unmap)
		if at := view.Address(m.Bytes()); at < start+size && at+size/4 > start {
			t.Fatalf("%#x lies in the array that was at %#x", at, start)
		}
	}
}
