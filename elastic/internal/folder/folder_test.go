package folder

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"testing"

	"github.com/rankfold/rankfold/collective"
)

func blocks(size int) []collective.ArrayOption {
	return []collective.ArrayOption{collective.BlockSize(size)}
}

func TestAnyTeamLoadsWhatAnyHasSaved(t *testing.T) {
	t.Parallel()
	for _, n := range []int{0, 2, 20_011} {
		dir := filepath.Join(t.TempDir(), "new", "folder")
		settings := []setting{{1, n, nil}, {3, n, blocks(1)}, {5, n, nil}, {2, n, blocks(0)}, {4, n, blocks(3000)}}
		for i, s := range settings {
			s.save(t, dir, i+1)
			if got := settings[(i+1)%len(settings)].newest(t, dir); got != i+1 {
				t.Errorf("%+v: loaded version %d, want %d", s, got, i+1)
			}
		}
	}
}

func TestElementsLargerThanAWindow(t *testing.T) {
	t.Parallel()
	type slab [windowBytes + 3]byte
	dir := t.TempDir()
	pattern := func(i int) []byte { return bytes.Repeat([]byte{byte(i), 1, 2, 3, 4, 5, 6}, len(slab{}))[:len(slab{})] }
	for _, ranks := range []int{2, 1} {
		must(t, setting{ranks: ranks}.run(dir, func(ctx context.Context, m member) error {
			a, err := collective.NewArray[slab](ctx, m.team, 3)
			if err != nil {
				return err
			}
			items := []Item{distributed("slabs", a)}
			if ranks == 2 {
				for i := range a.Local() {
					copy(a.Local()[i][:], pattern(a.GlobalIndex(i)))
				}
				return m.Save(ctx, 0, items)
			}
			_, err = m.Load(ctx, items)
			for i := range a.Local() {
				if !bytes.Equal(a.Local()[i][:], pattern(i)) {
					t.Errorf("element %d differs", i)
				}
			}
			return err
		}))
	}
}

const storedCommit = "membership-00000002/commit-00000005"

// stored returns a copy of a folder that the first release with this format wrote. It must never change.
func stored(t *testing.T) string {
	dir := t.TempDir()
	must(t, os.CopyFS(dir, os.DirFS("testdata/format1")))
	return dir
}

func TestFormat1(t *testing.T) {
	t.Parallel()
	if got := (setting{3, small.n, blocks(2)}).newest(t, stored(t)); got != 5 {
		t.Errorf("loaded version %d, want 5", got)
	}
	dir := t.TempDir()
	small.save(t, dir, 9)
	small.save(t, dir, 5)
	paths := tree(t, dir, "*/*/*")
	if want := tree(t, "testdata/format1", "*/*/*"); !slices.Equal(paths, want) {
		t.Fatalf("wrote %q, want %q", paths, want)
	}
	for _, path := range paths {
		got, err := os.ReadFile(filepath.Join(dir, path))
		must(t, err)
		want, err := os.ReadFile(filepath.Join("testdata/format1", path))
		must(t, err)
		if !bytes.Equal(got, want) {
			t.Errorf("%s is %q, want %q", path, got, want)
		}
	}
}

// expectFailure checks that every rank's error is of a kind and has a text, and that the team goes on.
func expectFailure(t *testing.T, dir string, kind error, text string, f func(context.Context, member) error) {
	t.Helper()
	must(t, small.run(dir, func(ctx context.Context, m member) error {
		must(t, m.set(77))
		err := f(ctx, m)
		if err == nil || kind != nil && !errors.Is(err, kind) || !strings.Contains(err.Error(), text) || errors.Is(err, ErrEmpty) != errors.Is(kind, ErrEmpty) {
			t.Errorf("got %v, want %v and %q", err, kind, text)
		}
		return errors.Join(m.check(77), m.team.Barrier(ctx))
	}))
}

func load(ctx context.Context, m member) error {
	_, err := m.Load(ctx, m.items())
	return err
}

func TestDamageIsAnErrorAndLoadsNothing(t *testing.T) {
	t.Parallel()
	original := func(name string) string {
		data, err := os.ReadFile(filepath.Join("testdata/format1", storedCommit, name))
		must(t, err)
		return string(data)
	}
	const removed = "(removed)"
	for _, c := range []struct {
		file, contents string
		kind           error
		text           string
	}{
		{manifestName, removed, fs.ErrNotExist, manifestName},
		{manifestName, "", nil, "manifest.json is damaged"},
		{manifestName, original(manifestName)[:100], nil, "manifest.json is damaged"},
		{manifestName, `{"format": 1}`, nil, "lacks"},
		{manifestName, `{"state": []}`, nil, "lacks"},
		{manifestName, strings.Replace(original(manifestName), "weights", "step", 1), nil, "twice"},
		{manifestName, strings.Repeat(" ", maxManifestBytes) + original(manifestName), nil, "more than"},
		{manifestName, `{"format": 2, "state": "elsewhere"}`, collective.ErrUnsupported, "format 2"},
		{"5.npy", removed, fs.ErrNotExist, "5.npy"},
		{"4.npy", original("4.npy")[:200], nil, "4.npy: the file is cut short"},
		{"5.npy", original("0.npy"), nil, "5.npy is damaged"},
	} {
		dir := stored(t)
		path := filepath.Join(dir, storedCommit, c.file)
		write(t, path, c.contents)
		if c.contents == removed {
			must(t, os.Remove(path))
		}
		expectFailure(t, dir, c.kind, c.text, load)
	}
	expectFailure(t, t.TempDir(), ErrEmpty, "", load)
}

