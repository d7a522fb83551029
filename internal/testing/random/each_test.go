package random

import (
	"context"
	"fmt"
	"slices"

	"github.com/rankfold/rankfold/collective"
)

// The folds across ranks. Each function serves a call and its twin for users' functions.

type (
	valueCall[T, O any]  = func(context.Context, *collective.Team, T, O, ...collective.Option) (T, error)
	sliceCall[T, O any]  = func(context.Context, *collective.Team, []T, []T, O, ...collective.Option) error
	rootedCall[T, O any] = func(context.Context, *collective.Team, []T, []T, O, int, ...collective.Option) error
)

// fold returns a collective step that applies op.
func fold[T, O any](d *draft, op operator[T, O], o options, arguments string, run func(*caller) error) *step {
	s := d.call(fmt.Sprintf("%s, %s, %v", arguments, op.name, o), run)
	s.callsBack = op.isFunc
	return s
}

func allReduceValue[T, O any](ops operators[T, O], call valueCall[T, O]) drawer {
	return func(d *draft) *step {
		op, x := ops(d, false), values[T](d, d.team.size())
		o, want := d.drawOptions(op.regroups(x)), op.reduce(x)
		return fold(d, op, o, nameOf[T](), func(c *caller) error {
			got, err := call(c.ctx, c.team, x[c.rank], op.argument(c), o.list()...)
			return expectValue(err, got, want)
		})
	}
}

func allReduceEach[T, O any](ops operators[T, O], call sliceCall[T, O]) drawer {
	return func(d *draft) *step {
		op := ops(d, false)
		all, rows := equalPieces[T](d)
		o, want := d.drawOptions(op.regroups(all)), op.columns(all, len(rows[0]))
		return fold(d, op, o, describe(want), func(c *caller) error {
			dst, src := buffers(c, len(want), rows[c.rank], 0)
			return expect(call(c.ctx, c.team, dst, src, op.argument(c), o.list()...), dst, want)
		})
	}
}

func reduceEach[T, O any](ops operators[T, O], call rootedCall[T, O]) drawer {
	return func(d *draft) *step {
		op, root := ops(d, false), d.IntN(d.team.size())
		all, rows := equalPieces[T](d)
		o, want := d.drawOptions(op.regroups(all)), op.columns(all, len(rows[0]))
		return fold(d, op, o, fmt.Sprintf("%s, root %d", describe(want), root), func(c *caller) error {
			if c.rank != root {
				return call(c.ctx, c.team, nil, input(c, rows[c.rank]), op.argument(c), root, o.list()...)
			}
			dst, src := buffers(c, len(want), rows[root], 0)
			return expect(call(c.ctx, c.team, dst, src, op.argument(c), root, o.list()...), dst, want)
		})
	}
}

func prefixReduceEach[T, O any](ops operators[T, O], call sliceCall[T, O]) drawer {
	return func(d *draft) *step {
		op := ops(d, true)
		all, rows := equalPieces[T](d)
		n, o := len(rows[0]), d.drawOptions(op.regroups(all))
		o.exclusive = d.oneIn(2)
		var want [][]T
		for folded := range len(rows) {
			if !o.exclusive {
				folded++
			}
			want = append(want, op.columns(all[:folded*n], n))
		}
		return fold(d, op, o, describe(rows[0]), func(c *caller) error {
			dst, src := buffers(c, n, rows[c.rank], 0)
			return expect(call(c.ctx, c.team, dst, src, op.argument(c), o.list()...), dst, want[c.rank])
		})
	}
}

func reduceScatter[T, O any](ops operators[T, O], call sliceCall[T, O]) drawer {
	return func(d *draft) *step {
		op := ops(d, false)
		all, rows := equalPieces[T](d)
		counts := d.share(len(rows[0]), len(rows))
		o, want := d.drawOptions(op.regroups(all)), cut(op.columns(all, len(rows[0])), counts)
		return fold(d, op, o, fmt.Sprint(describe(rows[0]), " as ", counts), func(c *caller) error {
			dst, src := buffers(c, counts[c.rank], rows[c.rank], pick(c.dice, 0, start(counts, c.rank)))
			return expect(call(c.ctx, c.team, dst, src, op.argument(c), o.list()...), dst, want[c.rank])
		})
	}
}

func allReduceRows[T, O any](ops operators[T, O], call sliceCall[T, O]) drawer {
	return func(d *draft) *step {
		op, width, height := ops(d, false), max(1, count[T](d)), d.between(0, 9)
		if d.oneIn(2) {
			width, height = height+1, width
		}
		if op.isFunc {
			height = max(height, 1)
		}
		all, heights := values[T](d, width*height), d.share(height, d.team.size())
		o, want := d.drawOptions(op.regroups(all)), op.columns(all, width)
		return fold(d, op, o, fmt.Sprint(heights, " rows of ", describe(want)), func(c *caller) error {
			mine := all[start(heights, c.rank)*width:][:heights[c.rank]*width]
			dst, rows := output[T](c, width), []T(nil)
			if len(mine) > 0 {
				dst, rows = buffers(c, width, mine, c.IntN(heights[c.rank])*width)
			}
			return expect(call(c.ctx, c.team, dst, rows, op.argument(c), o.list()...), dst, want)
		})
	}
}

// vote serves All and Any. One vote that is decisive makes the result.
func vote(call func(context.Context, *collective.Team, bool) (bool, error), decisive bool) drawer {
	return func(d *draft) *step {
		votes := make([]bool, d.team.size())
		fillWith(votes, func() bool { return d.oneIn(len(votes)+1) == decisive })
		return d.call(fmt.Sprint(votes), func(c *caller) error {
			got, err := call(c.ctx, c.team, votes[c.rank])
			return expectValue(err, got, slices.Contains(votes, decisive) == decisive)
		})
	}
}
