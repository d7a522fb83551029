package random

import (
	"fmt"

	"github.com/rankfold/rankfold/collective"
	"github.com/rankfold/rankfold/internal/arith/elem"
	"github.com/rankfold/rankfold/internal/memory/view"
	"github.com/rankfold/rankfold/internal/testing/sorttest"
)

// sortInModel sorts v, and returns where each of its elements was.
func sortInModel[K collective.Real](v arrayView[K]) []int {
	order := sorttest.Order(elem.Of[K]().Type, view.Bytes(v.read()))
	v.write(gatherAt(v.read(), order))
	return order
}

// Rules: SORT-1.
func sortKeys[K collective.Real](d *draft, v arrayView[K]) *step {
	sortInModel(v)
	s := d.callOnArrays(v.String(), d.drawOptions(false), []*array{v.array}, func(c *caller, opts ...collective.Option) error {
		return collective.Sort(c.ctx, v.on(c), opts...)
	})
	return checkSoon(d, s, v)
}

// Rules: SORT-2.
func sortByKey[K collective.Real, V any](d *draft, keys arrayView[K]) *step {
	spare := pick(d.dice, 0, 0, 5)
	made, whole := generateOf[V](d, keys.len()+spare)
	d.add(named("Generate", made))
	values := whole.slice(d.between(0, spare), keys.len())
	values.write(gatherAt(values.read(), sortInModel(keys)))
	s := d.callOnArrays(fmt.Sprint(keys, ", ", values), d.drawOptions(false), []*array{keys.array, values.array}, func(c *caller, opts ...collective.Option) error {
		return collective.SortByKey(c.ctx, keys.on(c), values.on(c), opts...)
	})
	s.then = func() {
		d.add(named("Array.Local", keys.inspect(d)))
		d.add(named("Array.Local", values.inspect(d)))
	}
	return s
}
