package random

import (
	"cmp"
	"fmt"
	"slices"

	"github.com/rankfold/rankfold/collective"
	"github.com/rankfold/rankfold/internal/memory/view"
	"github.com/rankfold/rankfold/internal/tuning"
)

// An array is the model of a shared array of some type T.
type array struct {
	name    string
	owners  []uint8 // the rank of each element
	values  any     // a []T, which is replaced and never changed, so that steps may keep it
	claims  []claim
	inspect drawer // of all its elements

	// By rank, as the program runs.
	handles []any  // each a *collective.Array[T]
	wrapped []loan // the slices given to Wrap
}

// An arrayView is the model of the elements [lo, hi) of an array.
type arrayView[T any] struct {
	*array
	lo, hi int
}

func (v arrayView[T]) String() string { return fmt.Sprintf("%s[%d:%d]", v.name, v.lo, v.hi) }

func (v arrayView[T]) len() int { return v.hi - v.lo }

func (v arrayView[T]) whole() arrayView[T] { return arrayView[T]{v.array, 0, len(v.owners)} }

func (v arrayView[T]) slice(at, n int) arrayView[T] {
	return arrayView[T]{v.array, v.lo + at, v.lo + at + n}
}

func (v arrayView[T]) read() []T { return v.values.([]T)[v.lo:v.hi] }

func (v arrayView[T]) write(x []T) {
	all := slices.Clone(v.values.([]T))
	copy(all[v.lo:v.hi], x)
	v.values = all
}

func (v arrayView[T]) readBy(rank int) claim    { return claim{v.lo, v.hi, rank, false} }
func (v arrayView[T]) writtenBy(rank int) claim { return claim{v.lo, v.hi, rank, true} }

// heldBy returns the indices in the view of a rank's elements.
func (v arrayView[T]) heldBy(rank int) []int {
	var indices []int
	for i, owner := range v.owners[v.lo:v.hi] {
		if int(owner) == rank {
			indices = append(indices, i)
		}
	}
	return indices
}

func gatherAt[T any](x []T, indices []int) []T {
	gathered := make([]T, len(indices))
	for k, i := range indices {
		gathered[k] = x[i]
	}
	return gathered
}

// on returns the real view.
func (v arrayView[T]) on(c *caller) *collective.Array[T] {
	a := v.handles[c.rank].(*collective.Array[T])
	if v == v.whole() {
		return a
	}
	return a.Slice(v.lo, v.hi)
}

// takeBack ends the loan of a slice to Wrap, once the array is gone.
func (a *array) takeBack(c *caller) {
	if l := a.wrapped[c.rank]; l.memory != nil {
		c.loans = append(c.loans, l)
	}
}

// arraysOf returns the team's arrays that have at least n elements of type T.
func arraysOf[T any](t *team, n int) []*array {
	return filter(t.arrays, func(a *array) bool {
		_, ok := a.values.([]T)
		return ok && len(a.owners) >= n
	})
}

// drawView returns a view of one of the team's arrays, which it makes if need be, and moves that
// array to the end of the team's list. It favours the one that is there already.
func drawView[T any](d *draft) arrayView[T] {
	t := d.team
	if len(arraysOf[T](t, 0)) == 0 {
		d.add(named("Generate", generate[T](d)))
	}
	arrays := arraysOf[T](t, 0)
	a := pick(d.dice, arrays[len(arrays)-1], pick(d.dice, arrays...))
	t.arrays = append(filter(t.arrays, func(other *array) bool { return other != a }), a)
	v := arrayView[T]{a, 0, len(a.owners)}
	if d.oneIn(2) {
		return v
	}
	at := d.between(0, v.len()/2)
	return v.slice(at, d.between((v.len()-at)/3, v.len()-at))
}

// onView adapts a function that draws a step for a given view.
func onView[T any](draw func(*draft, arrayView[T]) *step) drawer {
	return func(d *draft) *step { return draw(d, drawView[T](d)) }
}

