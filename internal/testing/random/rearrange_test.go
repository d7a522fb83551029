package random

import (
	"cmp"
	"fmt"

	"github.com/rankfold/rankfold/collective"
)

// Rules: MOVE-1.
func route[T any](d *draft) *step {
	size := d.team.size()
	sent, to, received := make([][]T, size), make([][]int, size), make([][]T, size)
	counts := cutEvenly(make([]int, size*size), size)
	for from := range size {
		sent[from] = values[T](d, count[T](d))
		targets := d.Perm(size)[:d.between(1, size)]
		for _, x := range sent[from] {
			rank := pick(d.dice, targets...)
			to[from], received[rank] = append(to[from], rank), append(received[rank], x)
			counts[rank][from]++
		}
	}
	return d.call(fmt.Sprint(nameOf[T](), " arriving as ", counts), func(c *caller) error {
		want := received[c.rank]
		got, gotCounts, err := collective.Route(c.ctx, c.team, room[T](c, len(want)), input(c, sent[c.rank]), input(c, to[c.rank]))
		return cmp.Or(expect(err, got, want), expect(err, gotCounts, counts[c.rank]))
	})
}
