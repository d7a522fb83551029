package random

import (
	"cmp"
	"context"
	"fmt"
	"slices"

	"github.com/rankfold/rankfold/collective"
	"github.com/rankfold/rankfold/internal/memory/view"
	"github.com/rankfold/rankfold/spec/reference"
)

// The collective calls on arrays.

type (
	reduceCall[T, O any] = func(context.Context, *collective.Array[T], O, ...collective.Option) (T, error)
	prefixCall[T, O any] = func(context.Context, *collective.Array[T], *collective.Array[T], O, ...collective.Option) error
)

// callOnArrays is draft.call for a call that uses some arrays. It adds InMySync and OutMySync to o
// now and then, and gives run the options.
func (d *draft) callOnArrays(arguments string, o options, arrays []*array, run func(*caller, ...collective.Option) error) *step {
	o.inMySync = d.oneIn(3) && !slices.ContainsFunc(arrays, (*array).isClaimedFromAfar)
	o.outMySync = d.oneIn(3)
	s := d.access(fmt.Sprint(arguments, ", ", o), func(c *caller) error { return run(c, o.list()...) })
	s.isCollective = true
	if !o.inMySync {
		d.team.completeAccesses()
	}
	if o.outMySync {
		for _, a := range arrays {
			a.claims = append(a.claims, claim{0, len(a.owners), byOwners, true})
		}
	}
	return s
}

// drawPartner returns a view as long as v, which is v itself or lies apart from it.
func drawPartner[T any](d *draft, v arrayView[T]) arrayView[T] {
	n := v.len()
	switch {
	case d.oneIn(4):
		return v
	case v.hi+n <= len(v.owners):
		return v.slice(n, n)
	}
	var whole arrayView[T]
	if arrays := filter(arraysOf[T](d.team, n), func(a *array) bool { return a != v.array }); len(arrays) > 0 {
		whole = arrayView[T]{array: pick(d.dice, arrays...)}.whole()
	} else {
		var s *step
		s, whole = generateOf[T](d, n+pick(d.dice, 0, 0, 5))
		d.add(named("Generate", s))
	}
	return whole.slice(d.between(0, whole.len()-n), n)
}

// checkSoon has the ranks read what a step wrote, right after it.
func checkSoon[T any](d *draft, s *step, dst arrayView[T]) *step {
	s.then = func() {
		if d.oneIn(2) {
			d.add(named("Array.Get", get(d, dst)))
		}
		d.add(named("Array.Local", dst.inspect(d)))
	}
	return s
}

func allReduce[T, O any](ops operators[T, O], call reduceCall[T, O]) drawer {
	return func(d *draft) *step {
		op, v := ops(d, false), drawView[T](d)
		if op.isFunc && v.len() == 0 {
			return nil
		}
		o, want := d.drawOptions(op.regroups(v.read())), op.reduce(v.read())
		s := d.callOnArrays(fmt.Sprint(v, ", ", op.name), o, []*array{v.array}, func(c *caller, opts ...collective.Option) error {
			got, err := call(c.ctx, v.on(c), op.argument(c), opts...)
			return expectValue(err, got, want)
		})
		s.callsBack = op.isFunc
		return s
	}
}

func allReduceLoc[T collective.Real](d *draft, v arrayView[T]) *step {
	op := pick(d.dice, extrema...)
	want := builtin[T](op).reduce(v.read())
	wantAt, err := reference.Locate(op.String(), nameOf[T](), view.Bytes(v.read()))
	if err != nil {
		panic(err)
	}
	return d.callOnArrays(fmt.Sprint(v, ", ", op), d.drawOptions(true), []*array{v.array}, func(c *caller, opts ...collective.Option) error {
		got, at, err := collective.AllReduceLoc(c.ctx, v.on(c), op, opts...)
		return cmp.Or(expectValue(err, got, want), expectValue(err, at, wantAt))
	})
}

func dot[T collective.Real](d *draft, x arrayView[T]) *step {
	y := drawPartner(d, x)
	want := decode[T](reference.Dot(nameOf[T](), view.Bytes(x.read()), view.Bytes(y.read())))[0]
	o := d.drawOptions(addsExactly(x.read()) && addsExactly(y.read()))
	return d.callOnArrays(fmt.Sprint(x, ", ", y), o, []*array{x.array, y.array}, func(c *caller, opts ...collective.Option) error {
		got, err := collective.Dot(c.ctx, x.on(c), y.on(c), opts...)
		return expectValue(err, got, want)
	})
}

func prefixReduce[T, O any](ops operators[T, O], call prefixCall[T, O]) drawer {
	return func(d *draft) *step {
		op, src := ops(d, true), drawView[T](d)
		if op.isFunc && src.len() == 0 { // which is ErrInvalid, as for a reduction
			return nil
		}
		dst := drawPartner(d, src)
		o, want := d.drawOptions(op.regroups(src.read())), op.prefix(src.read())
		o.exclusive = d.oneIn(2)
		if o.exclusive {
			want = slices.Insert(want, 0, op.reduce(nil))[:len(want)]
		}
		dst.write(want)
		s := d.callOnArrays(fmt.Sprint(dst, ", ", src, ", ", op.name), o, []*array{dst.array, src.array}, func(c *caller, opts ...collective.Option) error {
			return call(c.ctx, dst.on(c), src.on(c), op.argument(c), opts...)
		})
		s.callsBack = op.isFunc
		return checkSoon(d, s, dst)
	}
}

func copyArray[T any](d *draft, src arrayView[T]) *step {
	dst := drawPartner(d, src)
	dst.write(src.read())
	s := d.callOnArrays(fmt.Sprint(dst, ", ", src), d.drawOptions(false), []*array{dst.array, src.array}, func(c *caller, opts ...collective.Option) error {
		return collective.Copy(c.ctx, dst.on(c), src.on(c), opts...)
	})
	return checkSoon(d, s, dst)
}
