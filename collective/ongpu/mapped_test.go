//go:build linux && !nogpu

package ongpu_test

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"testing"

	"github.com/ebitengine/purego"

	"github.com/rankfold/rankfold/collective"
	"github.com/rankfold/rankfold/collective/ongpu"
	"github.com/rankfold/rankfold/gpu"
	"github.com/rankfold/rankfold/internal/testing/gputest"
	"github.com/rankfold/rankfold/internal/testing/jobtest"
	"github.com/rankfold/rankfold/launch"
)

const (
	chunkSize = 2 << 20
	chunkLen  = chunkSize / 8 // in int64s
)

// A segment is another library's memory, as PyTorch's expandable segments are: a reserved
// range of addresses, into which it maps chunks. It lasts until the process ends.
type segment struct {
	t       *testing.T
	start   uintptr
	ordinal int32

	reserve   func(start *uintptr, size, alignment, hint, flags uintptr) uint32
	create    func(handle *uintptr, size uintptr, properties *[8]int32, flags uintptr) uint32
	mapAt     func(addr, size, offset, handle, flags uintptr) uint32
	release   func(handle uintptr) uint32
	setAccess func(addr, size uintptr, access *[3]int32, count uintptr) uint32
	unmap     func(addr, size uintptr) uint32
}

// newSegment reserves room for 8 chunks, and maps the given ones.
func newSegment(t *testing.T, dev *gpu.Device, chunks ...int) *segment {
	t.Helper()
	upload(t, dev, 0) // starts the GPU's context
	library, err := purego.Dlopen("libcuda.so.1", purego.RTLD_NOW)
	if err != nil {
		t.Fatal(err)
	}
	s := &segment{t: t, ordinal: int32(dev.Ordinal())}
	for name, f := range map[string]any{
		"cuMemAddressReserve": &s.reserve, "cuMemCreate": &s.create, "cuMemMap": &s.mapAt,
		"cuMemRelease": &s.release, "cuMemSetAccess": &s.setAccess, "cuMemUnmap": &s.unmap,
	} {
		purego.RegisterLibFunc(f, library, name)
	}
	s.must(s.reserve(&s.start, 8*chunkSize, 0, 0, 0))
	for _, chunk := range chunks {
		s.mapChunk(chunk)
	}
	return s
}

func (s *segment) must(status uint32) {
	s.t.Helper()
	if status != 0 {
		s.t.Fatalf("CUDA error %d", status)
	}
}

func (s *segment) at(chunk int) uintptr { return s.start + uintptr(chunk)*chunkSize }

func (s *segment) mapChunk(chunk int) {
	const pinned, onDevice, readWrite = 1, 1, 3
	var handle uintptr
	s.must(s.create(&handle, chunkSize, &[8]int32{pinned, 0, onDevice, s.ordinal}, 0))
	s.must(s.mapAt(s.at(chunk), chunkSize, 0, handle, 0))
	s.must(s.release(handle))
	s.must(s.setAccess(s.at(chunk), chunkSize, &[3]int32{onDevice, s.ordinal, readWrite}, 1))
}

func TestWrapTakesTheMappedChunksOfASegment(t *testing.T) {
	dev := gputest.Open(t)
	s := newSegment(t, dev, 1, 2, 3, 5)
	refused := func(what string, err error, text string) {
		t.Helper()
		if err == nil || !strings.Contains(err.Error(), text) {
			t.Errorf("%s: the error is %v, want one with %q", what, err, text)
		}
	}
	_, err := gpu.Wrap[int64](dev, s.at(0), 1)
	refused("an unmapped chunk", err, "not in the memory")
	_, err = gpu.Wrap[int64](dev, s.at(3), 3*chunkLen)
	refused("across a gap", err, fmt.Sprint("ends ", chunkSize, " bytes after"))

	b, err := gpu.Wrap[int64](dev, s.at(1)+8, 3*chunkLen-1)
	if err != nil {
		t.Fatal(err)
	}
	values := slices.Repeat([]int64{7}, b.Len())
	if err := holds("three chunks", b.CopyFrom(values), b, values...); err != nil {
		t.Error(err)
	}
	s.must(s.unmap(s.at(3), chunkSize))
	refused("with its last chunk unmapped", b.CopyTo(values), "freed")
	s.mapChunk(3)
	refused("with another chunk there", b.CopyTo(values), "freed")
	if err := holds("the part that is left", nil, b.Slice(chunkLen, chunkLen+1), 7); err != nil {
		t.Error(err)
	}
}

func TestCallsOnTheChunksOfASegment(t *testing.T) {
	dev := gputest.Open(t)
	jobtest.Processes(t, launch.Config{Ranks: 2}, func(ctx context.Context, team *collective.Team) error {
		s := newSegment(t, dev, 0, 1, 2, 3)
		for _, n := range []int{100, 2 * chunkLen} {
			all := func(v int64) []int64 { return slices.Repeat([]int64{v}, n) }
			b, err := gpu.Wrap[int64](dev, s.at(1)+64, n)
			if err = errors.Join(err, b.CopyFrom(all(int64(team.Rank()+1)))); err != nil {
				return err
			}
			if err := holds("in place", ongpu.AllReduceEach(ctx, team, b, b, collective.Sum), b, all(3)...); err != nil {
				return err
			}
			own := upload(t, dev, all(0)...)
			if err := holds("to a buffer", ongpu.Permute(ctx, team, own, b, 1-team.Rank()), own, all(3)...); err != nil {
				return err
			}
			a, err := ongpu.Wrap(ctx, team, b)
			if err != nil {
				return err
			}
			sum, err := collective.AllReduce(ctx, a, collective.Sum)
			if err != nil || sum != int64(6*n) {
				return errors.Join(err, fmt.Errorf("the sum is %d, want %d", sum, 6*n))
			}
			err = collective.PrefixReduce(ctx, a, a, collective.Sum)
			local, errLocal := ongpu.Local(a)
			if err = errors.Join(err, errLocal); err != nil {
				return err
			}
			if err := errors.Join(holds("the last prefix", nil, local.Slice(n-1, n), int64(3*n*(team.Rank()+1))), a.Free(ctx)); err != nil {
				return err
			}
		}
		return nil
	})
}
