package collective

import (
	"context"
	"fmt"
	"iter"

	"github.com/rankfold/rankfold/internal/arith/elem"
	"github.com/rankfold/rankfold/internal/device"
	"github.com/rankfold/rankfold/internal/engine"
	"github.com/rankfold/rankfold/internal/memory/layout"
	"github.com/rankfold/rankfold/internal/memory/view"
)

// An Array is a shared array, or a view of one: a sequence of elements that is split among the
// ranks of a team, in host or GPU memory. It belongs to that team, and ends with it.
type Array[T any] engine.Typed[T]

func (a *Array[T]) engine() *engine.Array { return (*engine.Typed[T])(a).Erased() }

func typed[T any](a *engine.Array, err error) (*Array[T], error) {
	return (*Array[T])(engine.TypedAs[T](a)), err
}

// buffer is small enough to be inlined, so that the result is built in place on the caller's stack.
func buffer[T any](s []T) *engine.Buffer { return &engine.Buffer{Span: span(s)} }

//go:noinline
func span[T any](s []T) device.Span { return device.HostSpan(view.Bytes(s)) }

// An ArrayOption chooses a new array's layout. By default each rank holds one contiguous part,
// and the first n mod Size ranks one element more.
type ArrayOption engine.Shape

// BlockSize puts element i on rank i/b mod Size. With b = 0, all elements are on rank 0.
func BlockSize(b int) ArrayOption { return ArrayOption(engine.BlockSize(b)) }

// LocalLen gives this rank a contiguous part of n elements. The ranks' lengths must add up to
// the array's.
func LocalLen(n int) ArrayOption { return ArrayOption(engine.LocalLen(n)) }

// WholeRows is the default layout for a matrix that is stored row after row: each rank holds its
// [Share] of the rows, which have width elements each. The width must divide the array's length.
func WholeRows(width int) ArrayOption { return ArrayOption(engine.WholeRows(width)) }

// Share returns the part [lo, hi) of n things that falls to rank, one of size ranks, in the default
// layout. It panics if n is negative or there is no such rank.
func Share(n, rank, size int) (lo, hi int) {
	if n < 0 || rank < 0 || rank >= size {
		panic(fmt.Sprintf("rankfold: no share of %d for rank %d of %d", n, rank, size))
	}
	return layout.EvenStart(n, size, rank), layout.EvenStart(n, size, rank+1)
}

// NewArray returns an array of n zero elements. It is collective, and if any rank cannot
// allocate its part, it fails on all. The garbage collector does not free an array: [Array.Free]
// or the end of its team does.
func NewArray[T any](ctx context.Context, t *Team, n int, opts ...ArrayOption) (*Array[T], error) {
	return typed[T](t.engine().NewArray(ctx, elem.Of[T](), n, engine.ShapeOf(opts), nil))
}

// Generate returns a new array whose element i is f(i), which any rank may then read. It is
// [NewArray], [Array.Fill] and [Team.Barrier], so each rank calls f for its own elements only.
// A panic in f breaks the team, even if the program recovers.
func Generate[T any](ctx context.Context, t *Team, n int, f func(i int) T, opts ...ArrayOption) (*Array[T], error) {
	a, err := NewArray[T](ctx, t, n, opts...)
	if err != nil {
		return nil, err
	}
	if err := t.engine().BarrierAfter(ctx, func() error { return a.Fill(f) }); err != nil {
		return nil, err
	}
	return a, nil
}

// NewLike returns an array of zeros with the team, length, layout and device of a. It is collective.
func NewLike[T any](ctx context.Context, a *Array[T]) (*Array[T], error) {
	return typed[T](a.engine().NewLike(ctx))
}

// Wrap returns the array that the ranks' own slices make, end to end, without copying them. It
// is collective. Other ranks may read and write the slice until the array is freed.
//
// The ranks of a host cannot map a wrapped slice, and send its owner a request instead. So a small
// [Array.Get], [Array.Put] or atomic takes up to about 100 times as long as on a [NewArray].
func Wrap[T any](ctx context.Context, t *Team, local []T) (*Array[T], error) {
	return typed[T](t.engine().Wrap(ctx, elem.Of[T](), *buffer(local)))
}

