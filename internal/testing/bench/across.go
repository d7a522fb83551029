package bench

import (
	"context"

	"github.com/rankfold/rankfold/collective"
	"github.com/rankfold/rankfold/collective/ongpu"
	"github.com/rankfold/rankfold/gpu"
	"github.com/rankfold/rankfold/internal/memory/view"
)

// The folds across ranks. The size is that of one rank's src, or of one row.

const root = 0

// onRoot returns n on the root, and 0 on the other ranks.
func (t *trial) onRoot(n int) int {
	if t.rank != root {
		return 0
	}
	return n
}

// foldBuffers returns this rank's leaf, and n elements that should get
// the fold of the first few ranks' leaves, from element first on.
func (t *trial) foldBuffers(ranks, first, n int) (dst, src buffer) {
	data := t.leaves()
	dst = t.output(t.onDevice(n), t.foldLeaves(data, ranks).from(first*t.size))
	return dst, t.input(t.onDevice(t.count), t.leaf(data, t.rank))
}

// The forms that most folds have, in packages collective and ongpu.
type (
	hostFold[T collective.Real] func(context.Context, *collective.Team, []T, []T, collective.Op, ...collective.Option) error
	gpuFold[T collective.Real]  func(context.Context, *collective.Team, gpu.Buffer[T], gpu.Buffer[T], collective.Op, ...collective.Option) error
)

// fold returns the call of whichever form suits the trial's device.
func fold[T collective.Real](t *trial, dst, src buffer, onHost hostFold[T], onGPU gpuFold[T]) call {
	if t.device != nil {
		dst, src := bufferAs[T](dst.device), bufferAs[T](src.device)
		return func() error { return onGPU(t.ctx, t.team, dst, src, t.operator, t.options...) }
	}
	to, from := view.As[T](dst.host), view.As[T](src.host)
	return func() error { return onHost(t.ctx, t.team, to, from, t.operator, t.options...) }
}

func allReduceValue[T collective.Real](t *trial) call {
	data := t.leaves()
	v := new(T)
	t.leaf(data, t.rank)(view.Of(v), 0)
	got := result[T](t, t.foldLeaves(data, t.ranks).take(t.size))
	return func() (err error) {
		*got, err = collective.AllReduceValue(t.ctx, t.team, *v, t.operator, t.options...)
		return err
	}
}

func allReduceEach[T collective.Real](t *trial) call {
	dst, src := t.foldBuffers(t.ranks, 0, t.count)
	return fold(t, dst, src, collective.AllReduceEach[T], ongpu.AllReduceEach[T])
}

func prefixReduceEach[T collective.Real](t *trial) call {
	dst, src := t.foldBuffers(t.rank+1, 0, t.count)
	return fold(t, dst, src, collective.PrefixReduceEach[T], ongpu.PrefixReduceEach[T])
}

func reduceScatter[T collective.Real](t *trial) call {
	share := t.count / t.ranks
	dst, src := t.foldBuffers(t.ranks, t.rank*share, share)
	return fold(t, dst, src, collective.ReduceScatter[T], ongpu.ReduceScatter[T])
}

func reduceEach[T collective.Real](t *trial) call {
	dst, src := t.foldBuffers(t.ranks, 0, t.onRoot(t.count))
	if t.device != nil {
		dst, src := bufferAs[T](dst.device), bufferAs[T](src.device)
		return func() error { return ongpu.ReduceEach(t.ctx, t.team, dst, src, t.operator, root, t.options...) }
	}
	to, from := view.As[T](dst.host), view.As[T](src.host)
	return func() error { return collective.ReduceEach(t.ctx, t.team, to, from, t.operator, root, t.options...) }
}

// rowBuffers returns this rank's rows, and a row that should get the fold of all ranks'.
func (t *trial) rowBuffers() (dst, rows buffer) {
	data := t.leaves()
	rows = t.input(t.onDevice(t.Rows*t.count), t.leaf(data, t.rank*t.Rows).pieces(t.count*t.size, 0, shift*t.size))
	if t.err != nil {
		return dst, rows
	}
	return t.output(t.onDevice(t.count), t.foldLeaves(data, t.ranks*t.Rows)), rows
}

func allReduceRows[T collective.Real](t *trial) call {
	dst, rows := t.rowBuffers()
	return fold(t, dst, rows, collective.AllReduceRows[T], ongpu.AllReduceRows[T])
}
