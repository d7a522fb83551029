package devicetest

import (
	"errors"
	"math"
	"slices"

	"github.com/rankfold/rankfold/internal/arith/op"
	"github.com/rankfold/rankfold/internal/device"
	"github.com/rankfold/rankfold/internal/memory/view"
	"github.com/rankfold/rankfold/internal/testing/sorttest"
)

// A sortCase is the input of a Sort or a Merge.
type sortCase struct {
	key                 op.Type
	pattern             sorttest.Pattern
	n, valueBytes, bits int
}

// pairBuffers are keys and values between guards.
type pairBuffers struct{ keys, values buffer }

func (p pairBuffers) spans() device.Pairs {
	return device.Pairs{Keys: p.keys.Span, Values: p.values.Span}
}

func (r *rig) uploadPairs(c sortCase, keys, values []byte) pairBuffers {
	return pairBuffers{r.upload(keys, c.key.Size()), r.upload(values, c.valueBytes)}
}

func (r *rig) blankPairs(c sortCase) pairBuffers {
	return pairBuffers{r.blank(c.n*c.key.Size(), c.key.Size()), r.blank(c.n*c.valueBytes, c.valueBytes)}
}

func (r *rig) expectPairs(what string, c sortCase, got pairBuffers, keys, values []byte) {
	r.Helper()
	r.expect("the keys of "+what, got.keys, keys, c.key.Size())
	r.expect("the values of "+what, got.values, values, c.valueBytes)
}

func oneOf[T any](r *rig, choices ...T) T { return choices[r.random.IntN(len(choices))] }

// anyBits returns 0, or for an integer type half of the time a bound on its keys.
func (r *rig) anyBits(key op.Type) int {
	if !key.IsInteger() || r.coin() {
		return 0
	}
	if key.IsSigned() {
		return 1 + r.random.IntN(8*key.Size()-1)
	}
	return 1 + r.random.IntN(8*key.Size())
}

// sortCases returns every type in every pattern. A GPU also gets many tiles for each of its kernels, and more
// than it can run at once. The CPU's package has cases for its threads and caches.
func (r *rig) sortCases() (cases []sortCase) {
	for _, key := range sorttest.Types {
		for i, pattern := range sorttest.Patterns {
			n := oneOf(r, r.random.IntN(3), r.random.IntN(100), r.random.IntN(3000), r.random.IntN(20_000))
			cases = append(cases, sortCase{key, pattern, n, i % 3 * 4, r.anyBits(key)})
		}
	}
	if r.GPU == nil {
		return cases
	}
	large := pick(400_000, 100_000)
	for i, key := range sorttest.Types {
		for valueBytes := 0; valueBytes <= 8; valueBytes += 4 {
			pattern := sorttest.Patterns[(i+valueBytes/4)%5]
			cases = append(cases, sortCase{key, pattern, large/4 + r.random.IntN(large/4), valueBytes, 0})
		}
	}
	return append(cases, sortCase{op.Float32, sorttest.Noise, 12 * large, 4, 0}, sortCase{op.Uint32, sorttest.Noise, 45 << 13, 8, 22})
}

// Rules: SORT-1.
func testSort(r *rig) {
	r.mixing = false
	for _, c := range r.sortCases() {
		keys, values := sorttest.Keys(r.random, c.key, c.pattern, c.n, c.bits), sorttest.Values(r.random, c.n, c.valueBytes)
		order := sorttest.Order(c.key, keys)
		wantKeys, wantValues := sorttest.Permute(keys, order), sorttest.Permute(values, order)

		r.begin("sort of %+v", c)
		dst, src, spare := r.blankPairs(c), r.uploadPairs(c, keys, values), r.blankPairs(c)
		r.must(r.dev.Sort(c.key, dst.spans(), src.spans(), spare.spans(), c.bits))
		r.expectPairs("dst", c, dst, wantKeys, wantValues)
		r.expectPairs("src", c, src, keys, values)
		r.must(r.dev.Sort(c.key, src.spans(), src.spans(), spare.spans(), c.bits))
		r.expectPairs("a sort in place", c, src, wantKeys, wantValues)
		r.download(spare.keys) // for its guards
		r.download(spare.values)

		r.checkMerge(c, wantKeys, wantValues)
		r.checkSearch(c, dst.keys, wantKeys)
	}
}

