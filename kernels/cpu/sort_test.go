package cpu

import (
	"bytes"
	"fmt"
	"math/rand/v2"
	"slices"
	"testing"

	"github.com/rankfold/rankfold/internal/arith/op"
	"github.com/rankfold/rankfold/internal/device"
	"github.com/rankfold/rankfold/internal/testing/sorttest"
	"github.com/rankfold/rankfold/internal/tuning"
)

func hostPairs(keys, values []byte) device.Pairs {
	return device.Pairs{Keys: device.HostSpan(slices.Clone(keys)), Values: device.HostSpan(slices.Clone(values))}
}

// These are too large for the cache, and for one thread. So is the half that one key holds.
//
// Rules: SORT-1.
func TestLargeSortsAndMerges(t *testing.T) {
	const n = 2*tuning.SortCacheBytes/16 + 30_011
	for _, c := range []struct {
		key     op.Type
		pattern sorttest.Pattern
		bits    int
	}{{op.Float64, sorttest.Half, 0}, {op.Int64, sorttest.Noise, 11}} {
		random := rand.New(rand.NewPCG(1, 2))
		keys, values := sorttest.Keys(random, c.key, c.pattern, n, c.bits), sorttest.Values(random, n, 8)
		order := sorttest.Order(c.key, keys)
		wantKeys, wantValues := sorttest.Permute(keys, order), sorttest.Permute(values, order)
		for _, threads := range []int{1, 3} {
			t.Run(fmt.Sprintf("%v/%d threads", c.key, threads), func(t *testing.T) {
				onPath(t, []string{"go", Path()}[threads/2], func(t *testing.T) {
					expect := func(what string, got device.Pairs) {
						if !bytes.Equal(got.Keys.Bytes(), wantKeys) || !bytes.Equal(got.Values.Bytes(), wantValues) {
							t.Errorf("%s leaves the pairs out of order", what)
						}
					}
					d, dst, src, spare := New(threads), hostPairs(keys, keys), hostPairs(keys, values), hostPairs(keys, keys)
					must(t, d.Sort(c.key, dst, src, spare, c.bits))
					expect("a sort", dst)
					must(t, d.Sort(c.key, src, src, spare, c.bits))
					expect("a sort in place", src)

					src, dst = hostPairs(keys, values), hostPairs(keys, keys)
					runs, start := []int{n / 2, 1001, n - n/2 - 1001}, 0
					for _, length := range runs {
						run := func(p device.Pairs) device.Pairs {
							return device.Pairs{Keys: p.Keys.Slice(8*start, 8*(start+length)), Values: p.Values.Slice(8*start, 8*(start+length))}
						}
						must(t, d.Sort(c.key, run(src), run(src), run(spare), c.bits))
						start += length
					}
					must(t, d.Merge(c.key, dst, src, runs, c.bits))
					expect("a merge", dst)
				})
			})
		}
	}
}
