package collective

import (
	"context"

	"github.com/rankfold/rankfold/internal/engine"
)

// Sort puts the elements of a in ascending order, in place, and keeps its layout and every bit. -0 comes
// before +0. All NaNs count as equal and come last, in the order that they had. It is collective.
//
// A rank needs scratch of the size of its own part, however the values are spread. In a layout that
// gives a rank several blocks, it needs twice the array's size over the rank count.
func Sort[K Real](ctx context.Context, a *Array[K], opts ...Option) error {
	return engine.Sort(ctx, a.engine(), engine.Merge(opts))
}

// SortByKey is [Sort] of keys, in which each of the values goes where its key does. It is stable: the
// values of equal keys stay in their order. The arrays have one length and team and any layouts, and
// must not overlap. Values of 4 or 8 bytes are the quickest.
func SortByKey[K Real, V any](ctx context.Context, keys *Array[K], values *Array[V], opts ...Option) error {
	return engine.SortByKey(ctx, keys.engine(), values.engine(), engine.Merge(opts))
}
