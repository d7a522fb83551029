package collective

import (
	"context"

	"github.com/rankfold/rankfold/internal/arith/op"
	"github.com/rankfold/rankfold/internal/engine"
	"github.com/rankfold/rankfold/internal/memory/view"
)

// AllReduce folds the elements of a shared array to one value, which every rank gets. Like all
// calls on arrays, it behaves as if a barrier stood before and after it.
func AllReduce[T Number](ctx context.Context, a *Array[T], op Op, opts ...Option) (T, error) {
	return reduce(ctx, builtin[T](op), a, opts)
}

// AllReduceFunc is [AllReduce] with a function, which must be associative but need not be
// commutative: left always has the lower indices. It is called on the caller's goroutine, and must
// not use the array. An empty array is [ErrInvalid].
func AllReduceFunc[T any](ctx context.Context, a *Array[T], f func(left, right T) T, opts ...Option) (T, error) {
	return reduce(ctx, engine.Func(f), a, opts)
}

func reduce[T any](ctx context.Context, o engine.Operator, a *Array[T], opts []Option) (result T, err error) {
	err = engine.Reduce(ctx, o, op.Plain, a.engine(), a.engine(), engine.Merge(opts), view.Of(&result))
	return result, err
}

// AllReduceLoc gives every rank the minimum or maximum of a shared array, and the lowest index that
// holds it. If the result is a propagated NaN, the index is that of the first NaN. If the array is
// empty, or every element is an ignored NaN, it is -1.
func AllReduceLoc[T Real](ctx context.Context, a *Array[T], extremum Op, opts ...Option) (T, int, error) {
	var result struct {
		value T
		index int
	}
	err := engine.Reduce(ctx, builtin[T](extremum), op.Located, a.engine(), a.engine(), engine.Merge(opts), view.Of(&result))
	return result.value, result.index, err
}

// Dot rounds each product x[i]·y[i], and folds the products as [Sum] does. The arrays have one
// length and team, and any layouts.
func Dot[T Real](ctx context.Context, x, y *Array[T], opts ...Option) (result T, err error) {
	err = engine.Reduce(ctx, builtin[T](Sum), op.Dot, x.engine(), y.engine(), engine.Merge(opts), view.Of(&result))
	return result, err
}

// PrefixReduce sets dst[i] to what [AllReduce] gives for src[0..i], bit for bit; see also
// [Exclusive]. The arrays have one length and team, and any layouts. dst may be src.
func PrefixReduce[T Number](ctx context.Context, dst, src *Array[T], op Op, opts ...Option) error {
	return engine.Prefix(ctx, builtin[T](op), dst.engine(), src.engine(), engine.Merge(opts))
}

// PrefixReduceFunc is [PrefixReduce] with your own associative function, whose left operand always
// has the lower indices. It calls f O(n log n) times, or O(n) with [Require]([GPUToGPU]).
func PrefixReduceFunc[T any](ctx context.Context, dst, src *Array[T], f func(left, right T) T, opts ...Option) error {
	return engine.Prefix(ctx, engine.Func(f), dst.engine(), src.engine(), engine.Merge(opts))
}