// A layout is how an array is dealt to the ranks.
type layout struct {
	text   string
	owners []uint8
	option func(rank int) []collective.ArrayOption
}

func drawLayout[T any](d *draft, n int) layout {
	size := d.team.size()
	switch d.IntN(4) {
	case 0:
		width := pick(d.dice, 1, 2, 3, 5)
		if n%width != 0 {
			width = 1
		}
		counts := slices.Repeat([]int{n / width / size * width}, size)
		for rank := range n / width % size {
			counts[rank] += width
		}
		if width > 1 {
			option := func(int) []collective.ArrayOption { return []collective.ArrayOption{collective.WholeRows(width)} }
			return layout{fmt.Sprint("WholeRows ", width), ownersOf(counts), option}
		}
		return layout{"the default layout", ownersOf(counts), func(int) []collective.ArrayOption { return nil }}
	case 1:
		counts := d.share(n, size)
		option := func(rank int) []collective.ArrayOption {
			return []collective.ArrayOption{collective.LocalLen(counts[rank])}
		}
		return layout{fmt.Sprint("LocalLen ", counts), ownersOf(counts), option}
	}
	large := tuning.LargeBlock / view.SizeOf[T]()
	block := pick(d.dice, 0, 1, 1, 2, 3, 7, 64, d.between(1, n+1), d.between(1, n/size+1))
	if n > large && d.oneIn(2) {
		block = large + d.between(-1, 1)
	}
	owners := make([]uint8, n)
	for i := 0; block > 0 && i < n; i++ {
		owners[i] = uint8(i / block % size)
	}
	option := func(int) []collective.ArrayOption { return []collective.ArrayOption{collective.BlockSize(block)} }
	return layout{fmt.Sprint("BlockSize ", block), owners, option}
}

func ownersOf(counts []int) []uint8 {
	var owners []uint8
	for rank, n := range counts {
		owners = append(owners, slices.Repeat([]uint8{uint8(rank)}, n)...)
	}
	return owners
}

// arrayLen returns a length, which is seldom enough for ranks to share out the work of a prefix.
func arrayLen[T any](d *draft) int {
	if !d.tiny && view.SizeOf[T]() >= 8 && d.oneIn(150) {
		return tuning.LeastBalanced * d.between(2, 5) / view.SizeOf[T]()
	}
	return count[T](d) * pick(d.dice, 1, d.team.size())
}

// create returns the step of a call that must make an array of x, and that array.
func create[T any](d *draft, x []T, l layout, call func(*caller) (*collective.Array[T], error)) (*step, arrayView[T]) {
	size := d.team.size()
	a := &array{name: fmt.Sprint("a", d.program.arrays), owners: l.owners, values: x, handles: make([]any, size), wrapped: make([]loan, size)}
	v := arrayView[T]{a, 0, len(x)}
	a.inspect = func(d *draft) *step { return inspect(d, v) }
	d.program.arrays++
	d.team.arrays = append(d.team.arrays, a)
	s := d.call(fmt.Sprintf("%s = %s, %s", a.name, describe(x), l.text), func(c *caller) error {
		handle, err := call(c)
		a.handles[c.rank] = handle
		return err
	})
	s.makesArray = true
	return s, v
}

func newArray[T any](d *draft) *step {
	n := arrayLen[T](d)
	l := drawLayout[T](d, n)
	s, _ := create(d, make([]T, n), l, func(c *caller) (*collective.Array[T], error) {
		return collective.NewArray[T](c.ctx, c.team, n, l.option(c.rank)...)
	})
	s.delicate = true
	return s
}

func generate[T any](d *draft) *step {
	s, _ := generateOf[T](d, arrayLen[T](d))
	return s
}

