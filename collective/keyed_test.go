package collective_test

import (
	"context"
	"errors"
	"maps"
	"math"
	"slices"
	"testing"

	"github.com/rankfold/rankfold/collective"
	"github.com/rankfold/rankfold/internal/testing/jobtest"
)

const sum = collective.Sum

var pairsOfTwo = collective.EqualSegments(2)

// Rules: SEGMENT-3, INDEX-2, INDEX-3, INDEX-5.
func TestKeyedCallsRefuseBadArguments(t *testing.T) {
	byIndex := func(index, values []int, opts ...collective.Option) func(context.Context, ints, ints) error {
		return func(ctx context.Context, a, _ ints) error {
			return collective.ReduceByIndex(ctx, a, index, values, sum, opts...)
		}
	}
	bySegments := func(segments collective.Segments, opts ...collective.Option) func(context.Context, ints, ints) error {
		return func(ctx context.Context, a, b ints) error {
			return collective.ReduceSegments(ctx, a.Slice(0, 2), b, segments, sum, opts...)
		}
	}
	for phrase, call := range map[string]func(ctx context.Context, a, b ints) error{
		"not made by":                    bySegments(collective.Segments{}),
		"SegmentsAt of an array":         bySegments(collective.SegmentsAt(ints(nil))),
		"length is 0":                    bySegments(collective.EqualSegments(0)),
		"length, 3":                      bySegments(collective.EqualSegments(3)),
		"2 elements, and there are 4":    bySegments(collective.EqualSegments(1)),
		"Exclusive":                      bySegments(pairsOfTwo, collective.Exclusive()),
		"Width":                          bySegments(pairsOfTwo, collective.Width(1)),
		"2 values for 1 indices":         byIndex([]int{0}, []int{1, 2}),
		"the width is 0":                 byIndex(nil, nil, collective.Width(0)),
		"not a multiple of the width, 3": byIndex(nil, nil, collective.Width(3)),
		"index[1] is -1":                 byIndex([]int{0, -1}, []int{1, 2}),
		"below 2":                        byIndex([]int{2}, []int{1, 2}, collective.Width(2)),
		"dst overlaps src": func(ctx context.Context, a, _ ints) error {
			return collective.ReduceSegments(ctx, a.Slice(0, 2), a, pairsOfTwo, sum)
		},
		"dst overlaps the offsets": func(ctx context.Context, a, b ints) error {
			return collective.PrefixReduceSegments(ctx, a, b, collective.SegmentsAt(a), sum)
		},
		"no offsets": func(ctx context.Context, a, b ints) error {
			return collective.PrefixReduceSegments(ctx, a, a, collective.SegmentsAt(b.Slice(0, 0)), sum)
		},
		"dst overlaps the indices": func(ctx context.Context, a, _ ints) error { return collective.CountByIndex(ctx, a, a.Local()) },
		"no option of CountByIndex": func(ctx context.Context, a, _ ints) error {
			return collective.CountByIndex(ctx, a, []int{0}, collective.Width(1))
		},
		"calls by index only": func(ctx context.Context, a, _ ints) error {
			return errorOf(collective.AllReduce(ctx, a, sum, collective.Accumulate()))
		},
		"no option of ReduceByKey": func(ctx context.Context, a, _ ints) error {
			_, _, err := collective.ReduceByKey(ctx, a.Team(), []int{1}, []int{1}, sum, collective.Accumulate())
			return err
		},
		"mean cannot Accumulate": func(ctx context.Context, a, _ ints) error {
			dst, err := collective.NewArray[float32](ctx, a.Team(), 1)
			return errors.Join(err, collective.ReduceByIndex(ctx, dst, []int{0}, []float32{1}, collective.Mean, collective.Accumulate()))
		},
	} {
		t.Run(phrase, func(t *testing.T) { failsUnchanged(t, 1, collective.ErrInvalid, phrase, call) })
	}
}

// failsOnRankOne makes a call on three ranks, which must be invalid on one alone, and change no element of dst.
func failsOnRankOne(t *testing.T, phrase string, call func(ctx context.Context, dst *collective.Array[float64]) error) {
	t.Helper()
	jobtest.Each(t, func(t *testing.T, transport jobtest.Transport) {
		errs := jobtest.Errors(t, transport, 3, func(ctx context.Context, team *collective.Team) error {
			own := []float64{7, 7}
			dst, err := collective.Wrap(ctx, team, own)
			if err == nil {
				err = call(ctx, dst)
			}
			check(t, sameBits(own, 7, 7))
			return err
		})
		check(t, failure(errs[1], collective.ErrInvalid, nil, phrase))
		check(t, errors.Join(failure(errs[0], collective.ErrAborted, []int{1}, phrase), failure(errs[2], collective.ErrAborted, []int{1})))
	})
}

// Rules: SEGMENT-3.
func TestABadOffsetFailsOnItsHolder(t *testing.T) {
	for phrase, c := range map[string]struct {
		offsets []int32
		layout  collective.ArrayOption
	}{
		"offsets[4] is 1, which is less than the one before":       {[]int32{0, 1, 2, 3, 1, 5, 6}, collective.BlockSize(1)},
		"offsets[3] is -1, which is less than the one before":      {[]int32{0, 1, 2, -1, 4, 5, 6}, collective.BlockSize(3)},
		"offsets[6] is 5, but the last must be the length of src,": {[]int32{0, 1, 2, 3, 4, 5, 5}, collective.BlockSize(4)},
		"offsets[3] is 99, which is more than the length of src":   {[]int32{0, 1, 2, 99, 4, 5, 6}, collective.BlockSize(3)},
		"offsets[5] is 99, which is more than the length of src":   {[]int32{0, 1, 2, 3, 4, 99, 6}, collective.BlockSize(3)},
	} {
		failsOnRankOne(t, phrase, func(ctx context.Context, dst *collective.Array[float64]) error {
			offsets, errOffsets := arrayOf(ctx, dst.Team(), c.offsets, c.layout)
			src, errSrc := collective.NewLike(ctx, dst)
			return errors.Join(errOffsets, errSrc, collective.ReduceSegments(ctx, dst, src, collective.SegmentsAt(offsets), sum))
		})
	}
}

