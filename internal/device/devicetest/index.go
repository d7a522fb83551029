package devicetest

import (
	"bytes"
	"errors"
	"math"
	"slices"

	"github.com/rankfold/rankfold/internal/arith/op"
	"github.com/rankfold/rankfold/internal/device"
	"github.com/rankfold/rankfold/internal/memory/layout"
	"github.com/rankfold/rankfold/internal/memory/view"
	"github.com/rankfold/rankfold/internal/testing/sorttest"
	"github.com/rankfold/rankfold/internal/tuning"
)

var wordTypes = []op.Type{op.Int32, op.Uint32, op.Int64, op.Uint64}

func testIndexer(r *rig) {
	r.mixing = false
	for _, t := range wordTypes {
		lengths := []int{0, 1, 2, 5, 33, 1 + r.random.IntN(3000), 1 << 14, 20_000 + r.random.IntN(50_000)}
		if t == op.Int64 || r.GPU != nil { // enough for several threads, and for many blocks of them
			lengths = append(lengths, pick(700_001, 100_001))
		}
		for _, n := range lengths {
			r.checkFirstOutside(t, n)
			r.checkFirstDescent(t, n)
			r.checkCount(t, n)
			r.checkDistinct(t, n, 1)
			r.checkDistinct(t, n, oneOf(r, 3, 100, 40_000))
			r.checkRows(t, n, oneOf(r, 4, 8))
			r.checkLocate(t, n/3)
		}
		for _, rowBytes := range []int{1, 2, 3, 4, 6, 8, 12, 16, 40, 48, 1024, 5001} {
			r.checkRows(t, 1+r.random.IntN(1+60_000/rowBytes), rowBytes)
		}
		rowBytes := oneOf(r, 8, 40, 1024)
		r.checkRows(t, tuning.LeastPrefetchedRows/rowBytes+r.random.IntN(tuning.RowsAhead), rowBytes)
	}
	for size := 1; size <= 16; size *= 2 {
		for _, n := range []int{0, 1, 2, 3, 15, 16, 17, r.random.IntN(9000), pick(9<<20, 1<<20)/size + 1} {
			r.checkFill(size, n)
		}
	}
	r.checkIndexerSizes()
}

// encodeWords returns numbers as words, cut to their size.
func encodeWords(t op.Type, numbers []int) []byte {
	if t.Size() == 8 {
		return view.Bytes(numbers)
	}
	words := make([]uint32, len(numbers))
	for i, number := range numbers {
		words[i] = uint32(number)
	}
	return view.Bytes(words)
}

func (r *rig) uploadAs(t op.Type, numbers []int) device.Words {
	return device.Words{Type: t, Span: r.upload(encodeWords(t, numbers), t.Size()).Span}
}

func tabulate(n int, f func(i int) int) []int {
	numbers := make([]int, n)
	for i := range numbers {
		numbers[i] = f(i)
	}
	return numbers
}

func (r *rig) expectPosition(got int, err error) func(want int) {
	r.must(err)
	return func(want int) {
		if got != want {
			r.Helper()
			r.fail("the position is %d, want %d", got, want)
		}
	}
}

// flaws returns where to spoil n words, one after the other: each lies before the last.
func (r *rig) flaws(least, n int) []int {
	if n <= least {
		return nil
	}
	return []int{n - 1, max(n/2, least), least + r.random.IntN(max(n/2-least, 1)), least}
}

func (r *rig) checkFirstOutside(t op.Type, n int) {
	limit := oneOf(r, 1, 1000, math.MaxInt32)
	numbers := tabulate(n, func(int) int { return oneOf(r, 0, limit-1, limit/2) })
	r.begin("the first of %d words of %v outside %d", n, t, limit)
	r.expectPosition(r.dev.FirstOutside(r.uploadAs(t, numbers), limit))(-1)
	r.expectPosition(r.dev.FirstOutside(r.uploadAs(t, numbers), 0))(min(n-1, 0))
	for i, at := range r.flaws(0, n) {
		numbers[at] = []int{-1, limit, 1 << (8*t.Size() - 1), limit}[i]
		words := r.uploadAs(t, numbers)
		r.expectPosition(r.dev.FirstOutside(words, limit))(at)
		if i > 0 {
			continue
		}
		if t == op.Uint32 { // only there are all ones below a larger limit
			at = -1
		}
		r.expectPosition(r.dev.FirstOutside(words, 1<<40))(at)
	}
}

func (r *rig) checkFirstDescent(t op.Type, n int) {
	middle := 1 << (8*t.Size() - 1) // where a comparison of the other signedness would see a descent
	if t.IsSigned() {
		middle = 0
	}
	numbers := tabulate(n, func(i int) int { return middle + (i-n/3)/2 })
	r.begin("the first descent in %d words of %v", n, t)
	r.expectPosition(r.dev.FirstDescent(r.uploadAs(t, numbers)))(-1)
	for _, at := range r.flaws(1, n) {
		numbers[at] = numbers[at-1] - 1
		r.expectPosition(r.dev.FirstDescent(r.uploadAs(t, numbers)))(at)
	}
}

func (r *rig) checkCount(t op.Type, n int) {
	r.begin("counting %d words of %v", n, t)
	dst := r.blank(n*t.Size(), t.Size())
	r.must(r.dev.Count(device.Words{Type: t, Span: dst.Span}))
	r.expect("the count", dst, encodeWords(t, tabulate(n, func(i int) int { return i })), t.Size())
}