// checkMerge deals sorted pairs out to runs, such that a stable merge puts them back.
func (r *rig) checkMerge(c sortCase, keys, values []byte) {
	ordinals, positions := ordinalsOf(c.key, keys), make([][]int, oneOf(r, 1, 2, 2, 3, 4, 9, 40))
	run, stay := 0, oneOf(r, 1, 1, 100)
	for i, ordinal := range ordinals {
		if next := r.random.IntN(stay * len(positions)); next < len(positions) && (next > run || i == 0 || ordinal != ordinals[i-1]) {
			run = next
		}
		positions[run] = append(positions[run], i)
	}
	var runs []int
	for _, run := range positions {
		runs = append(runs, len(run))
	}
	order := slices.Concat(positions...)
	dst, src := r.blankPairs(c), r.uploadPairs(c, sorttest.Permute(keys, order), sorttest.Permute(values, order))
	r.must(r.dev.Merge(c.key, dst.spans(), src.spans(), runs, c.bits))
	r.expectPairs("a merge", c, dst, keys, values)
	r.download(src.keys)
	r.download(src.values)
}

func (r *rig) checkSearch(c sortCase, sorted buffer, keys []byte) {
	ordinals, sought := ordinalsOf(c.key, keys), []uint64{0, math.MaxUint64, r.random.Uint64()}
	if !slices.IsSorted(ordinals) {
		r.fail("the ordinals of sorted keys do not ascend")
	}
	for range min(c.n, 200) {
		ordinal := oneOf(r, ordinals...)
		sought = append(sought, ordinal-1, ordinal, ordinal+1)
	}
	got, want := make([]int, len(sought)), make([]int, len(sought))
	for i, ordinal := range sought {
		want[i], _ = slices.BinarySearch(ordinals, ordinal)
	}
	r.must(r.dev.Search(c.key, sorted.Span, sought, got))
	r.equal("the counts of a search", view.Bytes(got), view.Bytes(want), 8)
}

func ordinalsOf(key op.Type, keys []byte) []uint64 {
	ordinals := make([]uint64, len(keys)/key.Size())
	for i := range ordinals {
		copy(view.Of(&ordinals[i]), keys[i*key.Size():][:key.Size()])
		ordinals[i] = device.Ordinal(key, ordinals[i])
	}
	return ordinals
}

func testSortSizes(r *rig) {
	r.mixing = false
	r.begin("wrong sizes of pairs")
	c, sorter := sortCase{key: op.Int32, n: 8, valueBytes: 8}, r.dev
	dst, src, spare := r.blankPairs(c).spans(), r.blankPairs(c).spans(), r.blankPairs(c).spans()
	cut := func(p device.Pairs, keys, values int) device.Pairs {
		return device.Pairs{Keys: p.Keys.Slice(0, keys), Values: p.Values.Slice(0, values)}
	}
	for name, err := range map[string]error{
		"Sort to short keys":         sorter.Sort(c.key, cut(dst, 28, 64), src, spare, 0),
		"Sort with a short spare":    sorter.Sort(c.key, dst, src, cut(spare, 32, 32), 0),
		"Sort of part of a key":      sorter.Sort(c.key, cut(dst, 31, 0), cut(src, 31, 0), cut(spare, 31, 0), 0),
		"Sort of values of 2 bytes":  sorter.Sort(c.key, cut(dst, 32, 16), cut(src, 32, 16), cut(spare, 32, 16), 0),
		"Sort of complex numbers":    sorter.Sort(op.Complex64, cut(dst, 32, 0), cut(src, 32, 0), cut(spare, 32, 0), 0),
		"Merge of too few":           sorter.Merge(c.key, dst, src, []int{3, 4}, 0),
		"Merge of a negative run":    sorter.Merge(c.key, dst, src, []int{-1, 9}, 0),
		"Search with too few counts": sorter.Search(c.key, src.Keys, make([]uint64, 2), make([]int, 1)),
	} {
		if !errors.Is(err, device.ErrSizes) {
			r.fail("%s returns %v", name, err)
		}
	}
}
