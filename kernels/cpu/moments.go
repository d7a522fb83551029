package cpu

import (
	"github.com/rankfold/rankfold/internal/arith/op"
	"github.com/rankfold/rankfold/internal/memory/view"
	"github.com/rankfold/rankfold/internal/tuning"
)

// Counted returns op.Sum or op.SumIgnoreNaN of a real type in the Counted form.
func Counted(kind op.Kind, t op.Type) *op.Op { return active.moment(kind, t, op.Counted, 0) }

// Centered returns op.Sum or op.SumIgnoreNaN of a real type in the Centered form.
func Centered(kind op.Kind, t op.Type, center float64) *op.Op {
	return active.moment(kind, t, op.Centered, center)
}

// A moment is an operator whose partial is two sums. It lifts a block to a row of leaves for each, or with
// assembly to a row of their first totals, and folds the rows as any float64.
type moment struct {
	kernels
	sum   *kernels
	widen *kernels // turns halves into float32
	round loop     // does what leaves and a round of sum do; y is the center
}

func (p *path) moment(kind op.Kind, t op.Type, form op.Form, center float64) *op.Op {
	size := op.Complex128.Size()
	m := &moment{sum: p.defined(op.Sum, op.Float64), widen: p.defined(op.Sum, t)}
	m.kernels = kernels{
		Op:      op.Op{Kind: kind, Type: t, Form: form, Center: center, ElemSize: t.Size(), PartialSize: size, ResultSize: size},
		algebra: algebra{merge: p.defined(op.Sum, op.Complex128).merge},
		finish:  finishFloats[float64],
		fold:    m.foldBlock,
		foldLen: lenFor(tuning.TreeBytes, op.Float64.Size()),
	}
	m.round = p.routines[routine{momentRound, kind, m.floats(), form}]
	return m.complete()
}

// floats returns the type that the elements are read as, which holds them or their nearest float64.
func (m *moment) floats() op.Type {
	if m.Type.IsInteger() {
		return op.Float64
	}
	return m.Type.Accumulator()
}

func (m *moment) foldBlock(w *worker, total, x, _ []byte, _ int) {
	const size = 8
	n := len(x) / m.ElemSize
	rows := m.rowsOf(&w.pending, m.asFloats(&w.packed, x), n*size)
	first, second := rows[:len(rows)/2], rows[len(rows)/2:]
	m.sum.fold(w, total[:size], first, first, 0)
	if m.Form == op.Counted && m.Kind == op.Sum {
		view.As[float64](total)[1] = float64(n)
		return
	}
	m.sum.fold(w, total[size:], second, second, 0)
}

// rowsOf returns, in b, the two rows for floats whose leaves would take leafBytes in each.
func (m *moment) rowsOf(b *buffer, x []byte, leafBytes int) []byte {
	if v := &m.sum.vector; m.round != nil && leafBytes >= v.roundBytes {
		rows := b.sized(2 * leafBytes >> v.roundLevels)
		m.round(rows, x, view.Of(&m.Center))
		return rows
	}
	rows := b.sized(2 * leafBytes)
	if m.floats() == op.Float32 {
		leaves(view.As[float64](rows), view.As[float32](x), &m.Op)
	} else {
		leaves(view.As[float64](rows), view.As[float64](x), &m.Op)
	}
	return rows
}

// leaves writes the leaves of o's first sum, and after them those of its second.
func leaves[F float](rows []float64, x []F, o *op.Op) {
	first, second := rows[:len(x)], rows[len(x):][:len(x)]
	center, counts, ignores := o.Center, o.Form == op.Counted, o.Kind == op.SumIgnoreNaN
	for i, v := range x {
		switch d := float64(v) - center; {
		case ignores && v != v:
			first[i], second[i] = 0, 0
		case counts:
			first[i], second[i] = d, 1
		default:
			first[i], second[i] = d, d*d
		}
	}
}

// asFloats returns x as m.floats: x itself if it can, and otherwise a part of b.
func (m *moment) asFloats(b *buffer, x []byte) []byte {
	if m.Type.IsFloat() {
		return m.widen.lifted(b, x, x)
	}
	floats := b.sized(len(x) / m.ElemSize * op.Float64.Size())
	toFloat64[m.Type](view.As[float64](floats), x)
	return floats
}

var toFloat64 = [op.TypeCount]func(dst []float64, x []byte){
	op.Int8: roundAll[int8], op.Int16: roundAll[int16], op.Int32: roundAll[int32], op.Int64: roundAll[int64],
	op.Uint8: roundAll[uint8], op.Uint16: roundAll[uint16], op.Uint32: roundAll[uint32], op.Uint64: roundAll[uint64],
}

func roundAll[T integer](dst []float64, x []byte) {
	for i, v := range view.As[T](x)[:len(dst)] {
		dst[i] = float64(v)
	}
}
