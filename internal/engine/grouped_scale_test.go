package engine_test

import (
	"bytes"
	"errors"
	"fmt"
	"math/rand/v2"
	"os"
	"slices"
	"testing"

	"github.com/rankfold/rankfold/collective"
	"github.com/rankfold/rankfold/internal/arith/op"
	"github.com/rankfold/rankfold/internal/engine"
	"github.com/rankfold/rankfold/internal/memory/view"
	"github.com/rankfold/rankfold/internal/testing/jobtest"
)

// A rank that got all of a key's pairs, or all of a segment, would need eight times its share and more.
func TestSkewCostsAKeyedCallNoScratch(t *testing.T) {
	t.Parallel()
	const ranks, each, shares = 16, 20_000, 5 // a share is a rank's pairs
	const n = ranks * each
	random, s, word := rand.New(rand.NewPCG(1, 2)), float32Sum, wordSubjects[0]
	values, bounds := s.values(random, n), make([]int, ranks+1)
	for rank := range bounds {
		bounds[rank] = rank * each
	}
	even := func(n int) placement { return placement{n: n, block: -1} }
	halfAreOne := func(bins int) (keys []int) {
		for range n {
			keys = append(keys, random.IntN(2)*random.IntN(bins))
		}
		return keys
	}
	byIndex := func(bins int) scenario {
		keys := halfAreOne(bins)
		return func(r *rank) error {
			_, dst := r.array(s, even(bins), values[:bins*s.Size])
			index, mine := r.pairsOn(bounds, word, keys, values, s.Size)
			return engine.ReduceByIndex(r.ctx, s.Operator, dst, index, mine, optionsOf(1, 0))
		}
	}
	keys := halfAreOne(1 << 30)
	for name, call := range map[string]scenario{
		"few bins": byIndex(100), "many bins": byIndex(n),
		"by key": func(r *rank) error {
			given, mine := r.pairsOn(bounds, word, keys, values, s.Size)
			_, _, err := r.ReduceByKey(r.ctx, s.Operator, nil, given, mine, optionsOf(1, 0))
			return err
		},
		"one segment has nearly all": func(r *rank) error {
			_, src := r.array(s, placement{n: n, block: 3}, values)
			_, dst := r.array(s, even(3), values[:3*s.Size])
			_, offsets := r.array(word, even(4), word.words([]int{0, 1, n - 1, n}))
			return engine.ReduceSegments(r.ctx, s.Operator, dst, src, engine.SegmentsAt(offsets), 0)
		},
	} {
		bounded := func(r *rank) error {
			if got, most := r.MostScratch(), shares*each*(word.Size+s.Size); got == 0 || got > most {
				return fmt.Errorf("%s: the scratch has %d bytes, want at most %d", name, got, most)
			}
			return nil
		}
		jobtest.Run(t, jobtest.InProcess, ranks, play(onHost, []scenario{call, bounded}))
	}
}

// The exact totals of one such row are larger than all that the ranks gather at a time.
//
// Rules: INDEX-2, KEY-1.
func TestWideRowsThatSpanRanksTakeSeveralWindows(t *testing.T) {
	t.Parallel()
	const ranks, width = 3, 2500
	s := builtin(op.ExactSum, 0, wide)
	keys, values := []int{5, 5, 5, 5}, s.values(rand.New(rand.NewPCG(1, 2)), 4*width)
	var want []byte
	for _, column := range columnsByKey(keys, values, width, s.Size)[5] {
		want = append(want, s.reduce(column)...)
	}
	jobtest.Run(t, jobtest.InProcess, ranks, play(onHost, []scenario{func(r *rank) error {
		given, mine := r.pairsOn([]int{0, 1, 3, 4}, wordSubjects[0], keys, values, width*s.Size)
		_, sums, err := r.ReduceByKey(r.ctx, s.Operator, nil, given, mine, optionsOf(width, 0))
		if err != nil {
			return err
		}
		return r.holds("sums", sums, want)
	}}))
}

const pastInt32 = 1<<31 + 1<<20

func needLong(t *testing.T) {
	if os.Getenv("RANKFOLD_TEST_LONG") != "1" {
		t.Skip("needs gigabytes; set RANKFOLD_TEST_LONG=1")
	}
}

// hugeSegments counts ones in a segment of more than 2^31, and in some that start beyond that.
func hugeSegments(r *rank) error {
	s, word := &subject{Operator: engine.Builtin[uint8](op.Sum)}, wordSubjects[1]
	offsets, want := []int{0, 3, 1<<31 + 10, 1<<31 + 10, 1<<31 + 19, pastInt32}, []byte{3, 7, 0, 9, 256 - 19}
	_, src := r.array(s, placement{n: pastInt32, block: -1}, bytes.Repeat([]byte{1}, pastInt32))
	_, at := r.array(word, placement{n: len(offsets), block: -1}, word.words(offsets))
	_, dst := r.array(s, placement{n: len(want), block: -1}, make([]byte, len(want)))
	segments := engine.SegmentsAt(at)
	err := errors.Join(engine.ReduceSegments(r.ctx, s.Operator, dst, src, segments, 0), r.holds("totals", dst, want),
		engine.PrefixSegments(r.ctx, s.Operator, src, src, segments, 0))
	if err != nil {
		return err
	}
	return same("prefixes", r.read(part(src.Local(), 1<<31+8, 1<<31+21)), []byte{6, 7, 1, 2, 3, 4, 5, 6, 7, 8, 9, 1, 2})
}

// hugePairs has more than 2^31 pairs, whose values are 0 but for the first and the last few.
func hugePairs(r *rank) error {
	s := &subject{Operator: engine.Builtin[collective.Float16](op.Sum)}
	index, values := slices.Repeat([]uint32{0, 1, 2, 3}, pastInt32/4), make([]collective.Float16, pastInt32)
	values[0] = collective.NewFloat16(100)
	for i := range 8 {
		values[pastInt32-8+i] = collective.NewFloat16(float32(i))
	}
	want := []collective.Float16{collective.NewFloat16(104), collective.NewFloat16(6), collective.NewFloat16(8), collective.NewFloat16(10)}
	_, dst := r.array(s, placement{n: len(want), block: -1}, make([]byte, len(want)*s.Size))
	keys := engine.Keys{Type: op.Uint32, Buffer: new(r.buffer(view.Bytes(index)))}
	err := engine.ReduceByIndex(r.ctx, s.Operator, dst, keys, new(r.buffer(view.Bytes(values))), optionsOf(1, 0))
	return errors.Join(err, r.holds("sums", dst, view.Bytes(want)))
}

// Rules: SEGMENT-1, SEGMENT-2.
func TestSegmentsPast31Bits(t *testing.T) {
	needLong(t)
	jobtest.Run(t, jobtest.InProcess, 1, play(onHost, []scenario{hugeSegments}))
}

// It takes 40 GB of the GPU's memory.
//
// Rules: SEGMENT-1, SEGMENT-2, INDEX-1.
func TestSegmentsAndPairsPast31BitsOnTheGPU(t *testing.T) {
	needLong(t)
	jobtest.Run(t, jobtest.InProcess, 1, play(onGPU(t, 1), []scenario{hugeSegments, hugePairs}))
}
