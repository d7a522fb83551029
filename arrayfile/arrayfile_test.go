package arrayfile_test

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"runtime"
	"testing"

	"github.com/rankfold/rankfold/arrayfile"
	"github.com/rankfold/rankfold/collective"
	"github.com/rankfold/rankfold/collective/ongpu"
	"github.com/rankfold/rankfold/gpu"
	"github.com/rankfold/rankfold/internal/arith/op"
	"github.com/rankfold/rankfold/internal/files/npy"
	"github.com/rankfold/rankfold/internal/memory/view"
	"github.com/rankfold/rankfold/internal/testing/gputest"
	"github.com/rankfold/rankfold/internal/testing/jobtest"
)

type layout = []collective.ArrayOption

func blocks(size int) layout { return layout{collective.BlockSize(size)} }

func valueAt(i int) int64 { return int64(i)*0x9e3779b97f4a7c + 1 }

// fileOf returns the bytes of a file that holds value(0) to value(n-1).
func fileOf(t *testing.T, n int, value func(int) int64) []byte {
	t.Helper()
	header, err := npy.Header(op.Int64, n)
	must(t, err)
	values := make([]int64, n)
	for i := range values {
		values[i] = value(i)
	}
	return append(header, view.Bytes(values)...)
}

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func requireFile(t *testing.T, path string, want []byte) {
	t.Helper()
	if got, err := os.ReadFile(path); err != nil || !bytes.Equal(got, want) {
		t.Fatalf("%s has %d bytes (%v), which are not the %d expected", path, len(got), err, len(want))
	}
}

func requireEntries(t *testing.T, dir string, want int) {
	t.Helper()
	if entries, err := os.ReadDir(dir); err != nil || len(entries) != want {
		t.Fatalf("the folder holds %v (%v), want %d entries", entries, err, want)
	}
}

func holds(ctx context.Context, a *collective.Array[int64], want func(int) int64) error {
	got := make([]int64, a.Len())
	if err := a.Get(ctx, got, 0); err != nil {
		return err
	}
	for i, value := range got {
		if value != want(i) {
			return fmt.Errorf("element %d is %d, want %d", i, value, want(i))
		}
	}
	return nil
}

// roundTrip saves a view on 5 ranks, and loads it into a view on 3.
func roundTrip(t *testing.T, transport jobtest.Transport, dev *gpu.Device, n int, from, to layout) {
	const margin = 5
	path := filepath.Join(t.TempDir(), "a.npy")
	jobtest.Run(t, transport, 5, func(ctx context.Context, team *collective.Team) error {
		a, err := ongpu.NewArray[int64](ctx, team, dev, n+2*margin, from...)
		if err != nil {
			return err
		}
		a = a.Slice(margin, margin+n)
		return errors.Join(a.Fill(valueAt), arrayfile.Save(ctx, path, a))
	})
	requireFile(t, path, fileOf(t, n, valueAt))
	jobtest.Run(t, transport, 3, func(ctx context.Context, team *collective.Team) error {
		a, err := ongpu.NewArray[int64](ctx, team, dev, n+2*margin, to...)
		if err != nil {
			return err
		}
		if err := arrayfile.LoadInto(ctx, a.Slice(margin, margin+n), path); err != nil {
			return err
		}
		return holds(ctx, a, func(i int) int64 {
			if i < margin || i >= margin+n {
				return 0
			}
			return valueAt(i - margin)
		})
	})
}

func roundTrips(t *testing.T, dev *gpu.Device) {
	layouts := []layout{nil, blocks(0), blocks(1), blocks(7), blocks(40_000)}
	for _, n := range []int{0, 1, 4, 1000, 250_003} {
		for i, from := range layouts {
			roundTrip(t, jobtest.InProcess, dev, n, from, layouts[(i+1)%len(layouts)])
		}
	}
}

func TestSavedOnFiveRanksLoadsOnThree(t *testing.T) {
	roundTrips(t, nil)
	jobtest.Each(t, func(t *testing.T, transport jobtest.Transport) {
		roundTrip(t, transport, nil, 10_000, blocks(3), blocks(2))
	})
}

func TestGPUArrays(t *testing.T) {
	dev := gputest.Open(t)
	roundTrips(t, dev)
	roundTrip(t, jobtest.InProcess, dev, 11_000_000, nil, blocks(1))
}

func TestScratchIsBounded(t *testing.T) {
	if testing.Short() {
		t.Skip("moves 160 MB")
	}
	const ranks, n, limit = 2, 20_000_003, 64 << 20 // each rank's part is beyond the limit
	path := filepath.Join(t.TempDir(), "a.npy")
	jobtest.Run(t, jobtest.InProcess, ranks, func(ctx context.Context, team *collective.Team) error {
		a, err := collective.NewArray[int64](ctx, team, n, collective.BlockSize(3))
		if err != nil {
			return err
		}
		var before, after runtime.MemStats
		runtime.ReadMemStats(&before)
		err = errors.Join(a.Fill(valueAt), arrayfile.Save(ctx, path, a))
		clear(a.Local())
		err = errors.Join(err, arrayfile.LoadInto(ctx, a, path))
		runtime.ReadMemStats(&after)
		if after.TotalAlloc-before.TotalAlloc > ranks*limit {
			t.Errorf("the ranks allocated %d bytes", after.TotalAlloc-before.TotalAlloc)
		}
		for local, value := range a.Local() {
			if value != valueAt(a.GlobalIndex(local)) {
				return fmt.Errorf("element %d is wrong", a.GlobalIndex(local))
			}
		}
		return err
	})
}

