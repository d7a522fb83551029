package cpu

import (
	"cmp"
	"math"

	"github.com/rankfold/rankfold/internal/arith/op"
	"github.com/rankfold/rankfold/internal/device"
	"github.com/rankfold/rankfold/internal/memory/view"
	"github.com/rankfold/rankfold/internal/tuning"
)

// Convert borrows the loops of sums. A sum of one value is that value, so it lifts with the sum of one
// type and finishes with that of the other. Between accumulators it takes the short exact sums, whose
// partials are alike for all types, and are rounded once. Those have no assembly that writes halves, so
// a float64 is cut to a float32 that narrows to the same half.
func (p *processor) Convert(dst, src device.Span, c device.Conversion) error {
	if err := cmp.Or(c.Check(dst, src), checkSpans(dst.Size(), dst), checkSpans(src.Size(), src)); err != nil {
		return err
	}
	from, to := active.defined(op.Sum, c.From), active.defined(op.Sum, c.To)
	if c.Count > 0 {
		to = active.defined(op.Mean, c.To)
	}
	needsCut := c.From == op.Float64 && c.To != c.To.Accumulator()
	if c.From.Accumulator() != c.To.Accumulator() && !needsCut {
		from, to = shortSumOf(c.From), shortSumOf(c.To)
	}
	w := p.firstWorkers(1)[0]
	for out, in := dst.Bytes(), src.Bytes(); len(in) > 0; {
		n := min(len(in)/from.ElemSize, tuning.StagedLen)
		elems := in[:n*from.ElemSize]
		var partials []byte
		if needsCut {
			partials = w.partials.sized(4 * n)
			cutForHalves(view.As[float32](partials), view.As[uint64](elems))
		} else {
			partials = from.lifted(&w.partials, elems, elems)
		}
		to.Finish(out[:n*to.ElemSize], partials, c.Count)
		out, in = out[n*to.ElemSize:], in[len(elems):]
	}
	return nil
}

// cutForHalves rounds float64s to odd at 13 bits, two more than a half has, so that narrowing them rounds
// once. A float32 holds so few bits exactly, down to where both halves are 0.
func cutForHalves(dst []float32, src []uint64) {
	const cut = 1<<40 - 1
	for i, raw := range src {
		dst[i] = float32(math.Float64frombits((raw | (raw&cut + cut)) &^ cut))
	}
}

func shortSumOf(t op.Type) *kernels {
	return active.operators[op.ExactSum][t][op.Plain].short.Arithmetic.(*kernels)
}
