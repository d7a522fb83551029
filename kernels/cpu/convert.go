package cpu

import (
	"cmp"

	"github.com/rankfold/rankfold/internal/arith/op"
	"github.com/rankfold/rankfold/internal/device"
	"github.com/rankfold/rankfold/internal/tuning"
)

// Convert has no loops of its own. A sum of one value is that value, so it lifts with the sum of one
// type and finishes with that of the other. Where their accumulators differ it takes the short exact
// sums, whose partials are alike for all types, and are rounded once.
func (p *processor) Convert(dst, src device.Span, c device.Conversion) error {
	if err := cmp.Or(c.Check(dst, src), checkSpans(dst.Size(), dst), checkSpans(src.Size(), src)); err != nil {
		return err
	}
	from, to := active.defined(op.Sum, c.From), active.defined(op.Sum, c.To)
	if c.Count > 0 {
		to = active.defined(op.Mean, c.To)
	}
	if c.From.Accumulator() != c.To.Accumulator() {
		from, to = shortSumOf(c.From), shortSumOf(c.To)
	}
	w := p.firstWorkers(1)[0]
	for out, in := dst.Bytes(), src.Bytes(); len(in) > 0; {
		n := min(len(in)/from.ElemSize, tuning.StagedLen)
		elems := in[:n*from.ElemSize]
		to.Finish(out[:n*to.ElemSize], from.lifted(&w.partials, elems, elems), c.Count)
		out, in = out[n*to.ElemSize:], in[len(elems):]
	}
	return nil
}

func shortSumOf(t op.Type) *kernels {
	return active.operators[op.ExactSum][t][op.Plain].short.Arithmetic.(*kernels)
}