// Rules: INDEX-5.
func TestABadIndexFailsOnItsHolder(t *testing.T) {
	for _, n := range []int{3, 3000} { // for which the pairs travel, or their covers do
		failsOnRankOne(t, "index[2] is 18446744073709551615", func(ctx context.Context, dst *collective.Array[float64]) error {
			index := make([]uint64, n)
			if dst.Team().Rank() == 1 {
				index[2] = math.MaxUint64
			}
			return collective.ReduceByIndex(ctx, dst, index, slices.Repeat([]float64{1}, n), sum)
		})
	}
}

func TestRanksThatDifferInAKeyedCallAreTold(t *testing.T) {
	for phrase, other := range map[string]func(ctx context.Context, a ints) error{
		"the type of the keys, indices or offsets": func(ctx context.Context, a ints) error {
			return collective.ReduceByIndex(ctx, a, []int32{}, nil, sum)
		},
		"the width": func(ctx context.Context, a ints) error {
			return collective.ReduceByIndex(ctx, a, []int{}, nil, sum, collective.Width(2))
		},
		"Accumulate": func(ctx context.Context, a ints) error {
			return collective.ReduceByIndex(ctx, a, []int{}, nil, sum, collective.Accumulate())
		},
	} {
		failsUnchanged(t, 2, collective.ErrMismatch, phrase, func(ctx context.Context, a, _ ints) error {
			if a.Team().Rank() == 1 {
				return other(ctx, a)
			}
			return collective.ReduceByIndex(ctx, a, []int{}, nil, sum)
		})
	}
	failsUnchanged(t, 2, collective.ErrMismatch, "the array of offsets", func(ctx context.Context, a, b ints) error {
		return collective.PrefixReduceSegments(ctx, a, a, collective.SegmentsAt(b.Slice(a.Team().Rank(), 4)), sum)
	})
}

// keyedInputs are what the calls of tracedKeyed take.
type keyedInputs struct {
	index, offsets []int
	values, old    []float64
	length         int
	op             collective.Op
}

func tracedKeyed(t *testing.T, ranks int, in keyedInputs) map[string][2]uint64 {
	return traced(t, ranks, func(ctx context.Context, team *collective.Team) error {
		src, errSrc := arrayOf(ctx, team, in.values)
		dst, errDst := arrayOf(ctx, team, in.old)
		offsets, errOffsets := arrayOf(ctx, team, in.offsets)
		counts, errCounts := collective.NewArray[int](ctx, team, len(in.old))
		index, values := in.index[src.GlobalIndex(0):][:src.LocalLen()], src.Local()
		_, _, errByKey := collective.ReduceByKey(ctx, team, index, values, in.op)
		return errors.Join(errSrc, errDst, errOffsets, errCounts, errByKey,
			collective.CountByIndex(ctx, counts, index),
			collective.ReduceByIndex(ctx, dst, index, values, in.op, collective.Accumulate()),
			collective.ReduceSegments(ctx, dst, src, collective.SegmentsAt(offsets), sum),
			collective.PrefixReduceSegments(ctx, src, src, collective.EqualSegments(in.length), sum))
	})
}

func TestTracesShowEveryInputAndNoRankCount(t *testing.T) {
	base := keyedInputs{[]int{0, 1, 1, 0}, []int{0, 1, 4}, []float64{1, 2, 3, 4}, []float64{5, 6}, 2, sum}
	want := tracedKeyed(t, 1, base)
	if got := tracedKeyed(t, 3, base); !maps.Equal(got, want) {
		t.Errorf("the digests are %x on three ranks, and %x on one", got, want)
	}
	swapPairs := func(in *keyedInputs) { in.index, in.values = []int{1, 0, 1, 0}, []float64{2, 1, 3, 4} }
	for _, c := range []struct {
		kind   string
		change func(*keyedInputs)
	}{
		{"ReduceByKey", swapPairs},
		{"CountByIndex", func(in *keyedInputs) { in.index = []int{0, 1, 1, 1} }},
		{"ReduceByIndex", func(in *keyedInputs) { in.index = []int{0, 1, 1, 1} }},
		{"ReduceByIndex", func(in *keyedInputs) { in.old = []float64{5, 7} }},
		{"ReduceSegments", func(in *keyedInputs) { in.offsets = []int{0, 2, 4} }},
		{"PrefixReduceSegments", func(in *keyedInputs) { in.length = 4 }},
	} {
		in := base
		c.change(&in)
		if tracedKeyed(t, 2, in)[c.kind][0] == want[c.kind][0] {
			t.Errorf("the input of %s has one digest for %v and %v", c.kind, base, in)
		}
	}
	base.op = collective.ExactSum
	want = tracedKeyed(t, 1, base)
	swapPairs(&base)
	if tracedKeyed(t, 2, base)["ReduceByIndex"] != want["ReduceByIndex"] {
		t.Error("the order of an exact sum's pairs shows in its digests")
	}
}
