package random

import (
	"fmt"
	"slices"

	"github.com/rankfold/rankfold/collective"
)

// A plan is the model of one.
type plan[T any] struct {
	elements [][]int // by rank: those that its rows consist of
	fitsPart bool    // each rank holds at least as many, so it can fetch into ghost cells
	handles  []*collective.Plan[T]
}

// addPlan adds the step that makes a plan for v.
func addPlan[T any](d *draft, v arrayView[T]) *plan[T] {
	size, width := d.team.size(), pick(d.dice, 1, 1, 2, 3, 5)
	if v.len()%width != 0 {
		width = 1
	}
	p := &plan[T]{elements: make([][]int, size), fitsPart: d.oneIn(2), handles: make([]*collective.Plan[T], size)}
	rows, counts := make([][]int, size), make([]int, size)
	for rank := range size {
		n := count[T](d)
		if p.fitsPart {
			n = min(n, len(v.heldBy(rank)))
		}
		rows[rank] = d.indices(n/width, v.len()/width)
		counts[rank] = len(rows[rank])
		for _, row := range rows[rank] {
			for i := range width {
				p.elements[rank] = append(p.elements[rank], row*width+i)
			}
		}
	}
	s := d.call(fmt.Sprintf("%v, %v rows of %d", v, counts, width), func(c *caller) (err error) {
		p.handles[c.rank], err = collective.NewPlan(c.ctx, v.on(c), input(c, rows[c.rank]), collective.Width(width))
		return err
	})
	s.delicate, s.makesArray = true, true
	d.add(named("NewPlan", s))
	return p
}

// usePlan makes a plan, fetches with it between writes, also from a second array, and mostly frees it.
//
// Rules: PLAN-1, MEM-16.
func usePlan[T any](d *draft, v arrayView[T]) *step {
	p := addPlan(d, v)
	for range d.between(1, 4) {
		if d.oneIn(5) {
			d.add(named("NewLike", newLike(d, v)))
			v = arrayView[T]{d.team.arrays[len(d.team.arrays)-1], 0, v.len()}
		}
		if d.oneIn(3) {
			d.add(named("Array.Put", put(d, v)))
		} else if d.oneIn(2) {
			d.add(named("Array.Fill", fill(d, v)))
		}
		d.add(named("Plan.Fetch", fetch(d, p, v)))
	}
	if d.oneIn(3) {
		return nil
	}
	return named("Plan.Free", d.call("", func(c *caller) error {
		if err := p.handles[c.rank].Free(c.ctx); err != nil {
			return err
		}
		return refused(c, p.handles[c.rank].Free(c.ctx), collective.ErrInvalid)
	}))
}

func fetch[T any](d *draft, p *plan[T], v arrayView[T]) *step {
	waived := pick(d.dice, "", "", "in", "out", "both", "both", "both")
	if d.team.doomed && waived == "both" { // a rank that has returned may never be noticed
		waived = ""
	}
	in, out := collective.InMySync(), collective.OutMySync()
	options := map[string][]collective.Option{"in": {in}, "out": {out}, "both": {in, out}}[waived]

	before, after := v.read(), slices.Clone(v.read())
	intoGhosts, ghostsAt := p.fitsPart && d.oneIn(2), make([]int, d.team.size())
	access := v.readBy(byOwners)
	if intoGhosts {
		access = v.writtenBy(byOwners)
		for rank, elements := range p.elements {
			held := v.heldBy(rank)
			ghostsAt[rank] = d.between(0, len(held)-len(elements))
			for k, i := range elements {
				after[held[ghostsAt[rank]+k]] = before[i]
			}
		}
		v.write(after)
	}

	arguments := fmt.Sprintf("%v, waiving %q, into ghosts %v", v, waived, intoGhosts)
	run := func(c *caller) error {
		a, want := v.on(c), gatherAt(before, p.elements[c.rank])
		if local := a.Local(); intoGhosts && local != nil { // later steps compare the ghosts
			return p.handles[c.rank].Fetch(c.ctx, local[ghostsAt[c.rank]:][:len(want)], a, options...)
		}
		dst := output[T](c, len(want))
		return expect(p.handles[c.rank].Fetch(c.ctx, dst, a, options...), dst, want)
	}
	if waived == "" {
		return d.call(arguments, run)
	}
	d.claim(v.array, access)
	if waived == "both" {
		return d.pairwise(arguments, run)
	}
	s := d.access(arguments, run) // which completes no other access
	s.isCollective = true
	return s
}

// Rules: PLAN-3.
func misusePlan[T any](d *draft, v arrayView[T]) *step {
	invalid, mismatched := &fault{own: collective.ErrInvalid, common: aborted}, &fault{common: []error{collective.ErrMismatch}}
	if d.oneIn(2) {
		return d.misuse(misuse{"an index outside the array", func(c *caller, slip int) error {
			return errorOf(collective.NewPlan(c.ctx, v.on(c), []int{v.len()}[:slip]))
		}}, invalid)
	}
	plans := []*plan[T]{addPlan(d, v), addPlan(d, v)}
	fetchWith := func(c *caller, p *plan[T], extra int) error {
		return p.handles[c.rank].Fetch(c.ctx, output[T](c, len(p.elements[c.rank])+extra), v.on(c))
	}
	if d.team.size() == 1 || d.oneIn(2) {
		return d.misuse(misuse{"a dst of the wrong length", func(c *caller, slip int) error { return fetchWith(c, plans[0], slip) }}, invalid)
	}
	return d.misuse(misuse{"another plan", func(c *caller, slip int) error { return fetchWith(c, plans[slip], 0) }}, mismatched)
}