func generateOf[T any](d *draft, n int) (*step, arrayView[T]) {
	x, l := values[T](d, n), drawLayout[T](d, n)
	s, v := create(d, x, l, func(c *caller) (*collective.Array[T], error) {
		f := func(i int) T {
			c.mayPanic()
			return x[i]
		}
		return collective.Generate(c.ctx, c.team, n, f, l.option(c.rank)...)
	})
	s.callsBack = true
	return s, v
}

func newLike[T any](d *draft, v arrayView[T]) *step {
	l := layout{text: fmt.Sprint("like ", v), owners: v.owners[v.lo:v.hi]}
	s, _ := create(d, make([]T, v.len()), l, func(c *caller) (*collective.Array[T], error) {
		return collective.NewLike(c.ctx, v.on(c))
	})
	return s
}

func wrap[T any](d *draft) *step {
	x, pieces, counts := unequalPieces[T](d)
	var s *step
	var v arrayView[T]
	s, v = create(d, x, layout{text: fmt.Sprint(counts), owners: ownersOf(counts)}, func(c *caller) (*collective.Array[T], error) {
		a, err := collective.Wrap(c.ctx, c.team, inOut(c, pieces[c.rank]))
		if err == nil { // the loan outlasts the step
			v.wrapped[c.rank], c.loans = c.loans[0], nil
		}
		return a, err
	})
	if d.faultOdds > 0 && d.oneIn(3) {
		s.fault = endAtALook(d)
		s.fault.culprit = pick(d.dice, d.team.members...)
	}
	s.then = func() { // where Wrap fails on one rank only, these puts must not reach its slice
		if s.fault != nil {
			d.add(named("Array.Put", keepUp(put(d, v), 2*mostDelay)))
		}
	}
	return s
}

func free[T any](d *draft, v arrayView[T]) *step {
	d.add(named("Array.Local", v.inspect(d)))
	d.team.arrays = filter(d.team.arrays, func(a *array) bool { return a != v.array })
	s := d.call(v.String(), func(c *caller) error {
		a := v.on(c)
		defer v.takeBack(c)
		if err := a.Free(c.ctx); err != nil {
			return err
		}
		if a.Local() != nil || a.Get(c.ctx, nil, 0) == nil || a.Free(c.ctx) == nil {
			return wrong("a freed array can still be used")
		}
		return nil
	})
	s.delicate = true
	return s
}

func fill[T any](d *draft, v arrayView[T]) *step {
	d.claim(v.array, v.writtenBy(byOwners))
	x := values[T](d, v.len())
	v.write(x)
	return d.access(v.String(), func(c *caller) error {
		if err := c.team.Err(); err != nil {
			return err
		}
		return v.on(c).Fill(func(i int) T { return x[i] })
	})
}

// inspect compares each rank's own elements, and what the array says of its layout.
func inspect[T any](d *draft, v arrayView[T]) *step {
	d.claim(v.array, v.readBy(byOwners))
	want := v.read()
	return d.access(v.String(), func(c *caller) error {
		if err := c.team.Err(); err != nil { // a failed call leaves its dst undefined
			return err
		}
		a, held := v.on(c), v.heldBy(c.rank)
		var inRuns []int
		for run := range a.Runs() {
			if run.Local != len(inRuns) || a.GlobalIndex(run.Local) != run.Global || a.Owner(run.Global) != c.rank {
				return wrong("the run %+v does not fit the layout", run)
			}
			if rank, local := a.Locate(run.Global); rank != c.rank || local != run.Local {
				return wrong("the run %+v is located at position %d of rank %d", run, local, rank)
			}
			for i := range run.Len {
				inRuns = append(inRuns, run.Global+i)
			}
		}
		if a.Team() != c.team {
			return wrong("the array has another team")
		}
		return cmp.Or(
			expect(nil, []int{a.Len(), a.LocalLen()}, []int{len(want), len(held)}),
			expect(nil, inRuns, held),
			expect(nil, a.Local(), gatherAt(want, held)),
		)
	})
}
