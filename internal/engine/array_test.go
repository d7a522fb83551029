package engine_test

import (
	"bytes"
	"errors"
	"fmt"
	"math/rand/v2"

	"github.com/rankfold/rankfold/internal/arith/op"
	"github.com/rankfold/rankfold/internal/engine"
	"github.com/rankfold/rankfold/internal/engine/rma"
	"github.com/rankfold/rankfold/internal/engine/signature"
	"github.com/rankfold/rankfold/internal/memory/view"
	"github.com/rankfold/rankfold/spec/reference"
)

// A placement is a way to lay out n elements: as a view within a larger array.
type placement struct {
	before, n, after int
	block            int   // if not negative
	bounds           []int // if not nil
	wrapped          bool
}

func anyPlacement(random *rand.Rand, ranks, n int) placement {
	p := placement{n: n, block: -1}
	if random.IntN(2) == 0 {
		p.before, p.after = anyLength(random, n/2+9), anyLength(random, n/2+9)
	}
	switch random.IntN(6) {
	case 0:
	case 1:
		p.bounds, p.wrapped = cut(random, p.total(), ranks), random.IntN(2) == 0
	default:
		p.block = pick(random, 0, 1, 1, 1, 2, 3, 7, 64, 700, 8192, 16384, n/ranks, n/(2*ranks)+1)
	}
	return p
}

func (p placement) total() int { return p.before + p.n + p.after }

// padded returns the whole array's bytes, with junk around the view.
func (p placement) padded(s *subject, data []byte) []byte {
	return bytes.Join([][]byte{bytes.Repeat([]byte{0x7f}, p.before*s.Size), data, bytes.Repeat([]byte{0x7f}, p.after*s.Size)}, nil)
}

// held returns this rank's elements of all, which is the content of a.
func held(a *engine.Array, all []byte) []byte {
	var mine []byte
	l, rank := a.Layout(), a.Team().Rank()
	for start, n := range l.Runs(rank, 0, l.Count(rank, 0, l.Len())) {
		mine = append(mine, all[start*a.ElemSize:(start+n)*a.ElemSize]...)
	}
	return mine
}

func (r *rank) array(s *subject, p placement, data []byte) (whole, sliced *engine.Array) {
	all := p.padded(s, data)
	var shape engine.Shape
	var err error
	switch {
	case p.wrapped:
		whole, err = r.Wrap(r.ctx, s.Info, r.buffer(all[p.bounds[r.Rank()]*s.Size:p.bounds[r.Rank()+1]*s.Size]))
	case p.bounds != nil:
		shape = engine.LocalLen(p.bounds[r.Rank()+1] - p.bounds[r.Rank()])
	case p.block >= 0:
		shape = engine.BlockSize(p.block)
	}
	if !p.wrapped {
		whole, err = r.NewArray(r.ctx, s.Info, p.total(), shape, r.gpu)
		must(err)
		mine := held(whole, all)
		err = whole.Fill(func(local int, piece []byte) { copy(piece, mine[local*s.Size:]) })
	}
	must(err)
	r.frees = append([]func() error{func() error { return whole.Free(r.ctx) }}, r.frees...)
	return whole, whole.Slice(p.before, p.before+p.n)
}

func (r *rank) holds(what string, a *engine.Array, want []byte) error {
	return same(what, r.read(a.Local()), held(a, want))
}

func arrayScenario(random *rand.Rand, ranks int, s *subject, n int) scenario {
	if s.kind == op.Func {
		n = max(n, 1)
	}
	data, factors := s.values(random, n), s.values(random, n)
	from, to := anyPlacement(random, ranks, n), anyPlacement(random, ranks, n)
	if random.IntN(3) == 0 {
		to = from
	}
	options := pick(random, 0, signature.Exclusive)
	total := lazily(func() []byte { return s.reduce(data) })
	prefixes := lazily(func() []byte { return s.prefixes(data, options != 0) })
	location := lazily(func() int {
		at, err := reference.Locate(s.kind.String(), s.Type.String(), data)
		must(err)
		return at
	})
	dot := lazily(func() []byte { return answer(reference.Dot(s.Type.String(), data, factors)) })

	return func(r *rank) (err error) {
		srcWhole, src := r.array(s, from, data)
		dstWhole, dst := r.array(s, to, factors)
		check := func(what string, callErr error, verify func() error) {
			if callErr == nil {
				callErr = verify()
			}
			if callErr != nil {
				err = errors.Join(err, fmt.Errorf("%s, %s, from %+v to %+v: %w", what, s.name, from, to, callErr))
			}
		}
		result := view.Bytes(make([]uint64, s.Size/8+2))
		check("reduce", engine.Reduce(r.ctx, s.Operator, op.Plain, src, src, 0, result), func() error { return same("total", result[:s.Size], total()) })
		if s.kind.IsExtremum() {
			check("locate", engine.Reduce(r.ctx, s.Operator, op.Located, src, src, 0, result), func() error {
				return errors.Join(same("value", result[:s.Size], total()), same("index", result[8:16], view.Of(new(location()))))
			})
		}
		if s.kind == op.Sum && s.Type.IsFloat() && n <= 100_000 {
			check("dot", engine.Reduce(r.ctx, s.Operator, op.Dot, src, dst, 0, result), func() error { return same("total", result[:s.Size], dot()) })
		}
		check("copy", engine.Copy(r.ctx, dst, src, 0), func() error { return r.holds("dst", dstWhole, to.padded(s, data)) })
		if s.prefix == nil {
			return err
		}
		check("prefix", engine.Prefix(r.ctx, s.Operator, dst, src, options), func() error {
			return errors.Join(r.holds("dst", dstWhole, to.padded(s, prefixes())), r.holds("src", srcWhole, from.padded(s, data)))
		})
		check("prefix in place", engine.Prefix(r.ctx, s.Operator, src, src, options), func() error {
			return r.holds("src", srcWhole, from.padded(s, prefixes()))
		})
		return err
	}
}

// accessScenario has the ranks put the data piece by piece, and with no barrier reduce it,
// scan it and get all of it.
func accessScenario(random *rand.Rand, ranks, n int) scenario {
	s := float32Sum
	data, p, bounds := s.values(random, n), anyPlacement(random, ranks, n), cut(random, n, ranks)
	writers, prefixes := random.Perm(ranks), lazily(func() []byte { return s.prefix(data) })
	total := lazily(func() []byte { return s.reduce(data) })
	return func(r *rank) error {
		whole, a := r.array(s, p, make([]byte, len(data)))
		lo, hi := bounds[writers[r.Rank()]], bounds[writers[r.Rank()]+1]
		mine, result, all := make([]byte, (hi-lo)*s.Size), make([]byte, s.Size), make([]byte, p.total()*s.Size)
		err := errors.Join(
			r.Barrier(r.ctx), // after the others have filled their parts
			a.Access(r.ctx, rma.Put, lo, data[lo*s.Size:hi*s.Size]),
			a.Access(r.ctx, rma.Get, lo, mine), same("own puts", mine, data[lo*s.Size:hi*s.Size]),
			a.Access(r.ctx, rma.Put, lo, data[lo*s.Size:hi*s.Size]),
			engine.Reduce(r.ctx, s.Operator, op.Plain, a, a, 0, result), same("total", result, total()),
			engine.Prefix(r.ctx, s.Operator, a, a, 0),
			whole.Access(r.ctx, rma.Get, 0, all), same("prefixes", all, p.padded(s, prefixes())),
		)
		if err != nil {
			return fmt.Errorf("one-sided, %+v: %w", p, err)
		}
		return nil
	}
}
