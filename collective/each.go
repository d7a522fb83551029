package collective

import (
	"context"

	"github.com/rankfold/rankfold/internal/engine"
	"github.com/rankfold/rankfold/internal/memory/view"
)

// AllReduceValue folds one value from each rank, in rank order, and gives every rank the result.
// The result depends on the rank count: to sum data that the ranks share out, give the terms
// themselves to [AllReduce].
func AllReduceValue[T Number](ctx context.Context, t *Team, v T, op Op, opts ...Option) (T, error) {
	err := t.engine().AllReduceValue(ctx, builtin[T](op), view.Of(&v), engine.Merge(opts))
	return v, err
}

// AllReduceValueFunc is [AllReduceValue] with your own associative function, whose left
// operand always comes from the lower ranks.
func AllReduceValueFunc[T any](ctx context.Context, t *Team, v T, f func(left, right T) T, opts ...Option) (T, error) {
	err := t.engine().AllReduceValue(ctx, engine.Func(f), view.Of(&v), engine.Merge(opts))
	return v, err
}

// All reports whether v is true on all ranks.
func All(ctx context.Context, t *Team, v bool) (bool, error) { return vote(ctx, t, v, LogicalAnd) }

// Any reports whether v is true on any rank.
func Any(ctx context.Context, t *Team, v bool) (bool, error) { return vote(ctx, t, v, LogicalOr) }

func vote(ctx context.Context, t *Team, v bool, op Op) (bool, error) {
	var ballot uint8
	if v {
		ballot = 1
	}
	outcome, err := AllReduceValue(ctx, t, ballot, op)
	return err == nil && outcome != 0, err
}

// AllReduceEach sets dst[j] on every rank to the fold of the ranks' src[j], in rank order, as
// MPI_Allreduce does. All slices have one length, and dst may be src. The result depends on the
// rank count, since each rank gives one value; that of [AllReduceRows] does not.
func AllReduceEach[T Number](ctx context.Context, t *Team, dst, src []T, op Op, opts ...Option) error {
	return t.engine().AllReduceEach(ctx, builtin[T](op), buffer(dst), buffer(src), engine.Merge(opts))
}

// AllReduceEachFunc is [AllReduceEach] with your own associative function, whose left
// operand always comes from the lower ranks.
func AllReduceEachFunc[T any](ctx context.Context, t *Team, dst, src []T, f func(left, right T) T, opts ...Option) error {
	return t.engine().AllReduceEach(ctx, engine.Func(f), buffer(dst), buffer(src), engine.Merge(opts))
}

// PrefixReduceEach sets dst[j] to the fold of src[j] over the ranks up to this one, as MPI_Scan
// does, or with [Exclusive] over those before it. All slices have one length, and dst may be src.
func PrefixReduceEach[T Number](ctx context.Context, t *Team, dst, src []T, op Op, opts ...Option) error {
	return t.engine().PrefixReduceEach(ctx, builtin[T](op), buffer(dst), buffer(src), engine.Merge(opts))
}

// PrefixReduceEachFunc is [PrefixReduceEach] with your own associative function, whose left
// operand always comes from the lower ranks.
func PrefixReduceEachFunc[T any](ctx context.Context, t *Team, dst, src []T, f func(left, right T) T, opts ...Option) error {
	return t.engine().PrefixReduceEach(ctx, engine.Func(f), buffer(dst), buffer(src), engine.Merge(opts))
}

// ReduceEach sets root's dst[j] to the fold of the ranks' src[j], in rank order, as MPI_Reduce
// does. The other ranks' dst is ignored.
func ReduceEach[T Number](ctx context.Context, t *Team, dst, src []T, op Op, root int, opts ...Option) error {
	return t.engine().ReduceEach(ctx, builtin[T](op), buffer(dst), buffer(src), root, engine.Merge(opts))
}

// ReduceEachFunc is [ReduceEach] with your own associative function, whose left
// operand always comes from the lower ranks.
func ReduceEachFunc[T any](ctx context.Context, t *Team, dst, src []T, f func(left, right T) T, root int, opts ...Option) error {
	return t.engine().ReduceEach(ctx, engine.Func(f), buffer(dst), buffer(src), root, engine.Merge(opts))
}

// ReduceScatter folds the ranks' src[j] for each j, and shares the results out: in rank order, each
// rank gets the next len(dst) of them.
//
// The ranks' lengths of dst may differ, and must add up to len(src). dst may be this rank's own
// part of src, or the start of src, whose rest is then undefined.
func ReduceScatter[T Number](ctx context.Context, t *Team, dst, src []T, op Op, opts ...Option) error {
	return t.engine().ReduceScatter(ctx, builtin[T](op), buffer(dst), buffer(src), engine.Merge(opts))
}

// ReduceScatterFunc is [ReduceScatter] with your own associative function, whose left
// operand always comes from the lower ranks.
func ReduceScatterFunc[T any](ctx context.Context, t *Team, dst, src []T, f func(left, right T) T, opts ...Option) error {
	return t.engine().ReduceScatter(ctx, engine.Func(f), buffer(dst), buffer(src), engine.Merge(opts))
}

// AllReduceRows sets dst[j] on every rank to the fold of column j over all ranks' rows, end to
// end. A row has len(dst) elements, and a rank gives any number of rows, of which dst may be one.
// The bits do not depend on how the rows are shared out: with one row for each sample, a gradient
// is the same on any rank count.
func AllReduceRows[T Number](ctx context.Context, t *Team, dst, rows []T, op Op, opts ...Option) error {
	return t.engine().AllReduceRows(ctx, builtin[T](op), buffer(dst), buffer(rows), engine.Merge(opts))
}

// AllReduceRowsFunc is [AllReduceRows] with your own associative function, whose left
// operand always comes from the earlier rows.
func AllReduceRowsFunc[T any](ctx context.Context, t *Team, dst, rows []T, f func(left, right T) T, opts ...Option) error {
	return t.engine().AllReduceRows(ctx, engine.Func(f), buffer(dst), buffer(rows), engine.Merge(opts))
}
