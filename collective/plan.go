package collective

import (
	"context"

	"github.com/rankfold/rankfold/internal/engine"
)

// A Plan is a fixed list of an array's elements that this rank fetches again and again: a halo, or
// the columns of a sparse matrix. It belongs to the array's team, and ends with it.
type Plan[T any] engine.TypedPlan[T]

func (p *Plan[T]) engine() *engine.Plan { return (*engine.TypedPlan[T])(p).Erased() }

// NewPlan returns the plan for fetching the elements that index names, from a or from any array with its
// team and layout. It is collective, and each rank gives its own indices, in any order and with any
// repeats. With [Width], an index names a row.
func NewPlan[T any](ctx context.Context, a *Array[T], index []int, opts ...Option) (*Plan[T], error) {
	p, err := engine.NewPlan(ctx, a.engine(), index, engine.MergeAll(opts))
	return (*Plan[T])(engine.TypedPlanAs[T](p)), err
}

// Fetch sets dst[k] to a[index[k]], or row k of dst to that row. It is collective. dst may lie in this
// rank's part of a, as ghost cells do: the part is read before it is written.
//
// With both [InMySync] and [OutMySync], a rank waits only for those that it exchanges with. It then sees
// what the owners have stored and the puts that are complete, and only those pairs check that they
// are in the same call.
func (p *Plan[T]) Fetch(ctx context.Context, dst []T, a *Array[T], opts ...Option) error {
	return p.engine().Fetch(ctx, buffer(dst), a.engine(), engine.Merge(opts))
}

// Free frees the plan, and what it keeps on GPUs. It is collective.
func (p *Plan[T]) Free(ctx context.Context) error { return p.engine().Free(ctx) }
