package engine

import (
	"math"

	"github.com/rankfold/rankfold/internal/arith/op"
	"github.com/rankfold/rankfold/internal/arith/tree"
	"github.com/rankfold/rankfold/internal/device"
	"github.com/rankfold/rankfold/internal/engine/exchange"
	"github.com/rankfold/rankfold/internal/engine/signature"
	"github.com/rankfold/rankfold/internal/memory/view"
	"github.com/rankfold/rankfold/internal/tuning"
	"github.com/rankfold/rankfold/kernels/cpu"
)

// A partial of ExactSum is up to 68 times an element. So a reduction across ranks first tries the
// operator's short order, whose partials have 16 bytes, and hold the sums of most columns. Where they
// cannot they turn to NaN, on all ranks alike, and those columns are done again the long way.

// trySmallPartials gives r the short order of its operator, if that has one. One value is small as it
// is, and the specification fixes its partial.
func (r *columns) trySmallPartials() {
	if r.op.Kind == op.ExactSum && r.sig.Kind != signature.AllReduceValue {
		r.long, r.op = r.op, cpu.Builtin(op.ExactSum, r.op.Type, op.Plain, op.Short)
	}
}

// longWay does all that r is to do, with the operator's own partials. It follows the opening exchange.
func (r *columns) longWay() error {
	r.op, r.long = r.long, nil
	return r.proceed(exchange.Deferred | exchange.OnHost)
}

// streamExactSum is a large call on the host. Bare rows need no partials, and only the results of
// AllReduceRows are sure to reach all ranks, which must agree on what to do again.
func (r *columns) streamExactSum() error {
	if r.rows == nil {
		return r.longWay()
	}
	// The results go by way of scratch, since dst may be a row that is needed again.
	for i := range chunksIn(r.width, tuning.ExactWindow) {
		window := extent{0, r.width}.chunk(i, tuning.ExactWindow)
		results := r.window.Sized(window.size * r.op.ElemSize)
		if err := r.sumColumns(r.op, window, results); err != nil {
			return err
		}
		if err := r.mend(window, results); err != nil {
			return err
		}
		if err := r.dev.Copy(window.of(r.dst, r.op.ElemSize), device.HostSpan(results)); err != nil {
			return err
		}
	}
	return r.dev.Wait()
}

// sumColumns is AllReduceRows for some of the columns, into host memory.
func (r *columns) sumColumns(o *op.Op, part extent, results []byte) error {
	some := *r
	some.op, some.long, some.dst = o, nil, device.HostSpan(results)
	some.width, some.wanted, some.skipped = part.size, extent{0, part.size}, part.at
	return some.proceed(exchange.Deferred | exchange.OnHost)
}

// mend does again each run of blocks of a window in which there are NaNs.
func (r *columns) mend(window extent, results []byte) error {
	if !r.hasNaN(r.op.Type, results) {
		return nil
	}
	all, blocks := extent{0, window.size}, chunksIn(window.size, tuning.ExactBlock)
	resultsOf := func(part extent) []byte { return part.of(device.HostSpan(results), r.op.ElemSize).Bytes() }
	for i := 0; i < blocks; i++ {
		failed := extent{at: i * tuning.ExactBlock}
		for ; i < blocks && r.hasNaN(r.op.Type, resultsOf(all.chunk(i, tuning.ExactBlock))); i++ {
			failed.size += all.chunk(i, tuning.ExactBlock).size
		}
		if failed.size == 0 {
			continue
		}
		if err := r.sumColumns(r.long, extent{window.at + failed.at, failed.size}, resultsOf(failed)); err != nil {
			return err
		}
	}
	return nil
}

// hasFailed reports whether short partials, just exchanged, lack the sum of some column.
func (r *columns) hasFailed() bool {
	return r.long != nil && r.hasNaN(op.Float64, r.covers.All.Totals())
}

func (r *columns) hasNaN(t op.Type, values []byte) bool {
	return hasNaN(r.devices.host, &r.cover, t, values)
}

// hasNaN reports whether any of some floats is one, which their maximum then is.
func hasNaN(dev device.Device, scratch *tree.Cover, t op.Type, values []byte) bool {
	largest := cpu.Builtin(op.Max, t, op.Plain, op.Tree)
	scratch.Reset(largest.Rule(1), 0)
	_ = dev.Fold(largest, scratch, device.HostSpan(values), device.Span{}) // it takes any whole floats
	switch {
	case scratch.Empty():
		return false
	case t == op.Float64:
		return math.IsNaN(*view.At[float64](scratch.Totals()))
	}
	return math.IsNaN(float64(*view.At[float32](scratch.Totals())))
}
