package collective

import (
	"context"

	"github.com/rankfold/rankfold/internal/engine/rma"
	"github.com/rankfold/rankfold/internal/memory/view"
)

// Get copies the elements from at on into dst, whoever holds them. It needs nothing of their
// programs, and is safe from any goroutine. Its failure does not break the team.
func (a *Array[T]) Get(ctx context.Context, dst []T, at int) error {
	return a.engine().Access(ctx, rma.Get, at, view.Bytes(dst))
}

// Put copies src to the elements from at on, and returns once src may be reused. This rank sees
// its puts in order. Others are sure to see them after this rank's [Team.Fence], or its next
// collective call on the array's team.
//
// Put needs nothing of the owners' programs, and is safe from any goroutine. An error that it
// returns does not break the team, but a write that later fails at its owner does.
func (a *Array[T]) Put(ctx context.Context, src []T, at int) error {
	return a.engine().Access(ctx, rma.Put, at, view.Bytes(src))
}

// GetIndexed sets dst[k] to element index[k]. It is [Array.Get] for scattered elements, and asks all their
// owners at once. For a list that is read again and again, a [Plan] sends the indices only once.
func (a *Array[T]) GetIndexed(ctx context.Context, dst []T, index []int) error {
	return a.engine().AccessIndexed(ctx, rma.Get, index, view.Bytes(dst))
}

// PutIndexed sets element index[k] to src[k]. It is [Array.Put] for scattered elements. Of several puts to
// one index, the last wins; to add them up, use [ReduceByIndex].
func (a *Array[T]) PutIndexed(ctx context.Context, src []T, index []int) error {
	return a.engine().AccessIndexed(ctx, rma.Put, index, view.Bytes(src))
}

// PutSignal is [Array.Put], and then adds add to the cell signal: whoever sees that sum also sees src in
// the array. The cell must belong to the same team, and its owner must hold all the elements that are put.
// The addition may happen after PutSignal has returned, but it needs no fence. See [Cell.WaitUntil].
func (a *Array[T]) PutSignal(ctx context.Context, src []T, at int, signal Cell[uint64], add uint64) error {
	return a.engine().PutSignal(ctx, at, view.Bytes(src), signal.array.engine(), signal.index, atomicOf(rma.Add, add, 0))
}

// Word is any integer type of 32 or 64 bits. Atomics, indices, offsets and keys have such types.
type Word interface {
	~int | ~int32 | ~int64 | ~uint | ~uint32 | ~uint64
}

// A Cell is one element of a shared array, whose methods are atomic among all ranks and
// goroutines. Each has taken effect when it returns.
type Cell[T Word] struct {
	array *Array[T]
	index int
}

// Atomic returns element i of a as a cell. If there is no such element, its methods fail.
func Atomic[T Word](a *Array[T], i int) Cell[T] { return Cell[T]{a, i} }

func atomicOf[T Word](op rma.AtomicOp, operand, expected T) rma.Atomic {
	return rma.Atomic{Op: op, Signed: ^T(0) < 0, Size: view.SizeOf[T](), Operand: uint64(operand), Expected: uint64(expected)}
}

func (c Cell[T]) update(ctx context.Context, op rma.AtomicOp, operand, expected T) (T, error) {
	old, err := c.array.engine().Update(ctx, c.index, atomicOf(op, operand, expected))
	return T(old), err
}

// WaitUntil returns the value once done accepts it. The cell must be this rank's own. It sleeps until an
// atomic or a signal wakes it, which a plain put does not, and may miss values in between.
//
// If ctx ends first, the team stays usable. Once all other ranks are closing the team, nobody is left
// to wake the caller, and WaitUntil breaks the team with [ErrMismatch].
func (c Cell[T]) WaitUntil(ctx context.Context, done func(T) bool) (T, error) {
	if done == nil {
		return 0, errNoFunction
	}
	value, err := c.array.engine().WaitUntil(ctx, c.index, atomicOf[T](rma.Load, 0, 0), func(word uint64) bool { return done(T(word)) })
	return T(value), err
}

// Load returns the value.
func (c Cell[T]) Load(ctx context.Context) (T, error) { return c.update(ctx, rma.Load, 0, 0) }

// Store sets the value.
func (c Cell[T]) Store(ctx context.Context, v T) error {
	_, err := c.Swap(ctx, v)
	return err
}

// Swap sets the value, and returns the old one.
func (c Cell[T]) Swap(ctx context.Context, v T) (old T, err error) {
	return c.update(ctx, rma.Swap, v, 0)
}

// CompareAndSwap sets the value to v if it is expected, and returns the old one, which equals
// expected if it did.
func (c Cell[T]) CompareAndSwap(ctx context.Context, expected, v T) (old T, err error) {
	return c.update(ctx, rma.CompareAndSwap, v, expected)
}

// FetchAdd adds v, wrapping, and returns the old value.
func (c Cell[T]) FetchAdd(ctx context.Context, v T) (old T, err error) {
	return c.update(ctx, rma.Add, v, 0)
}

// FetchAnd clears the bits that v lacks, and returns the old value.
func (c Cell[T]) FetchAnd(ctx context.Context, v T) (old T, err error) {
	return c.update(ctx, rma.And, v, 0)
}

// FetchOr sets the bits of v, and returns the old value.
func (c Cell[T]) FetchOr(ctx context.Context, v T) (old T, err error) {
	return c.update(ctx, rma.Or, v, 0)
}

// FetchXor flips the bits of v, and returns the old value.
func (c Cell[T]) FetchXor(ctx context.Context, v T) (old T, err error) {
	return c.update(ctx, rma.Xor, v, 0)
}

// FetchMin lowers the value to v if that is less, and returns the old one.
func (c Cell[T]) FetchMin(ctx context.Context, v T) (old T, err error) {
	return c.update(ctx, rma.Min, v, 0)
}

// FetchMax raises the value to v if that is greater, and returns the old one.
func (c Cell[T]) FetchMax(ctx context.Context, v T) (old T, err error) {
	return c.update(ctx, rma.Max, v, 0)
}