func TestSaveSeesEarlierPuts(t *testing.T) {
	path := filepath.Join(t.TempDir(), "a.npy")
	jobtest.Run(t, jobtest.NATS, 3, func(ctx context.Context, team *collective.Team) error {
		a, err := collective.NewArray[int64](ctx, team, 3)
		if err != nil {
			return err
		}
		next := (team.Rank() + 1) % 3
		return errors.Join(a.Put(ctx, []int64{valueAt(next)}, next), arrayfile.Save(ctx, path, a))
	})
	requireFile(t, path, fileOf(t, 3, valueAt))
}

func TestFaultsOfFilesLeaveTheTeamUsable(t *testing.T) {
	dir, elsewhere := t.TempDir(), t.TempDir()
	in := func(name string) string { return filepath.Join(dir, name) }
	good := fileOf(t, 10, valueAt)
	must(t, os.WriteFile(in("good.npy"), good, 0o600))
	must(t, os.WriteFile(in("short.npy"), good[:len(good)-1], 0o600))
	must(t, os.WriteFile(filepath.Join(elsewhere, "good.npy"), fileOf(t, 10, func(int) int64 { return 1 }), 0o600))
	jobtest.Run(t, jobtest.InProcess, 3, func(ctx context.Context, team *collective.Team) error {
		a, err := collective.NewArray[int64](ctx, team, 10)
		if err != nil {
			return err
		}
		onRank2 := func(other string) string { return []string{in("good.npy"), in("good.npy"), other}[team.Rank()] }
		expect := func(what string, err, kind error) {
			if err == nil || kind != nil && !errors.Is(err, kind) || kind != fs.ErrNotExist && errors.Is(err, fs.ErrNotExist) { //nolint:errorlint // kind is a sentinel
				t.Errorf("%s: rank %d got %v, want %v", what, team.Rank(), err, kind)
			}
		}
		_, err = arrayfile.Load[float64](ctx, team, in("good.npy"))
		expect("another type", err, collective.ErrInvalid)
		expect("another length", arrayfile.LoadInto(ctx, a.Slice(0, 9), in("good.npy")), collective.ErrInvalid)
		expect("missing", arrayfile.LoadInto(ctx, a, in("none.npy")), fs.ErrNotExist)
		expect("cut short", arrayfile.LoadInto(ctx, a, in("short.npy")), nil)
		expect("missing on one rank", arrayfile.LoadInto(ctx, a, onRank2(in("none.npy"))), collective.ErrMismatch)
		expect("another file on one rank", arrayfile.LoadInto(ctx, a, onRank2(filepath.Join(elsewhere, "good.npy"))), collective.ErrMismatch)
		expect("saving to another folder", arrayfile.Save(ctx, onRank2(filepath.Join(elsewhere, "good.npy")), a), collective.ErrMismatch)
		expect("saving to another name", arrayfile.Save(ctx, onRank2(in("other.npy")), a), collective.ErrMismatch)
		expect("saving another view", arrayfile.Save(ctx, in("good.npy"), a.Slice(team.Rank(), 5+team.Rank())), collective.ErrMismatch)
		expect("saving to no folder", arrayfile.Save(ctx, in("none/a.npy"), a), fs.ErrNotExist)
		expect("saving over a folder", arrayfile.Save(ctx, dir, a), nil)
		expect("saving nil", arrayfile.Save[int64](ctx, in("good.npy"), nil), collective.ErrInvalid)
		if err := errors.Join(holds(ctx, a, func(int) int64 { return 0 }), a.Free(ctx)); err != nil {
			return err
		}
		expect("saving a freed array", arrayfile.Save(ctx, in("good.npy"), a), collective.ErrClosed)

		if info, err := arrayfile.Stat(ctx, team, in("good.npy")); err != nil || info != (arrayfile.Info{Len: 10, Type: "int64"}) {
			t.Errorf("got %+v and %v", info, err)
		}
		a, err = arrayfile.Load[int64](ctx, team, in("good.npy"), collective.BlockSize(1))
		if err != nil || a.Owner(4) != 1 {
			return fmt.Errorf("no cyclic array: %w", err)
		}
		return holds(ctx, a, valueAt)
	})
	requireEntries(t, dir, 2)
}

func TestSaveKeepsPermissionsAndLinks(t *testing.T) {
	dir := t.TempDir()
	path, link := filepath.Join(dir, "a.npy"), filepath.Join(dir, "link.npy")
	must(t, errors.Join(os.WriteFile(path, nil, 0o600), os.Symlink("a.npy", link)))
	for _, mode := range []fs.FileMode{0o600, 0o666, 0o440} {
		must(t, os.Chmod(path, mode))
		jobtest.Run(t, jobtest.InProcess, 2, func(ctx context.Context, team *collective.Team) error {
			a, err := collective.Wrap(ctx, team, []int64{valueAt(team.Rank())})
			if err != nil {
				return err
			}
			return arrayfile.Save(ctx, link, a)
		})
		requireFile(t, path, fileOf(t, 2, valueAt))
		if info, err := os.Stat(path); err != nil || info.Mode() != mode {
			t.Errorf("got %v and %v, want %v", info.Mode(), err, mode)
		}
	}
	requireEntries(t, dir, 2)
}
