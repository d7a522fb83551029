package cpu

import (
	"github.com/rankfold/rankfold/internal/arith/op"
	"github.com/rankfold/rankfold/internal/memory/view"
	"github.com/rankfold/rankfold/internal/tuning"
)

func defineMeans[A float](p *path, f *format[A]) {
	mean := accumulating(p, f, op.Mean, sumAlgebra[A](), A(quietNaN))
	mean.direct = false
	mean.finish = func(results, partials []byte, count int) {
		for i, sum := range view.As[A](partials) {
			f.store(results, i, A(float64(sum)/float64(count)))
		}
	}
	p.define(mean)

	sums, entry := &p.operators[op.SumIgnoreNaN][f.Type][op.Plain], &p.operators[op.MeanIgnoreNaN][f.Type][op.Plain]
	count := p.routines[routine{countNumbers, op.Sum, f.Type, op.Plain}]
	entry.tree = meanIgnoringNaN(f, sums.tree, count)
	entry.fixed = meanIgnoringNaN(f, sums.fixed, count)
}

// A countingMean is MeanIgnoreNaN: it pairs a SumIgnoreNaN with a count of the numbers.
type countingMean[A float] struct {
	*format[A]
	sum         *kernels
	vectorCount loop
}

func meanIgnoringNaN[A float](f *format[A], sum *op.Op, vectorCount loop) *op.Op {
	m := &countingMean[A]{f, sum.Arithmetic.(*kernels), vectorCount}
	k := &kernels{
		Op:      op.Op{Kind: op.MeanIgnoreNaN, Type: f.Type, Order: sum.Order, ElemSize: f.Size(), PartialSize: taggedSize, ResultSize: f.Size()},
		algebra: algebra{merge: m.merge},
		lift:    m.lift,
		finish:  m.finish,
		empty:   f.result(A(quietNaN)),
		fold:    m.fold,
		foldLen: lenFor(tuning.PieceBytes, view.SizeOf[A]()), // so that the count finds x in the cache
	}
	return k.complete()
}

func (m *countingMean[A]) fold(w *worker, total, x, _ []byte, _ int) {
	m.sum.fold(w, total[:m.sum.PartialSize], x, x, 0)
	sum, count := view.As[A](total)[0], 0
	if n := len(x) &^ (laneBytes - 1); n > 0 && m.vectorCount != nil {
		clear(total)
		m.vectorCount(total, x[:n], nil)
		count, x = int(view.As[int64](total)[0]), x[n:]
	}
	for i := range m.count(x) {
		if v := m.load(x, i); v == v {
			count++
		}
	}
	setTagged(total, 0, sum, int64(count))
}

func (m *countingMean[A]) lift(dst, x, _ []byte) {
	for i := range m.count(x) {
		if v := m.load(x, i); v == v {
			setTagged(dst, i, v, 1)
		} else {
			setTagged(dst, i, A(0), 0)
		}
	}
}

func (m *countingMean[A]) merge(dst, x, y []byte) {
	for i := range len(x) / taggedSize {
		left, leftCount := untag[A](x, i)
		right, rightCount := untag[A](y, i)
		setTagged(dst, i, left+right, leftCount+rightCount)
	}
}

func (m *countingMean[A]) finish(results, partials []byte, _ int) {
	for i := range len(partials) / taggedSize {
		sum, count := untag[A](partials, i)
		m.store(results, i, A(float64(sum)/float64(count)))
	}
}
