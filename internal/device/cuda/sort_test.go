package cuda

import (
	"bytes"
	"fmt"
	"math/rand/v2"
	"os"
	"slices"
	"testing"

	"github.com/rankfold/rankfold/internal/arith/op"
	"github.com/rankfold/rankfold/internal/device"
	"github.com/rankfold/rankfold/internal/memory/layout"
	"github.com/rankfold/rankfold/internal/memory/view"
	"github.com/rankfold/rankfold/internal/testing/sorttest"
	"github.com/rankfold/rankfold/kernels/cpu"
)

func (r rig) upload(data []byte) device.Span { return r.filled(len(data), data) }

func (r rig) pairsLike(p device.Pairs) device.Pairs {
	return device.Pairs{Keys: r.alloc(p.Keys.Size()), Values: r.alloc(p.Values.Size())}
}

// Sorts on several streams compete for the GPU, so their tiles start late and out of step.
//
// Rules: SORT-1.
func TestSortsInShortLaunchesOnManyStreams(t *testing.T) {
	openGPU(t)
	for i, tiles := range []int{1, 2, 7, 1000} {
		t.Run(fmt.Sprint(tiles), func(t *testing.T) {
			t.Parallel()
			const n = 300_001
			r, random, key := newRig(t), rand.New(rand.NewPCG(1, 2)), []op.Type{op.Float32, op.Int64}[i%2]
			r.shapes.sortLaunch = tiles
			keys, values := sorttest.Keys(random, key, sorttest.Half, n, 0), sorttest.Values(random, n, 4)
			order, src := sorttest.Order(key, keys), device.Pairs{Keys: r.upload(keys), Values: r.upload(values)}
			dst, spare := r.pairsLike(src), r.pairsLike(src)
			for range 5 {
				must(t, r.Sort(key, dst, src, spare, 0))
				if !bytes.Equal(r.download(dst.Keys), sorttest.Permute(keys, order)) || !bytes.Equal(r.download(dst.Values), sorttest.Permute(values, order)) {
					t.Fatal("the pairs are out of order")
				}
			}
		})
	}
}

// indexOutcome returns what an Indexer makes of a shuffle of the numbers below n, given memory for results.
func indexOutcome(t *testing.T, d device.Device, index device.Words, out device.Span) (results [][]byte) {
	n, cyclic := index.Len(), layout.Cyclic(3*index.Len(), 5, 7)
	counted, moved := device.Words{Type: op.Uint32, Span: out.Slice(0, 12*n)}, out.Slice(12*n, 24*n)
	find := func(at int, err error) error {
		results = append(results, view.Of(&at))
		return err
	}
	for _, step := range []func() error{
		func() error { return d.Fill(out, []byte{1, 2, 3, 4}) },
		func() error { return d.Count(counted) },
		func() error { return find(d.FirstOutside(counted, 2*n)) },
		func() error { return d.Gather(moved, counted.Span, index, 0, 12) },
		func() error { return d.Scatter(moved, counted.Span, index, 0, 12) },
		func() error { return find(d.FirstDescent(device.Words{Type: op.Uint32, Span: out})) },
		func() error { return d.Locate(out, index, 3, &cyclic, 1<<40) },
	} {
		result := make([]byte, out.Size())
		must(t, step())
		must(t, device.CopyNow(d, device.HostSpan(result), out))
		results = append(results, result)
	}
	return results
}

func TestSmallGridsReachEveryIndex(t *testing.T) {
	r, index := newRig(t), view.Bytes(rand.Perm(50_001))
	want := indexOutcome(t, cpu.New(1), device.Words{Type: op.Int64, Span: device.HostSpan(index)}, device.HostSpan(make([]byte, 3*len(index))))
	for _, grid := range []int{1, 3} {
		r.shapes.indexGrid = grid
		if got := indexOutcome(t, r, device.Words{Type: op.Int64, Span: r.upload(index)}, r.alloc(3*len(index))); !slices.EqualFunc(got, want, bytes.Equal) {
			t.Errorf("a grid of %d differs from the CPU", grid)
		}
	}
}

// It takes 44 GB of the GPU's memory.
//
// Rules: SORT-1.
func TestMoreThanTwoToThe32Pairs(t *testing.T) {
	if os.Getenv("RANKFOLD_TEST_LONG") != "1" {
		t.Skip("set RANKFOLD_TEST_LONG=1")
	}
	// Key i is i mod period, and value i is i mod 2^32.
	const period, each = 251, 1<<32/250 + 3
	const n = period * each
	r, cycle := newRig(t), make([]byte, period)
	for i := range cycle {
		cycle[i] = byte(i)
	}
	src := device.Pairs{Keys: r.filled(n, cycle), Values: r.alloc(4 * n)}
	dst, positions := r.pairsLike(src), device.Words{Type: op.Uint32, Span: src.Values}
	expect := func(what string, got, want int) {
		t.Helper()
		if got != want {
			t.Fatalf("%s is %d, want %d", what, got, want)
		}
	}
	found := func(at int, err error) int {
		must(t, err)
		return at
	}
	must(t, r.Count(positions))
	expect("the first descent", found(r.FirstDescent(positions)), 1<<32)

	must(t, r.Sort(op.Uint8, dst, src, dst, 0)) // one pass does not touch its spare
	const window = 100_000
	for _, start := range []int{0, 1<<31 - window/2, 3 << 30, 1<<32 - window/2, n - window} {
		keys, values := r.download(dst.Keys.Slice(start, start+window)), view.As[uint32](r.download(dst.Values.Slice(4*start, 4*(start+window))))
		for i := range window {
			key, turn := (start+i)/each, (start+i)%each
			expect("a key", int(keys[i]), key)
			expect("a value", int(values[i]), (turn*period+key)%(1<<32))
		}
	}
	below := make([]int, 1)
	must(t, r.Search(op.Uint8, dst.Keys, []uint64{period - 1}, below))
	expect("the count below the last key", below[0], n-each)

	must(t, r.Gather(dst.Keys, src.Keys, positions, 0, 1))
	expect("the last row gathered", int(r.download(dst.Keys.Slice(n-1, n))[0]), (n-1-1<<32)%period)

	const far = 1<<32 + 5
	must(t, r.Fill(positions.Span, []byte{0}))
	must(t, r.Fill(positions.Part(far, n).Span, []byte{9, 0, 0, 0}))
	expect("the first word outside", found(r.FirstOutside(positions, 9)), far)
	keys, offsets := device.Words{Type: op.Uint32, Span: r.alloc(8)}, device.Words{Type: op.Int64, Span: r.alloc(24)}
	expect("the count of runs", found(r.Distinct(keys, offsets, positions)), 2)
	if got := view.As[int](r.download(offsets.Span)); !slices.Equal(got, []int{0, far, n}) {
		t.Errorf("the offsets are %v", got)
	}
}
