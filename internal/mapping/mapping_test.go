package mapping

import (
	"testing"

	"github.com/rankfold/rankfold/internal/view"
)

func TestRetiredAddressesAreReusedOnlyAfterQuarantine(t *testing.T) {
	const size = 1 << 30
	seen := make(map[uintptr]bool)
	for i := 0; ; i++ {
		m, err := Private(size)
		if err != nil {
			t.Fatalf("allocation %d: %v", i, err)
		}
		kept := m.Bytes()
		m.Retire()
		if seen[view.Address(kept)] {
			if i <= quarantine/size {
				t.Fatalf("allocation %d reused an address", i)
			}
			if kept[size-1]++; kept[size-1] != 1 {
				t.Fatal("retired memory did not read as zeros")
			}
			return
		}
		if seen[view.Address(kept)] = true; i > quarantine/size+1 {
			t.Fatal("addresses are never reused")
		}
	}
}