// Free waits until no rank uses the array, and frees all of it, even if a is a view. It is
// collective. A slice kept from [Array.Local] loses its contents, unless it was given to [Wrap].
// A second Free returns an error, and harms nothing.
func (a *Array[T]) Free(ctx context.Context) error { return a.engine().Free(ctx) }

// Team returns the team that made the array.
func (a *Array[T]) Team() *Team { return (*Team)(a.engine().Team()) }

// Len returns the number of elements on all ranks together.
func (a *Array[T]) Len() int { return a.engine().Len() }

// LocalLen returns the number of elements on this rank.
func (a *Array[T]) LocalLen() int { return a.engine().LocalLen() }

// Slice returns a view of the elements [lo, hi), whose indices count from lo. It panics if they
// are out of range.
func (a *Array[T]) Slice(lo, hi int) *Array[T] {
	return (*Array[T])(engine.TypedAs[T](a.engine().Slice(lo, hi)))
}

// Local returns this rank's elements in global order. It is nil if they are on a GPU, or freed.
func (a *Array[T]) Local() []T { return view.As[T](a.engine().Local().Bytes()) }

// GlobalIndex returns the index in the array of the element that this rank holds at position
// local. It panics if there is no such element.
func (a *Array[T]) GlobalIndex(local int) int {
	checkIndex(local, a.LocalLen())
	return a.engine().Layout().GlobalIndex(a.Team().Rank(), local)
}

// Owner returns the rank that holds element i. It panics if i is out of range.
func (a *Array[T]) Owner(i int) int {
	checkIndex(i, a.Len())
	owner, _, _ := a.engine().Layout().Locate(i)
	return owner
}

// Locate returns the rank that holds element i, and the element's position among that rank's. It is
// the inverse of [Array.GlobalIndex], and panics if i is out of range.
func (a *Array[T]) Locate(i int) (rank, local int) {
	checkIndex(i, a.Len())
	l := a.engine().Layout()
	rank, stored, _ := l.Locate(i)
	return rank, stored - l.Stored(rank, 0)
}

func checkIndex(i, n int) {
	if i < 0 || i >= n {
		panic(fmt.Sprintf("rankfold: index %d out of range with length %d", i, n))
	}
}

// An Extent is a run of elements that follow each other both in an array and on one rank.
type Extent struct {
	Global int // the first one's index in the array
	Local  int // the first one's index among the rank's elements
	Len    int
}

// Runs yields this rank's runs in order: one in a contiguous layout, and one for each block in a
// cyclic one. None is empty.
func (a *Array[T]) Runs() iter.Seq[Extent] {
	l, rank := a.engine().Layout(), a.Team().Rank()
	return func(yield func(Extent) bool) {
		local := 0
		for global, n := range l.Runs(rank, 0, a.LocalLen()) {
			if !yield(Extent{global, local, n}) {
				return
			}
			local += n
		}
	}
}

// Fill sets each of this rank's elements to f of its index in the array, in order. It is not
// collective, so another rank needs a [Team.Barrier] before it gets them.
func (a *Array[T]) Fill(f func(i int) T) error {
	if f == nil {
		return errNoFunction
	}
	return a.engine().Fill(func(local int, piece []byte) {
		rest := view.As[T](piece)
		for global, n := range a.engine().Layout().Runs(a.Team().Rank(), local, len(rest)) {
			for i := range rest[:n] {
				rest[i] = f(global + i)
			}
			rest = rest[n:]
		}
	})
}

// Copy copies src to dst, which has the same length and team and any layout or device. It is collective.
func Copy[T any](ctx context.Context, dst, src *Array[T], opts ...Option) error {
	return engine.Copy(ctx, dst.engine(), src.engine(), engine.Merge(opts))
}
