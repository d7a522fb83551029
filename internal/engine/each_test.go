package engine_test

import (
	"errors"
	"fmt"
	"math/rand/v2"
	"slices"

	"github.com/rankfold/rankfold/internal/arith/op"
	"github.com/rankfold/rankfold/internal/engine"
	"github.com/rankfold/rankfold/internal/engine/signature"
	"github.com/rankfold/rankfold/internal/memory/layout"
)

// foldColumns returns the reference's fold of each column of the first count rows.
func foldColumns(s *subject, table []byte, width, count int) []byte {
	var results []byte
	column := make([]byte, count*s.Size)
	for j := range width {
		for i := range count {
			copy(column[i*s.Size:][:s.Size], table[(i*width+j)*s.Size:])
		}
		if count == 0 {
			results = append(results, s.empty()...)
		} else {
			results = append(results, s.reduce(column)...)
		}
	}
	return results
}

func eachScenario(random *rand.Rand, ranks int, s *subject, width int) scenario {
	table, size := s.values(random, ranks*width), width*s.Size
	root, inPlace, options := random.IntN(ranks), random.IntN(2) == 0, pick(random, 0, signature.Exclusive)
	bounds, atFront := cut(random, width, ranks), random.IntN(2) == 0
	if random.IntN(2) == 0 {
		for rank := range bounds {
			bounds[rank] = layout.EvenStart(width, ranks, rank)
		}
	}
	totals := lazily(func() []byte { return foldColumns(s, table, width, ranks) })

	return func(r *rank) (err error) {
		row := table[r.Rank()*size:][:size]
		try := func(what string, lo, hi int, want func() []byte, call func(dst, src engine.Buffer) error) {
			src := r.buffer(row)
			dst := part(src, lo, hi)
			if !inPlace {
				dst = r.junk(hi - lo)
			}
			failure := call(dst, src)
			if failure == nil && want != nil {
				failure = same("dst", r.read(dst), want())
			}
			if failure == nil && (!inPlace || want == nil) {
				failure = same("src", r.read(src), row)
			}
			if failure != nil {
				err = errors.Join(err, fmt.Errorf("%s, %s, %d columns, in place %t: %w", what, s.name, width, inPlace, failure))
			}
		}
		try("AllReduceEach", 0, size, totals, func(dst, src engine.Buffer) error { return r.AllReduceEach(r.ctx, s.Operator, &dst, &src, 0) })

		atRoot := totals
		if r.Rank() != root {
			atRoot = nil
		}
		try("ReduceEach", 0, size, atRoot, func(dst, src engine.Buffer) error { return r.ReduceEach(r.ctx, s.Operator, &dst, &src, root, 0) })

		lo, hi := bounds[r.Rank()]*s.Size, bounds[r.Rank()+1]*s.Size
		shift := 0
		if atFront {
			shift = lo
		}
		try("ReduceScatter", lo-shift, hi-shift, func() []byte { return totals()[lo:hi] },
			func(dst, src engine.Buffer) error { return r.ReduceScatter(r.ctx, s.Operator, &dst, &src, 0) })

		if s.prefix != nil {
			count := r.Rank() + 1 - min(int(options), 1)
			try("PrefixReduceEach", 0, size, func() []byte { return foldColumns(s, table, width, count) },
				func(dst, src engine.Buffer) error { return r.PrefixReduceEach(r.ctx, s.Operator, &dst, &src, options) })
		}
		return err
	}
}

func rowsScenario(random *rand.Rand, ranks int, s *subject, width, count int) scenario {
	if s.kind == op.Func {
		count = max(count, 1)
	}
	table, size := s.values(random, count*width), width*s.Size
	bounds, inPlace := cut(random, count, ranks), random.IntN(3) == 0
	totals := lazily(func() []byte { return foldColumns(s, table, width, count) })
	return func(r *rank) error {
		rows, dst := r.buffer(table[bounds[r.Rank()]*size:bounds[r.Rank()+1]*size]), r.junk(size)
		if inPlace && rows.Size() > 0 {
			dst = part(rows, rows.Size()-size, rows.Size())
		}
		if err := errors.Join(r.AllReduceRows(r.ctx, s.Operator, &dst, &rows, 0), same("dst", r.read(dst), totals())); err != nil {
			return fmt.Errorf("AllReduceRows, %s, %d columns, rows %v: %w", s.name, width, bounds, err)
		}
		return nil
	}
}

