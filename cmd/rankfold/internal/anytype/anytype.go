// Package anytype calls package collective on arrays whose element type is known only at run
// time. It is the one place that turns an op.Type into a type parameter. Values are bytes.
package anytype

import (
	"context"

	"github.com/rankfold/rankfold/collective"
	"github.com/rankfold/rankfold/collective/ongpu"
	"github.com/rankfold/rankfold/gpu"
	"github.com/rankfold/rankfold/internal/arith/elem"
	"github.com/rankfold/rankfold/internal/arith/op"
	"github.com/rankfold/rankfold/internal/engine"
	"github.com/rankfold/rankfold/internal/fault"
	"github.com/rankfold/rankfold/internal/memory/view"
)

// An Array is a *collective.Array of some type. The other array of a call has the same type.
type Array interface {
	Type() op.Type
	Erased() *engine.Array
	Len() int
	Free(ctx context.Context) error
	Slice(lo, hi int) Array

	// Fill sets this rank's elements from the bytes of the whole array.
	Fill(whole []byte) error
	Get(ctx context.Context, dst []byte, at int) error
	CopyFrom(ctx context.Context, src Array) error
	TransposeOf(ctx context.Context, src Array, rows, columns int) error
	SortBy(ctx context.Context, keys *collective.Array[int64]) error

	Reduce(ctx context.Context, kind op.Kind) ([]byte, error)
	PrefixOf(ctx context.Context, src Array, kind op.Kind, exclusive bool) error
	Locate(ctx context.Context, kind op.Kind) (value []byte, index int, err error)
	Dot(ctx context.Context, y Array) ([]byte, error)
	Moments(ctx context.Context, opts ...collective.Option) (collective.Moments, error)
	Quantiles(ctx context.Context, qs []float64, opts ...collective.Option) ([]float64, error)
}

// New is ongpu.NewArray: a nil dev is the host.
func New(ctx context.Context, team *collective.Team, dev *gpu.Device, t op.Type, n int, opts ...collective.ArrayOption) (Array, error) {
	return types[t].allocate(ctx, team, dev, n, opts)
}

// Wrap is collective.Wrap. local must be aligned for t.
func Wrap(ctx context.Context, team *collective.Team, t op.Type, local []byte) (Array, error) {
	return types[t].wrap(ctx, team, local)
}

var types = [op.TypeCount]interface {
	allocate(context.Context, *collective.Team, *gpu.Device, int, []collective.ArrayOption) (Array, error)
	wrap(context.Context, *collective.Team, []byte) (Array, error)
}{
	op.Int8: ordered[int8](), op.Int16: ordered[int16](), op.Int32: ordered[int32](), op.Int64: ordered[int64](),
	op.Uint8: ordered[uint8](), op.Uint16: ordered[uint16](), op.Uint32: ordered[uint32](), op.Uint64: ordered[uint64](),
	op.Float16: ordered[collective.Float16](), op.BFloat16: ordered[collective.BFloat16](),
	op.Float32: ordered[float32](), op.Float64: ordered[float64](),
	op.Complex64: array[complex64]{}, op.Complex128: array[complex128]{},
}

// An array with no elements yet stands for its type.
type array[T collective.Number] struct {
	*collective.Array[T]

	// Nil for complex types.
	locate    func(context.Context, *collective.Array[T], collective.Op, ...collective.Option) (T, int, error)
	dot       func(context.Context, *collective.Array[T], *collective.Array[T], ...collective.Option) (T, error)
	moments   func(context.Context, *collective.Array[T], ...collective.Option) (collective.Moments, error)
	quantiles func(context.Context, *collective.Array[T], []float64, ...collective.Option) ([]float64, error)
}

func ordered[T collective.Real]() array[T] {
	return array[T]{
		locate: collective.AllReduceLoc[T], dot: collective.Dot[T],
		moments: collective.AllReduceMoments[T], quantiles: collective.Quantiles[T],
	}
}

func (a array[T]) allocate(ctx context.Context, team *collective.Team, dev *gpu.Device, n int, opts []collective.ArrayOption) (_ Array, err error) {
	a.Array, err = ongpu.NewArray[T](ctx, team, dev, n, opts...)
	return a, err
}

func (a array[T]) wrap(ctx context.Context, team *collective.Team, local []byte) (_ Array, err error) {
	a.Array, err = collective.Wrap(ctx, team, view.As[T](local))
	return a, err
}

func (a array[T]) Type() op.Type { return elem.Of[T]().Type }

func (a array[T]) Erased() *engine.Array { return (*engine.Typed[T])(a.Array).Erased() }

func (a array[T]) Slice(lo, hi int) Array {
	a.Array = a.Array.Slice(lo, hi)
	return a
}

func (a array[T]) Fill(whole []byte) error {
	values := view.As[T](whole)
	return a.Array.Fill(func(i int) T { return values[i] })
}

func (a array[T]) Get(ctx context.Context, dst []byte, at int) error {
	return a.Array.Get(ctx, view.As[T](dst), at)
}

func (a array[T]) CopyFrom(ctx context.Context, src Array) error {
	return collective.Copy(ctx, a.Array, src.(array[T]).Array)
}

func (a array[T]) TransposeOf(ctx context.Context, src Array, rows, columns int) error {
	return collective.Transpose(ctx, a.Array, src.(array[T]).Array, rows, columns)
}

func (a array[T]) SortBy(ctx context.Context, keys *collective.Array[int64]) error {
	return collective.SortByKey(ctx, keys, a.Array)
}

func (a array[T]) Reduce(ctx context.Context, kind op.Kind) ([]byte, error) {
	value, err := collective.AllReduce(ctx, a.Array, collective.Op(kind))
	return view.Of(&value), err
}

func (a array[T]) PrefixOf(ctx context.Context, src Array, kind op.Kind, exclusive bool) error {
	var opts []collective.Option
	if exclusive {
		opts = append(opts, collective.Exclusive())
	}
	return collective.PrefixReduce(ctx, a.Array, src.(array[T]).Array, collective.Op(kind), opts...)
}

var errComplex = fault.Invalid("complex numbers have no location, dot product, variance or quantiles")

func (a array[T]) Locate(ctx context.Context, kind op.Kind) ([]byte, int, error) {
	if a.locate == nil {
		return nil, 0, errComplex
	}
	value, index, err := a.locate(ctx, a.Array, collective.Op(kind))
	return view.Of(&value), index, err
}

func (a array[T]) Dot(ctx context.Context, y Array) ([]byte, error) {
	if a.dot == nil {
		return nil, errComplex
	}
	value, err := a.dot(ctx, a.Array, y.(array[T]).Array)
	return view.Of(&value), err
}

func (a array[T]) Moments(ctx context.Context, opts ...collective.Option) (collective.Moments, error) {
	if a.moments == nil {
		return collective.Moments{}, errComplex
	}
	return a.moments(ctx, a.Array, opts...)
}

func (a array[T]) Quantiles(ctx context.Context, qs []float64, opts ...collective.Option) ([]float64, error) {
	if a.quantiles == nil {
		return nil, errComplex
	}
	return a.quantiles(ctx, a.Array, qs, opts...)
}
