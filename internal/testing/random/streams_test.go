package random

import (
	"fmt"

	"github.com/rankfold/rankfold/collective"
)

// Rules: STREAM-1, STREAM-2.
func accumulate[T collective.Number](d *draft) *step {
	op, width, height := builtins[T](d, false), max(1, count[T](d)), d.between(0, 9)
	if d.oneIn(2) {
		width, height = height+1, width
	}
	all, heights := values[T](d, width*height), d.share(height, d.team.size())
	o, want := d.drawOptions(op.regroups(all)), op.columns(all, width)
	return fold(d, op, o, fmt.Sprint(heights, " rows of ", describe(want)), func(c *caller) error {
		first := start(heights, c.rank)
		a, err := collective.NewAccumulator[T](c.team, width, first, op.argument(c), o.list()...)
		for mine := all[first*width:][:heights[c.rank]*width]; err == nil && len(mine) > 0; {
			n := width * pick(c.dice, 1, c.between(0, len(mine)/width))
			err, mine = a.Add(input(c, mine[:n])), mine[n:]
		}
		if err != nil {
			return err
		}
		dst := output[T](c, width)
		return expect(a.AllReduce(c.ctx, dst), dst, want)
	})
}