// moveScenario tries every movement with pieces of n elements, or for the V forms up to n.
func moveScenario(random *rand.Rand, ranks, n int) scenario {
	const size = 12
	e, root, inPlace, targets := engine.Func(func(a, _ [size]byte) [size]byte { return a }).Info, random.IntN(ranks), random.IntN(2) == 0, random.Perm(ranks)
	pieces, counts := make([][][]byte, ranks), make([][]int, ranks) // from, to
	for from := range ranks {
		for to := range ranks {
			pieces[from] = append(pieces[from], valuesOf((*rand.Rand).Uint32)(random, 3*n))
			counts[from] = append(counts[from], pick(random, 0, n, random.IntN(n+1)))
			if inPlace && to < from {
				counts[from][to] = counts[to][from]
			}
		}
	}
	return func(r *rank) (err error) {
		me, piece := r.Rank(), n*size
		var mine, toMe, firsts, mineV, toMeV, firstsV []byte
		var toMeCounts, firstCounts []int
		startV := 0
		for peer := range ranks {
			if peer == me {
				startV = len(firstsV)
			}
			mine, mineV = append(mine, pieces[me][peer]...), append(mineV, pieces[me][peer][:counts[me][peer]*size]...)
			toMe, toMeV = append(toMe, pieces[peer][me]...), append(toMeV, pieces[peer][me][:counts[peer][me]*size]...)
			firsts, firstsV = append(firsts, pieces[peer][0]...), append(firstsV, pieces[peer][0][:counts[peer][0]*size]...)
			toMeCounts, firstCounts = append(toMeCounts, counts[peer][me]), append(firstCounts, counts[peer][0])
		}
		var dst, src engine.Buffer
		check := func(what string, callErr error, want []byte, wanted bool) {
			if callErr == nil && wanted {
				callErr = same("dst", r.read(dst), want)
			}
			if callErr != nil {
				err = errors.Join(err, fmt.Errorf("%s of %d elements, in place %t: %w", what, n, inPlace, callErr))
			}
		}
		// from sets src to data, and dst to length bytes: in place, those of src from at on.
		from := func(data []byte, at, length int) {
			if src, dst = r.buffer(data), r.junk(length); inPlace && at >= 0 {
				dst = part(src, at, at+length)
			}
		}
		// into sets dst to length bytes, and src to data: in place, within dst from at on.
		into := func(length, at int, data []byte) {
			if dst, src = r.junk(length), r.buffer(data); inPlace {
				dst = r.buffer(slices.Concat(make([]byte, at), data, make([]byte, length-at-len(data))))
				src = part(dst, at, at+len(data))
			}
		}
		room := func(n int) engine.Buffer { return part(dst, 0, n*size) }
		counted := func(want []int) func([]int, error) error {
			return func(got []int, err error) error {
				if err == nil && !slices.Equal(got, want) {
					return fmt.Errorf("counts are %v, want %v", got, want)
				}
				return err
			}
		}

		dst = r.buffer(pieces[me][0])
		check("Broadcast", r.Broadcast(r.ctx, e, &dst, root), pieces[root][0], true)
		from(mine, me*piece, piece)
		check("Scatter", r.Scatter(r.ctx, e, &dst, &src, root), pieces[root][me], true)
		from(mineV, -1, counts[root][me]*size)
		check("ScatterV", r.ScatterV(r.ctx, e, room, &src, counts[me], root), pieces[root][me][:dst.Size()], true)
		into(len(firsts), me*piece, pieces[me][0])
		check("Gather", r.Gather(r.ctx, e, &dst, &src, root), firsts, me == root)
		into(len(firsts), me*piece, pieces[me][0])
		check("AllGather", r.AllGather(r.ctx, e, &dst, &src), firsts, true)
		into(len(firstsV), startV, pieces[me][0][:counts[me][0]*size])
		check("GatherV", counted(firstCounts)(r.GatherV(r.ctx, e, room, &src, root)), firstsV, me == root)
		into(len(firstsV), startV, pieces[me][0][:counts[me][0]*size])
		check("AllGatherV", counted(firstCounts)(r.AllGatherV(r.ctx, e, room, &src)), firstsV, true)
		from(mine, 0, len(mine))
		check("AllToAll", r.AllToAll(r.ctx, e, &dst, &src), toMe, true)
		from(mineV, 0, len(toMeV))
		check("AllToAllV", counted(toMeCounts)(r.AllToAllV(r.ctx, e, room, &src, counts[me])), toMeV, true)
		from(pieces[me][0], 0, piece)
		check("Permute", r.Permute(r.ctx, e, &dst, &src, targets[me]), pieces[slices.Index(targets, me)][0], true)
		return err
	}
}
