package devicetest

import (
	"errors"
	"math"
	"slices"
	"sort"
	"testing"

	"github.com/rankfold/rankfold/internal/arith/number"
	"github.com/rankfold/rankfold/internal/arith/op"
	"github.com/rankfold/rankfold/internal/arith/tree"
	"github.com/rankfold/rankfold/internal/device"
	"github.com/rankfold/rankfold/internal/memory/view"
	"github.com/rankfold/rankfold/internal/testing/sorttest"
	"github.com/rankfold/rankfold/spec/reference"
)

// statisticLengths returns some for a type. The last is for several threads, or many blocks of a GPU.
func (r *rig) statisticLengths(t op.Type) []int {
	lengths := []int{1 + r.random.IntN(70), 1 + r.random.IntN(3000), 1 + r.random.IntN(pick(40_000, 9000))}
	if !testing.Short() && (t == op.Float64 || r.GPU != nil) {
		lengths = append(lengths, 600_011)
	}
	return lengths
}

// measurements returns values whose sums round, and if there are gaps some NaNs.
func (r *rig) measurements(t op.Type, n int, gaps bool) []byte {
	x := sorttest.Keys(r.random, t, sorttest.Noise, n, 0)
	if t.IsFloat() {
		values := make([]float64, n)
		for i := range values {
			values[i] = math.Ldexp(r.random.Float64()-0.4, r.random.IntN(12))
			if gaps && r.random.IntN(9) == 0 {
				values[i] = math.NaN()
			}
		}
		r.must(number.Convert(x, t, view.Bytes(values), op.Float64))
	}
	return x
}

// testMoments folds in the Counted and the Centered form, in two pieces.
func testMoments(r *rig) {
	for _, t := range sorttest.Types {
		for _, kind := range []op.Kind{op.Sum, op.SumIgnoreNaN} {
			for _, n := range r.statisticLengths(t) {
				x, values := r.measurements(t, n, kind == op.SumIgnoreNaN), make([]float64, n)
				r.must(number.Convert(view.Bytes(values), op.Float64, x, t))
				for _, o := range []*op.Op{r.Counted(kind, t), r.Centered(kind, t, 100*r.random.Float64())} {
					r.begin("%s of %d %s in form %d", kind, n, t, o.Form)
					var cover tree.Cover
					cover.Reset(o.Rule(1), 0)
					cut := r.random.IntN(2) * r.random.IntN(n) * t.Size()
					for _, piece := range [][]byte{x[:cut], x[cut:]} {
						r.must(r.dev.Fold(o, &cover, r.upload(piece, t.Size()).Span, device.Span{}))
					}
					r.equal("the sums", cover.Total(make([]byte, o.PartialSize)), view.Bytes(twoSums(o, values)), 8)
				}
			}
		}
	}
}

func twoSums(o *op.Op, values []float64) []float64 {
	first, second := make([]float64, len(values)), make([]float64, len(values))
	for i, v := range values {
		switch d := v - o.Center; {
		case math.IsNaN(v):
			continue
		case o.Form == op.Counted:
			first[i], second[i] = v, 1
		default:
			first[i], second[i] = d, d*d
		}
	}
	plus := func(a, b float64) float64 { return a + b }
	return []float64{reference.Fold(first, plus), reference.Fold(second, plus)}
}

func codesOf(key op.Type, keys []byte) []uint64 {
	codes, order := make([]uint64, len(keys)/key.Size()), device.OrderOf(key)
	for i := range codes {
		copy(view.Of(&codes[i]), keys[i*key.Size():][:key.Size()])
		codes[i] = order.Code(codes[i])
	}
	return codes
}

// anyRanges returns ranges that start and end at some of the codes, or beside them.
func (r *rig) anyRanges(codes []uint64, last uint64) (ranges []device.Range) {
	ends := make([]uint64, 2*oneOf(r, 1, 1, 2, 9, 700))
	for i := range ends {
		ends[i] = min(oneOf(r, codes...)+oneOf[uint64](r, 0, 0, 1, math.MaxUint64), last)
	}
	slices.Sort(ends)
	for pair := range slices.Chunk(ends, 2) {
		if len(ranges) == 0 || pair[0] > ranges[len(ranges)-1].Hi {
			ranges = append(ranges, device.Range{Lo: pair[0], Hi: pair[1]})
		}
	}
	return ranges
}

func testSelector(r *rig) {
	r.mixing = false
	for _, key := range sorttest.Types {
		for _, n := range r.statisticLengths(key) {
			for _, pattern := range []sorttest.Pattern{sorttest.Noise, oneOf(r, sorttest.Special, sorttest.Clustered, sorttest.Half, sorttest.Constant)} {
				r.begin("%d %s keys of %s", n, pattern, key)
				r.checkSelector(key, sorttest.Keys(r.random, key, pattern, n, 0))
			}
		}
	}
	keys := r.blank(8, 4).Span
	for _, ranges := range [][]device.Range{nil, {{Lo: 2, Hi: 1}}, {{Hi: 1 << 32}}, {{Hi: 5}, {Lo: 5, Hi: 6}}} {
		if _, err := r.dev.Sift(op.Int32, device.Span{}, keys, ranges); !errors.Is(err, device.ErrSizes) {
			r.fail("a sift of the ranges %v gives %v", ranges, err)
		}
	}
}

func (r *rig) checkSelector(key op.Type, data []byte) {
	codes, last, keys := codesOf(key, data), device.LastCode(key), r.upload(data, key.Size())
	bins := device.Bins{Ranges: r.anyRanges(codes, last), Bits: oneOf(r, 1, 4, 7)}
	if len(bins.Ranges) <= 2 && r.coin() {
		bins.Bits = device.MaxBinBits
	}
	counts, want := slices.Repeat([]int{3}, bins.Len()+2), slices.Repeat([]int{3}, bins.Len()+2)
	var inside []uint64
	for _, code := range codes {
		switch i := sort.Search(len(bins.Ranges), func(i int) bool { return bins.Ranges[i].Hi >= code }); {
		case code < bins.Ranges[0].Lo:
			want[bins.Len()]++
		case code > last:
			want[bins.Len()+1]++
		case i < len(bins.Ranges) && code >= bins.Ranges[i].Lo:
			want[i<<bins.Bits+int((code-bins.Ranges[i].Lo)>>bins.Shift(bins.Ranges[i]))]++
			inside = append(inside, code)
		}
	}
	r.must(r.dev.Histogram(key, keys.Span, bins, counts))
	r.equal("the counts", view.Bytes(counts), view.Bytes(want), 8)

	slices.Sort(inside)
	for _, room := range []int{len(inside), len(inside) / 2} {
		dst := r.blank(room*key.Size(), key.Size())
		found, err := r.dev.Sift(key, dst.Span, keys.Span, bins.Ranges)
		if err != nil || found != len(inside) {
			r.fail("a sift finds %d keys (%v), want %d", found, err, len(inside))
		}
		sifted := codesOf(key, r.download(dst)) // which checks the guards
		slices.Sort(sifted)
		if room == found {
			r.equal("the sifted codes", view.Bytes(sifted), view.Bytes(inside), 8)
		}
	}
	r.expect("the keys", keys, data, key.Size())
}
