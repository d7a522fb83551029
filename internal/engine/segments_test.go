package engine_test

import (
	"errors"
	"fmt"
	"math"
	"math/rand/v2"
	"slices"

	"github.com/rankfold/rankfold/collective"
	"github.com/rankfold/rankfold/internal/arith/op"
	"github.com/rankfold/rankfold/internal/engine"
	"github.com/rankfold/rankfold/internal/engine/signature"
	"github.com/rankfold/rankfold/internal/memory/view"
)

// awkward is any float: zeros of both signs, subnormals, the full range of exponents, and now and then
// an infinity or a NaN.
func awkward(random *rand.Rand) float64 {
	switch random.IntN(60) {
	case 0:
		return pick(random, math.Inf(1), math.Inf(-1), math.Float64frombits(0xfff0000000000123))
	case 1, 2, 3:
		return math.Float64frombits(random.Uint64() >> 1 &^ (1 << 62))
	}
	return pick(random, 0, math.Copysign(0, -1), 5e-324, -5e-324, wide(random), wide(random), math.Ldexp(wide(random), random.IntN(2000)-1000))
}

// keyedSubjects are the built-in ones, with more of those whose edges the calls by key must mind.
var keyedSubjects = append(slices.DeleteFunc(slices.Clone(subjects), func(s *subject) bool { return s.kind == op.Func }),
	builtin(op.Sum, 3000, awkward),
	builtin(op.ExactSum, 500, awkward),
	builtin(op.ExactSum, 500, func(r *rand.Rand) collective.Float16 { return collective.NewFloat16(float32(wide(r) / 64)) }),
	builtin(op.Min, 3000, awkward),
	builtin(op.LogicalOr, 3000, func(r *rand.Rand) float32 { return float32(pick(r, 0, 0, 0, 0, awkward(r))) }),
	builtin(op.Prod, 3000, func(r *rand.Rand) complex64 { return complex(float32(1+r.Float64()/99), float32(r.Float64()/9)) }),
	builtin(op.Sum, 20000, func(r *rand.Rand) int64 { return r.Int64() }),
)

// wordSubjects only make arrays and buffers of words.
var wordSubjects = []*subject{
	{Operator: engine.Builtin[int32](op.Sum)}, {Operator: engine.Builtin[uint32](op.Sum)},
	{Operator: engine.Builtin[int64](op.Sum)}, {Operator: engine.Builtin[uint64](op.Sum)},
}

func (s *subject) words(values []int) (data []byte) {
	for i := range values {
		data = append(data, view.Of(&values[i])[:s.Size]...)
	}
	return data
}

// elsewhere has f make its operands on the host, if onHost is set, whatever the rank has.
func (r *rank) elsewhere(onHost bool, f func()) {
	gpu := r.gpu
	if onHost {
		r.gpu = nil
	}
	f()
	r.gpu = gpu
}

// anyOffsets cuts n elements into one segment, single ones, or ragged ones with runs of empty ones.
func anyOffsets(random *rand.Rand, n int) []int {
	offsets, longest := []int{0}, pick(random, 1, 3, 50, n/3+1, 4*n+1)
	for last := 0; last < n || random.IntN(3) == 0; {
		last = min(last+pick(random, 0, longest, anyLength(random, longest)), n)
		offsets = append(offsets, last)
	}
	return offsets
}

func segmentsScenario(random *rand.Rand, ranks int, s *subject, n int) scenario {
	offsets, length := anyOffsets(random, n), 0
	if random.IntN(3) == 0 {
		length = 1 + anyLength(random, n+1)
		n -= n % length
		offsets = nil
		for at := 0; at <= n; at += length {
			offsets = append(offsets, at)
		}
	}
	return segmentsScenarioOf(random, ranks, s, offsets, length)
}

// segmentsScenarioOf gives the segments as equal ones of a length, unless that is 0.
func segmentsScenarioOf(random *rand.Rand, ranks int, s *subject, offsets []int, length int) scenario {
	n, count, word := offsets[len(offsets)-1], len(offsets)-1, pick(random, wordSubjects...)
	data, junk, options := s.values(random, n), s.values(random, max(n, count)), pick(random, 0, signature.Exclusive)
	from, to := anyPlacement(random, ranks, n), anyPlacement(random, ranks, n)
	at, into := anyPlacement(random, ranks, count+1), anyPlacement(random, ranks, count)
	onHost := random.IntN(16) // which operand, if any
	eachSegment := func(f func(x []byte) []byte) func() []byte {
		return lazily(func() (all []byte) {
			for j := range count {
				all = append(all, f(data[offsets[j]*s.Size:offsets[j+1]*s.Size])...)
			}
			return all
		})
	}
	totals, prefixes := eachSegment(s.reduce), eachSegment(func(x []byte) []byte { return s.prefixes(x, options != 0) })

	return func(r *rank) error {
		var srcWhole, src, dstWhole, dst, totalsWhole, results, given *engine.Array
		r.elsewhere(onHost == 1, func() { srcWhole, src = r.array(s, from, data) })
		r.elsewhere(onHost == 2, func() { dstWhole, dst = r.array(s, to, junk[:n*s.Size]) })
		r.elsewhere(onHost == 3, func() { totalsWhole, results = r.array(s, into, junk[:count*s.Size]) })
		r.elsewhere(onHost == 4, func() { _, given = r.array(word, at, word.words(offsets)) })
		segments := engine.SegmentsAt(given)
		if length > 0 {
			segments = engine.EqualSegments(length)
		}
		errs := []error{engine.ReduceSegments(r.ctx, s.Operator, results, src, segments, 0), r.holds("totals", totalsWhole, into.padded(s, totals()))}
		if s.prefix != nil {
			errs = append(errs,
				engine.PrefixSegments(r.ctx, s.Operator, dst, src, segments, options),
				r.holds("prefixes", dstWhole, to.padded(s, prefixes())), r.holds("src", srcWhole, from.padded(s, data)),
				engine.PrefixSegments(r.ctx, s.Operator, src, src, segments, options), r.holds("in place", srcWhole, from.padded(s, prefixes())))
		}
		if err := errors.Join(errs...); err != nil {
			return fmt.Errorf("%s, %d segments (equal at %d) at %+v, from %+v to %+v and %+v: %w", s.name, count, length, at, from, into, to, err)
		}
		return nil
	}
}
