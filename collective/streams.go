package collective

import (
	"context"

	"github.com/rankfold/rankfold/internal/engine"
)

// An Accumulator is [AllReduceRows] for rows that come a few at a time. It folds this rank's
// consecutive rows as they come, in O(width · log rows) memory. One goroutine at a time may use it.
type Accumulator[T Number] struct{ erased *engine.Accumulator }

// NewAccumulator returns an empty accumulator for rows of width elements, at least 1. firstRow is
// the number of this rank's first row among those of all ranks, as [Share] gives it. It is not
// collective, and an error leaves the team as it is.
func NewAccumulator[T Number](t *Team, width, firstRow int, op Op, opts ...Option) (*Accumulator[T], error) {
	a, err := t.engine().NewAccumulator(builtin[T](op), nil, width, firstRow, engine.Merge(opts))
	if err != nil {
		return nil, err
	}
	return &Accumulator[T]{a}, nil
}

func (a *Accumulator[T]) engine() *engine.Accumulator {
	if a == nil {
		return nil
	}
	return a.erased
}

// Add folds the next rows, which lie end to end and may then be reused. It is not collective, and
// may run beside the team's calls. A part of a row is [ErrInvalid], and changes nothing.
func (a *Accumulator[T]) Add(rows []T) error { return a.engine().Add(buffer(rows)) }

// AllReduce is collective. It sets dst, one row, to the bits that [AllReduceRows] gives for all
// ranks' rows, whatever the sizes of the Adds, and returns a to its first row, empty.
//
// In rank order, the ranks' rows must lie end to end from row 0: a gap or an overlap is
// [ErrMismatch]. A rank with no rows is ignored.
func (a *Accumulator[T]) AllReduce(ctx context.Context, dst []T) error {
	return a.engine().AllReduce(ctx, buffer(dst))
}

// Float is any real floating-point type.
type Float interface {
	~float32 | ~float64 | Float16 | BFloat16
}

// Convert sets each element of dst to the value nearest to that of src, ties to even. It rounds once,
// even from float64 to a half, and turns every NaN into the positive quiet one with no payload.
// The slices have one length, and are the same or do not overlap; otherwise it is [ErrInvalid].
func Convert[To, From Float](dst []To, src []From) error {
	return engine.ConvertOnHost[To, From](buffer(dst), buffer(src))
}
