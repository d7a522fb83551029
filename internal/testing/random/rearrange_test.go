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

// Rules: MOVE-3.
func transpose[T any](d *draft, v arrayView[T]) *step {
	width := pick(d.dice, 1, 1, 2, 3)
	cells := v.len() / width
	rows := pick(d.dice, 1, 2, 3, 8, d.between(1, 40), d.between(1, cells+1))
	columns := cells / rows
	if d.oneIn(2) {
		rows, columns = columns, rows
	}
	src := v.slice(0, rows*columns*width)
	dst := drawPartner(d, src)
	if dst == src {
		var made *step
		made, dst = generateOf[T](d, src.len())
		d.add(named("Generate", made))
	}
	var want []T
	for column := range columns {
		for row := range rows {
			want = append(want, src.read()[(row*columns+column)*width:][:width]...)
		}
	}
	dst.write(want)
	arguments := fmt.Sprintf("%v, %v, %d by %d, width %d", dst, src, rows, columns, width)
	s := d.callOnArrays(arguments, d.drawOptions(false), []*array{dst.array, src.array}, func(c *caller, opts ...collective.Option) error {
		return collective.Transpose(c.ctx, dst.on(c), src.on(c), rows, columns, append(opts, collective.Width(width))...)
	})
	return checkSoon(d, s, dst)
}
