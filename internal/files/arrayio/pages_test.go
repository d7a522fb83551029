package arrayio

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"path/filepath"
	"strings"
	"sync"
	"testing"

	"github.com/rankfold/rankfold/collective"
	"github.com/rankfold/rankfold/internal/arith/elem"
	"github.com/rankfold/rankfold/internal/arith/op"
	"github.com/rankfold/rankfold/internal/engine"
	"github.com/rankfold/rankfold/internal/files/npy"
	"github.com/rankfold/rankfold/internal/memory/view"
	"github.com/rankfold/rankfold/internal/testing/jobtest"
)

// A watchedFile fails a test if two ranks write to one page of 64 KiB.
type watchedFile struct {
	t            *testing.T
	header, size int // bytes, of the header and of an element

	mu       sync.Mutex
	writers  map[int]int // by page
	elements []byte
	written  int
}

func watch(t *testing.T, typ op.Type, n int) *watchedFile {
	header, err := npy.Header(typ, n)
	if err != nil {
		t.Fatal(err)
	}
	return &watchedFile{t: t, header: len(header), size: typ.Size(), writers: map[int]int{0: 0}, elements: make([]byte, n*typ.Size())}
}

func (f *watchedFile) write(rank, at int, piece []byte) {
	f.mu.Lock()
	defer f.mu.Unlock()
	f.written += copy(f.elements[at*f.size:], piece)
	start := f.header + at*f.size
	for page := start >> 16; page<<16 < start+len(piece); page++ {
		if other, ok := f.writers[page]; ok && other != rank && !f.t.Failed() {
			f.t.Errorf("ranks %d and %d both write page %d", other, rank, page)
		}
		f.writers[page] = rank
	}
}

func (f *watchedFile) requireFull() {
	if f.written != len(f.elements) {
		f.t.Errorf("%d bytes were written, of %d", f.written, len(f.elements))
	}
}

// saveWatched writes a view of n elements. A negative block asks for the default layout.
func saveWatched[T uint8 | int64](t *testing.T, transport jobtest.Transport, ranks, n, block int) {
	const margin = 3
	typ := elem.Of[T]().Type
	t.Run(fmt.Sprintf("%d of %v in blocks of %d on %d ranks", n, typ, block, ranks), func(t *testing.T) {
		want := make([]T, n+margin)
		for i := range want {
			want[i] = T(i%251 + 1)
		}
		var layout []collective.ArrayOption
		if block >= 0 {
			layout = append(layout, collective.BlockSize(block))
		}
		file := watch(t, typ, n)
		jobtest.Run(t, transport, ranks, func(ctx context.Context, team *collective.Team) error {
			a, err := collective.NewArray[T](ctx, team, len(want), layout...)
			if err != nil {
				return err
			}
			if err := a.Fill(func(i int) T { return want[i] }); err != nil {
				return err
			}
			shown := (*engine.Typed[T])(a.Slice(margin, len(want))).Erased()
			if err := enter(ctx, shown); err != nil {
				return err
			}
			return writePages(ctx, shown, typ, pagesOf(typ, shown.Len(), npy.HeaderBytes), nil, func(at int, piece []byte) error {
				file.write(team.Rank(), at, piece)
				return nil
			})
		})
		file.requireFull()
		if !bytes.Equal(file.elements, view.Bytes(want[margin:])) {
			t.Error("the elements are wrong")
		}
	})
}

func TestEachPageOfASavedFileHasOneWriter(t *testing.T) {
	for _, n := range []int{0, 1, 8176, 8177, 12_272, 20_000, 250_003} {
		for _, block := range []int{-1, 0, 7, 32_768, 36_850} {
			saveWatched[int64](t, jobtest.InProcess, 2+(n+block+1)%4, n, block)
		}
	}
	saveWatched[uint8](t, jobtest.InProcess, 9, 200_000, -1)
	saveWatched[uint8](t, jobtest.InProcess, 3, 200_000, 1)
	saveWatched[int64](t, jobtest.InProcess, 2, 4_300_000, 1000) // more than one window
	saveWatched[int64](t, jobtest.InProcess, 2, 4_300_000, -1)   // more than one piece
	if !testing.Short() {
		saveWatched[int64](t, jobtest.InProcess, 2, 17_000_000, 36_850) // more than one round
	}
	jobtest.Each(t, func(t *testing.T, transport jobtest.Transport) {
		saveWatched[int64](t, transport, 3, 250_003, 40_000)
	})
}

func TestAFailedWriteOfAnothersElementsFailsEveryRank(t *testing.T) {
	full := errors.New("the disk is full")
	jobtest.Run(t, jobtest.InProcess, 2, func(ctx context.Context, team *collective.Team) error {
		a, err := collective.NewArray[int64](ctx, team, 50_000)
		if err != nil {
			return err
		}
		err = writePages(ctx, (*engine.Typed[int64])(a).Erased(), op.Int64, pagesOf(op.Int64, a.Len(), npy.HeaderBytes), nil, func(at int, _ []byte) error {
			if a.Owner(at) != team.Rank() {
				return full
			}
			return nil
		})
		if err == nil || !strings.Contains(err.Error(), full.Error()) {
			t.Errorf("rank %d got %v", team.Rank(), err)
		}
		return nil
	})
}

func TestEachPageOfAGeneratedFileHasOneWriter(t *testing.T) {
	path := filepath.Join(t.TempDir(), "a.npy")
	for _, n := range []int{0, 2, 4089, 10_000, 100_003} {
		file := watch(t, op.Complex128, n)
		jobtest.Run(t, jobtest.InProcess, 3, func(ctx context.Context, team *collective.Team) error {
			return Generate(ctx, team, path, op.Complex128, n, nil, func(at int, piece []byte) { file.write(team.Rank(), at, piece) })
		})
		file.requireFull()
	}
}
