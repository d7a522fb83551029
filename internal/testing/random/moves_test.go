package random

import (
	"cmp"
	"fmt"
	"slices"

	"github.com/rankfold/rankfold/collective"
)

func broadcast[T any](d *draft) *step {
	x, root := values[T](d, count[T](d)), d.IntN(d.team.size())
	return d.call(fmt.Sprintf("%s, root %d", describe(x), root), func(c *caller) error {
		data := output[T](c, len(x))
		if c.rank == root {
			data = input(c, x)
		}
		return expect(collective.Broadcast(c.ctx, c.team, data, root), data, x)
	})
}

func describe[T any](x []T) string { return fmt.Sprint(len(x), " ", nameOf[T]()) }

// equalPieces returns values in one piece for each rank, and the pieces.
func equalPieces[T any](d *draft) (all []T, pieces [][]T) {
	all = values[T](d, count[T](d)*d.team.size())
	return all, cutEvenly(all, d.team.size())
}

// unequalPieces is equalPieces for the calls that take or return counts.
func unequalPieces[T any](d *draft) (all []T, pieces [][]T, counts []int) {
	all = values[T](d, count[T](d))
	counts = d.share(len(all), d.team.size())
	return all, cut(all, counts), counts
}

// room returns a dst for a call that returns n elements, which may be nil, too small or too large.
func room[T any](c *caller, n int) []T {
	return pick(c.dice, nil, output[T](c, n/2), output[T](c, n)[:0], output[T](c, n+2))
}

func scatter[T any](d *draft) *step {
	all, pieces := equalPieces[T](d)
	n, root := len(pieces[0]), d.IntN(d.team.size())
	return d.call(fmt.Sprintf("%s, root %d", describe(all), root), func(c *caller) error {
		dst, src := output[T](c, n), []T(nil)
		if c.rank == root {
			dst, src = buffers(c, n, all, root*n)
		}
		return expect(collective.Scatter(c.ctx, c.team, dst, src, root), dst, pieces[c.rank])
	})
}

func scatterV[T any](d *draft) *step {
	all, pieces, counts := unequalPieces[T](d)
	root := d.IntN(d.team.size())
	return d.call(fmt.Sprintf("%s as %v, root %d", describe(all), counts, root), func(c *caller) error {
		var src []T
		var given []int
		if c.rank == root {
			src, given = input(c, all), input(c, counts)
		}
		got, err := collective.ScatterV(c.ctx, c.team, room[T](c, counts[c.rank]), src, given, root)
		return expect(err, got, pieces[c.rank])
	})
}

func gather[T any](d *draft) *step {
	all, pieces := equalPieces[T](d)
	root := d.IntN(d.team.size())
	return d.call(fmt.Sprintf("%s, root %d", describe(all), root), func(c *caller) error {
		if c.rank != root {
			return collective.Gather(c.ctx, c.team, nil, input(c, pieces[c.rank]), root)
		}
		dst, src := buffers(c, len(all), pieces[root], root*len(pieces[0]))
		return expect(collective.Gather(c.ctx, c.team, dst, src, root), dst, all)
	})
}

func gatherV[T any](d *draft) *step {
	all, pieces, counts := unequalPieces[T](d)
	root := d.IntN(d.team.size())
	return d.call(fmt.Sprintf("%s as %v, root %d", describe(all), counts, root), func(c *caller) error {
		got, gotCounts, err := collective.GatherV(c.ctx, c.team, room[T](c, len(all)), input(c, pieces[c.rank]), root)
		if c.rank == root {
			err = expect(err, got, all)
		}
		return expect(err, gotCounts, counts)
	})
}

func allGather[T any](d *draft) *step {
	all, pieces := equalPieces[T](d)
	return d.call(describe(all), func(c *caller) error {
		dst, src := buffers(c, len(all), pieces[c.rank], c.rank*len(pieces[0]))
		return expect(collective.AllGather(c.ctx, c.team, dst, src), dst, all)
	})
}

func allGatherV[T any](d *draft) *step {
	all, pieces, counts := unequalPieces[T](d)
	return d.call(fmt.Sprintf("%s as %v", describe(all), counts), func(c *caller) error {
		got, gotCounts, err := collective.AllGatherV(c.ctx, c.team, room[T](c, len(all)), input(c, pieces[c.rank]))
		return cmp.Or(expect(err, got, all), expect(err, gotCounts, counts))
	})
}

func allToAll[T any](d *draft) *step {
	size := d.team.size()
	n := (count[T](d) + size - 1) / size * size
	sent, received := cutEvenly(values[T](d, n*size), size), make([][]T, size)
	for _, x := range sent {
		for to, piece := range cutEvenly(x, size) {
			received[to] = append(received[to], piece...)
		}
	}
	return d.call(describe(sent[0]), func(c *caller) error {
		dst, src := buffers(c, n, sent[c.rank], 0)
		return expect(collective.AllToAll(c.ctx, c.team, dst, src), dst, received[c.rank])
	})
}

func allToAllV[T any](d *draft) *step {
	size := d.team.size()
	sent, received := make([][]T, size), make([][]T, size)
	sentCounts, receivedCounts := make([][]int, size), make([][]int, size)
	for from := range size {
		var pieces [][]T
		sent[from], pieces, sentCounts[from] = unequalPieces[T](d)
		for to, piece := range pieces {
			received[to] = append(received[to], piece...)
			receivedCounts[to] = append(receivedCounts[to], len(piece))
		}
	}
	return d.call(fmt.Sprint(nameOf[T](), " as ", sentCounts), func(c *caller) error {
		want := received[c.rank]
		got, counts, err := collective.AllToAllV(c.ctx, c.team, room[T](c, len(want)), input(c, sent[c.rank]), input(c, sentCounts[c.rank]))
		return cmp.Or(expect(err, got, want), expect(err, counts, receivedCounts[c.rank]))
	})
}

func permute[T any](d *draft) *step {
	_, pieces := equalPieces[T](d)
	to := d.Perm(d.team.size())
	return d.call(fmt.Sprint(describe(pieces[0]), " to ", to), func(c *caller) error {
		dst, src := buffers(c, len(pieces[0]), pieces[c.rank], 0)
		return expect(collective.Permute(c.ctx, c.team, dst, src, to[c.rank]), dst, pieces[slices.Index(to, c.rank)])
	})
}
