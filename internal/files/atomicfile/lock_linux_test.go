package atomicfile

import (
	"os"
	"path/filepath"
	"testing"

	"golang.org/x/sys/unix"
)

func create(t *testing.T, path string) *Draft {
	t.Helper()
	draft, err := Create(path, 0)
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(draft.Discard)
	return draft
}

// On SMB, a lock of either kind would deny the writes of those who join.
func TestNoLockCoversADraftsContents(t *testing.T) {
	path := filepath.Join(t.TempDir(), "a")
	joined, err := Join(path, create(t, path).Token)
	if err != nil {
		t.Fatal(err)
	}
	defer joined.Discard()
	contents := unix.Flock_t{Type: unix.F_WRLCK, Len: 1 << 60}
	if err := unix.FcntlFlock(joined.file.Fd(), unix.F_OFD_GETLK, &contents); err != nil || contents.Type != unix.F_UNLCK {
		t.Errorf("a range is locked: %+v, %v", contents, err)
	}
	if err := unix.Flock(int(joined.file.Fd()), unix.LOCK_EX|unix.LOCK_NB); err != nil {
		t.Errorf("the whole file is locked: %v", err)
	}
}

func TestOnlyAbandonedDraftsAreRemoved(t *testing.T) {
	path := filepath.Join(t.TempDir(), "a")
	live, abandoned := create(t, path), create(t, path)
	if err := abandoned.file.Close(); err != nil {
		t.Fatal(err)
	}
	create(t, path)
	if _, err := os.Stat(abandoned.name()); err == nil {
		t.Error("an abandoned draft remains")
	}
	if err := live.Commit(); err != nil {
		t.Error(err)
	}
}
