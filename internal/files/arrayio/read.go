package arrayio

import (
	"context"
	"errors"
	"fmt"
	"hash/fnv"
	"io"
	"io/fs"
	"os"
	"syscall"

	"github.com/rankfold/rankfold/collective"
	"github.com/rankfold/rankfold/internal/arith/op"
	"github.com/rankfold/rankfold/internal/engine"
	"github.com/rankfold/rankfold/internal/engine/rma"
	"github.com/rankfold/rankfold/internal/files/agree"
	"github.com/rankfold/rankfold/internal/files/npy"
	"github.com/rankfold/rankfold/internal/memory/layout"
)

// A File is an .npy file that all ranks of a team have open.
type File struct {
	*npy.Array // which a caller may narrow to a column

	team    *collective.Team
	file    *os.File
	mapping *npy.Mapping
}

// Open opens path on every rank, and checks that all see the same file.
func Open(ctx context.Context, team *collective.Team, path string) (*File, error) {
	// Whichever rank has written the file is done before any looks at it.
	if err := team.Barrier(ctx); err != nil {
		return nil, err
	}
	f := &File{team: team}
	mine, err := f.open(path)
	if team.Rank() != 0 && errors.Is(err, fs.ErrNotExist) {
		err = errNotShared(path) // if rank 0 lacks it too, that is the error which counts
	}
	first := mine
	err = agree.On(ctx, team, err)
	if err == nil {
		err = agree.Value(ctx, team, &first)
	}
	if err == nil {
		err = agree.On(ctx, team, mine.check(first, path))
	}
	if err != nil {
		f.Close()
		return nil, err
	}
	return f, nil
}

func (f *File) open(path string) (_ identity, err error) {
	// Without O_NONBLOCK, opening a named pipe would wait for a writer.
	if f.file, err = os.OpenFile(path, os.O_RDONLY|syscall.O_NONBLOCK, 0); err != nil {
		return identity{}, err
	}
	info, err := f.file.Stat()
	if err != nil {
		return identity{}, err
	}
	if !info.Mode().IsRegular() {
		return identity{}, fmt.Errorf("%s is not a regular file", path)
	}
	if f.Array, err = npy.Open(f.file, info.Size()); err != nil {
		return identity{}, fmt.Errorf("%s: %w", path, err)
	}
	return identify(f.file, info)
}

// An identity tells files apart without reading all of them.
type identity struct {
	Size, Modified int64
	Sample         uint64 // a hash of the start, the middle and the end
	Volume, Inode  uint64 // not every shared file system numbers its files alike on all hosts
}

func identify(file *os.File, info os.FileInfo) (identity, error) {
	const sampleBytes = 4096
	size, sample, volume := info.Size(), fnv.New64a(), fnv.New64a()
	for _, at := range []int64{0, size / 2, max(size-sampleBytes, 0)} {
		if _, err := io.Copy(sample, io.NewSectionReader(file, at, sampleBytes)); err != nil {
			return identity{}, err
		}
	}
	host, err := os.Hostname()
	stat := info.Sys().(*syscall.Stat_t)
	fmt.Fprint(volume, host, " ", stat.Dev)
	return identity{size, info.ModTime().UnixNano(), sample.Sum64(), volume.Sum64(), stat.Ino}, err
}

func (id identity) is(other identity) bool {
	if id.Volume != other.Volume {
		id.Volume, id.Inode = other.Volume, other.Inode
	}
	return id == other
}

func (id identity) check(first identity, path string) error {
	if !id.is(first) {
		return errNotShared(path)
	}
	return nil
}

func errNotShared(path string) error {
	return fmt.Errorf("%w: %s is not the file that rank 0 sees; it must be on a file system that all ranks share", collective.ErrMismatch, path)
}

// ReadInto fills a, which has the file's length, with its elements converted to t.
func (f *File) ReadInto(ctx context.Context, a *engine.Array, t op.Type, progress Progress) error {
	if err := enter(ctx, a); err != nil {
		return err
	}
	return transfer(ctx, a, t, rma.Put, progress, func(at int, piece []byte) error {
		if err := f.Read(piece, t, at); err != nil {
			return fmt.Errorf("%s: %w", f.file.Name(), err)
		}
		return nil
	})
}

// MapParts returns each rank's part of the elements in the default layout, read-only and valid
// until Close. It reports false unless every rank is willing and can map its part.
func (f *File) MapParts(ctx context.Context, willing bool) (part []byte, ok bool, err error) {
	if willing && f.Mappable() {
		f.HoldStill()
		lo, hi := EvenPart(f.team, f.Len())
		f.mapping, err = f.Map(lo, hi-lo)
		if err == nil {
			part, ok = f.mapping.Bytes, true
		}
	}
	ok, err = collective.All(ctx, f.team, ok)
	return part, ok, err
}

// HoldStill comes before any mapping of the file, and keeps others from shortening it where that can
// be done. It is not collective.
func (f *File) HoldStill() { holdStill(f.file) }

// EvenPart returns the indices that this rank holds of n, in the default layout.
func EvenPart(team *collective.Team, n int) (lo, hi int) {
	return layout.EvenStart(n, team.Size(), team.Rank()), layout.EvenStart(n, team.Size(), team.Rank()+1)
}

// Close is not collective. Nothing was written, so nothing can be lost.
func (f *File) Close() {
	if f.mapping != nil {
		_ = f.mapping.Close()
	}
	_ = f.file.Close()
}

// enter is the barrier before a call on a, and checks that all ranks mean the same live elements.
func enter(ctx context.Context, a *engine.Array) error {
	team := teamOf(a)
	if err := team.Barrier(ctx); err != nil {
		return err
	}
	mine := [3]uint64{a.ID, uint64(a.Layout().Offset()), uint64(a.Len())}
	first := mine
	if err := agree.Value(ctx, team, &first); err != nil {
		return err
	}
	err := a.Local().Err
	if err == nil && mine != first {
		err = fmt.Errorf("%w: the array or view is not the one that rank 0 gave", collective.ErrMismatch)
	}
	return agree.On(ctx, team, err)
}
