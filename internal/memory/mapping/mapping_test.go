package mapping

import (
	"errors"
	"strings"
	"testing"

	"github.com/rankfold/rankfold/internal/memory/view"
)

func TestRetiredAddressesAreReusedOnlyAfterQuarantine(t *testing.T) {
	for _, size := range []int{1, 100_000, 64 << 20} {
		retiredAt := make(map[uintptr]int)
		for i := range 2 * quarantineRanges {
			m, err := Private(size)
			if err != nil {
				t.Fatalf("allocation %d of %d bytes: %v", i, size, err)
			}
			kept := m.Bytes()
			if then, ok := retiredAt[view.Address(kept)]; ok && i-then <= quarantineRanges {
				t.Fatalf("allocation %d has the addresses of allocation %d", i, then)
			}
			retiredAt[view.Address(kept)] = i
			if i%1024 > 1 {
				m.Retire()
				continue
			}
			fresh := kept[size-1]
			kept[size-1] = 1
			m.Retire()
			if fresh != 0 || kept[size-1] != 0 {
				t.Fatalf("allocation %d of %d bytes was not zero when new, or when retired", i, size)
			}
			kept[size-1] = 2 // harmless
		}
		if len(retiredAt) > quarantineRanges+1 {
			t.Errorf("allocations of %d bytes took %d ranges", size, len(retiredAt))
		}
	}
}

func TestSharedMemoryOutlivesItsMakerAndCannotShrink(t *testing.T) {
	made, err := Shared(ForArray, 10_000)
	if errors.Is(err, errors.ErrUnsupported) {
		t.Skip(err)
	} else if err != nil {
		t.Fatal(err)
	}
	opened, err := Open(ForArray, made.File())
	if err != nil {
		t.Fatal(err)
	}
	defer opened.Unmap()
	if made.File().Truncate(0) == nil {
		t.Fatal("the file can shrink under its mappings")
	}
	made.Bytes()[9999] = 7
	made.Retire()
	if got := opened.Bytes(); len(got) != 10_000 || got[9999] != 7 {
		t.Errorf("the peer sees %d bytes, ending in %d", len(got), got[len(got)-1])
	}
}

func TestTooMuchIsAnError(t *testing.T) {
	shared := func(size int) (*Mapping, error) { return Shared(ForArray, size) }
	for _, allocate := range []func(int) (*Mapping, error){Private, shared} {
		if _, err := allocate(1 << 60); err == nil || !strings.Contains(err.Error(), "1152921504606846976 bytes") {
			t.Errorf("got %v", err)
		}
	}
}