func (r *rig) checkFill(size, n int) {
	r.begin("filling with %d patterns of %d bytes", n, size)
	pattern, dst := sorttest.Values(r.random, 1, size), r.blank(n*size, 1)
	r.must(r.dev.Fill(dst.Span, pattern))
	r.expect("the fill", dst, bytes.Repeat(pattern, n), size)
}

// checkDistinct gives the results only the room that they need.
func (r *rig) checkDistinct(t op.Type, n, meanRun int) {
	var wantKeys, wantOffsets []int
	word := 0
	numbers := tabulate(n, func(i int) int {
		if i == 0 || r.random.IntN(meanRun) == 0 {
			word ^= 1 << r.random.IntN(8*t.Size())
			wantKeys, wantOffsets = append(wantKeys, word), append(wantOffsets, i)
		}
		return word
	})
	offsetType := oneOf(r, wordTypes...)
	r.begin("the %d runs in %d words of %v, with offsets of %v", len(wantKeys), n, t, offsetType)
	keys, offsets := r.blank(len(wantKeys)*t.Size(), t.Size()), r.blank((len(wantKeys)+1)*offsetType.Size(), offsetType.Size())
	keyWords, offsetWords, words := device.Words{Type: t, Span: keys.Span}, device.Words{Type: offsetType, Span: offsets.Span}, r.uploadAs(t, numbers)
	r.expectPosition(r.dev.Distinct(keyWords, offsetWords, words))(len(wantKeys))
	r.expect("the keys", keys, encodeWords(t, wantKeys), t.Size())
	r.expect("the offsets", offsets, encodeWords(offsetType, append(wantOffsets, n)), offsetType.Size())
}

// checkRows scatters n rows among half as many more, and gathers some of them twice.
func (r *rig) checkRows(t op.Type, n, rowBytes int) {
	first, rows, align := oneOf(r, 0, 7, 1<<30), n+n/2, oneOf(r, 1, min(rowBytes&-rowBytes, 16), 16)
	places := r.random.Perm(rows)[:n]
	packed, spread := sorttest.Values(r.random, n, rowBytes), bytes.Repeat([]byte{filler}, rows*rowBytes)
	for k, row := range places {
		copy(spread[row*rowBytes:], packed[k*rowBytes:][:rowBytes])
	}
	index := func() device.Words {
		return r.uploadAs(t, tabulate(n, func(k int) int { return first + places[k] }))
	}
	r.begin("%d rows of %d bytes, by words of %v from %d", n, rowBytes, t, first)
	scattered, gathered := r.blank(len(spread), align), r.blank(len(packed), align)
	r.must(r.dev.Scatter(scattered.Span, r.upload(packed, align).Span, index(), first, rowBytes))
	r.expect("the scattered rows", scattered, spread, rowBytes)

	for k := 1; k < n; k += 3 {
		places[k] = places[k/2]
		copy(packed[k*rowBytes:], spread[places[k]*rowBytes:][:rowBytes])
	}
	r.must(r.dev.Gather(gathered.Span, scattered.Span, index(), first, rowBytes))
	r.expect("the gathered rows", gathered, packed, rowBytes)
}

func (r *rig) checkLocate(t op.Type, n int) {
	const length, stride = 6000, 1 << 33
	for _, whole := range []layout.Layout{
		layout.Parts([]int{0, 1000, 1, 0, 0, length - 1001, 0}), layout.Cyclic(length, 1+r.random.IntN(9), oneOf(r, 1, 7, 64)),
	} {
		l, width := whole.Slice(r.random.IntN(1500), length-r.random.IntN(1500)), oneOf(r, 1, 3)
		places := make([]int, l.Len())
		for rank := range l.Ranks() {
			for local := range l.Count(rank, 0, l.Len()) {
				places[l.GlobalIndex(rank, local)] = rank*stride + local
			}
		}
		rows := tabulate(n, func(int) int { return r.random.IntN(l.Len() / width) })
		slices.Sort(rows[:min(n, 2000)])
		var want []int
		for _, row := range rows {
			want = append(want, places[row*width:][:width]...)
		}
		r.begin("locating %d rows of %d in %+v, by words of %v", n, width, l, t)
		dst := r.blank(8*len(want), 8)
		r.must(r.dev.Locate(dst.Span, r.uploadAs(t, rows), width, &l, stride))
		r.expect("the places", dst, view.Bytes(want), 8)
	}
}

func (r *rig) checkIndexerSizes() {
	r.begin("wrong sizes of indices")
	indexer, l := r.dev, layout.Even(9, 2)
	index, out, rows := r.uploadAs(op.Int32, []int{0, 1, 2}), r.blank(8, 8), r.blank(64, 8)
	distinct := func(keys, offsets device.Span) error {
		_, err := indexer.Distinct(device.Words{Type: op.Int32, Span: keys}, device.Words{Type: op.Int32, Span: offsets}, index)
		return err
	}
	for name, err := range map[string]error{
		"Fill with 3 bytes":             indexer.Fill(rows.Slice(0, 6), make([]byte, 3)),
		"Fill of half a pattern":        indexer.Fill(out.Span, make([]byte, 16)),
		"Gather to too few rows":        indexer.Gather(out.Span, rows.Span, index, 0, 4),
		"Scatter of too few rows":       indexer.Scatter(rows.Span, out.Span, index, 0, 4),
		"Locate to too few places":      indexer.Locate(out.Span, index, 1, &l, 9),
		"Distinct with too few keys":    distinct(out.Span, rows.Span),
		"Distinct with too few offsets": distinct(rows.Span, out.Span),
	} {
		if !errors.Is(err, device.ErrSizes) {
			r.fail("%s returns %v", name, err)
		}
	}
	r.download(out) // for its guards
}
