package collective

import (
	"context"

	"github.com/rankfold/rankfold/internal/arith/elem"
	"github.com/rankfold/rankfold/internal/engine"
)

func keysOf[I Word](s []I) engine.Keys {
	return engine.Keys{Type: elem.Of[I]().Type, Buffer: buffer(s)}
}

// ReduceByIndex is a collective scatter-add with one answer. Each rank gives any number of pairs of
// index[k] and values[k], which lie end to end in rank order. dst[j] gets what [AllReduce] gives for the
// values whose index is j, in that order, or the operator's empty value if there are none. It takes
// [Width] and [Accumulate].
//
// With an operator that does not round, neither the order nor who holds a pair matters. So pairs that
// move between ranks, as particles do, want [ExactSum]. An index outside dst is [ErrInvalid] on the rank
// that holds it, and leaves dst unchanged.
func ReduceByIndex[T Number, I Word](ctx context.Context, dst *Array[T], index []I, values []T, op Op, opts ...Option) error {
	return engine.ReduceByIndex(ctx, builtin[T](op), dst.engine(), keysOf(index), buffer(values), engine.MergeAll(opts))
}

// CountByIndex sets dst[j] to how often j is among all ranks' indices: a histogram. Counts wrap as sums do.
// It takes [Accumulate].
func CountByIndex[T, I Word](ctx context.Context, dst *Array[T], index []I, opts ...Option) error {
	return engine.CountByIndex(ctx, builtin[T](Sum), dst.engine(), keysOf(index), engine.MergeAll(opts))
}

// ReduceByKey is [ReduceByIndex] for any keys: a group-by. It returns new arrays in the default layout,
// of the distinct keys in ascending order and of their results, which are the caller's to free. It
// takes [Width].
func ReduceByKey[K Word, T Number](ctx context.Context, t *Team, keys []K, values []T, op Op, opts ...Option) (*Array[K], *Array[T], error) {
	distinct, results, err := t.engine().ReduceByKey(ctx, builtin[T](op), nil, keysOf(keys), buffer(values), engine.MergeAll(opts))
	return (*Array[K])(engine.TypedAs[K](distinct)), (*Array[T])(engine.TypedAs[T](results)), err
}