func TestStateIsMatchedByName(t *testing.T) {
	t.Parallel()
	dir := stored(t)
	for text, change := range map[string]func([]Item) []Item{
		`also holds "step"`:       func(items []Item) []Item { return items[1:] },
		`holds no "more"`:         func(items []Item) []Item { return append(items, shared("more", []int{1})) },
		`"step" is 2 of "int64"`:  func(items []Item) []Item { return append(items[1:], shared("step", []int{1, 2})) },
		`"step" is 1 of "uint64"`: func(items []Item) []Item { return append(items[1:], shared("step", []uint{1})) },
		`is 1 of "{5 int32}"`: func(items []Item) []Item {
			items[2] = shared(items[2].Name, make([][5]int32, 1))
			return items
		},
	} {
		expectFailure(t, dir, collective.ErrMismatch, text, func(ctx context.Context, m member) error {
			_, err := m.Load(ctx, change(m.items()))
			return err
		})
	}
	must(t, small.run(dir, func(ctx context.Context, m member) error {
		items := m.items()
		slices.Reverse(items)
		_, err := m.Load(ctx, items)
		return errors.Join(err, m.check(5))
	}))
}

func TestWrongSaves(t *testing.T) {
	t.Parallel()
	dir := t.TempDir()
	for text, name := range map[string]string{"not UTF-8": "\xff", "twice": "step", "the limit": strings.Repeat("a", maxManifestBytes)} {
		expectFailure(t, dir, collective.ErrInvalid, text, func(ctx context.Context, m member) error {
			return m.Save(ctx, 1, append(m.items(), shared(name, []int{1})))
		})
	}
	if left := tree(t, dir, "*/*"); left != nil {
		t.Errorf("they left %q", left)
	}
	expectFailure(t, dir, collective.ErrInvalid, "after commit 2", func(ctx context.Context, m member) error {
		must(t, errors.Join(m.Save(ctx, 2, m.items()), m.Save(ctx, 2, m.items())))
		return m.Save(ctx, 1, m.items())
	})
}

func TestOpenFindsAWrongFolderAtOnce(t *testing.T) {
	t.Parallel()
	dirs := []string{t.TempDir(), t.TempDir()}
	err := collective.RunLocal(t.Context(), 2, func(ctx context.Context, team *collective.Team) error {
		_, err := Open(ctx, team, dirs[team.Rank()])
		return err
	})
	if !errors.Is(err, collective.ErrMismatch) {
		t.Errorf("a folder for each rank: got %v", err)
	}
	file := filepath.Join(dirs[1], "file")
	write(t, file, "")
	if err := small.run(file, load); err == nil || !strings.Contains(err.Error(), "not a directory") {
		t.Errorf("a file: got %v", err)
	}
}

func TestOnlyOurOldFilesAreRemoved(t *testing.T) {
	t.Parallel()
	dir, elsewhere := t.TempDir(), stored(t)
	must(t, os.Symlink(filepath.Join(elsewhere, "membership-00000002"), filepath.Join(dir, "membership-00000002")))
	users := []string{
		"0.npy", "manifest.json", "commit-00000001/0.npy", "membership-1/commit-00000001/0.npy", "membership-00000001",
		"membership-00000003/notes", "membership-00000003/commit-00000001.bak/0.npy",
	}
	for _, path := range users {
		write(t, filepath.Join(dir, path), "mine")
	}
	write(t, filepath.Join(dir, "membership-00000003/draft-00000002/.rankfold-0123456789abcdef-0123456789abcdef"), "")
	small.save(t, dir, 1)
	write(t, filepath.Join(dir, "membership-00000004/commit-00000001/plot.npy"), "mine")
	for version := range 3 {
		small.save(t, dir)
		small.save(t, dir, 2*version, 2*version+1)
	}

	for _, path := range append(users, "membership-00000004/discarded-00000001/plot.npy") {
		if text, err := os.ReadFile(filepath.Join(dir, path)); string(text) != "mine" {
			t.Errorf("%s: got %q and %v", path, text, err)
		}
	}
	if got := small.newest(t, elsewhere); got != 5 {
		t.Errorf("behind a link, version %d is left", got)
	}
	want := []string{
		"membership-00000002/commit-00000005", "membership-00000003/commit-00000001.bak", "membership-00000003/notes",
		"membership-00000004/discarded-00000001", "membership-00000010/commit-00000004", "membership-00000010/commit-00000005",
	}
	if got := tree(t, dir, "membership-0*/*"); !slices.Equal(got, want) || len(tree(t, dir, "membership-0*")) != 5 {
		t.Errorf("got %q in %q, want %q", got, tree(t, dir, "*"), want)
	}
}

// The stale membership saves higher numbers, and goes on for as long as it is let.
func TestAStaleWriterNeverWins(t *testing.T) {
	t.Parallel()
	for saves := 1; saves <= 6; saves++ {
		dir := t.TempDir()
		opened, superseded := make(chan struct{}), make(chan struct{})
		var stale sync.WaitGroup
		stale.Go(func() {
			_ = setting{ranks: 1, n: small.n}.run(dir, func(ctx context.Context, m member) error {
				close(opened)
				for version := 1000; ; version++ {
					select {
					case <-superseded:
						return m.save(ctx, version) // so that it is also the last to write
					default:
						_ = m.save(ctx, version) // it fails when its draft or its membership is cleared away
					}
				}
			})
		})
		<-opened
		err := small.run(dir, func(ctx context.Context, m member) error {
			for version := 1; version <= saves; version++ {
				if err := m.save(ctx, version); err != nil {
					return err
				}
				if got, err := m.load(ctx); err != nil || got != version {
					return fmt.Errorf("after version %d, loaded %d: %w", version, got, err)
				}
			}
			return nil
		})
		close(superseded)
		stale.Wait()
		must(t, err)
		if got := small.newest(t, dir); got != saves {
			t.Errorf("loaded version %d, want %d", got, saves)
		}
	}
}
