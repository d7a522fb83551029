package engine

import (
	"context"
	"math"

	"github.com/rankfold/rankfold/internal/arith/op"
	"github.com/rankfold/rankfold/internal/device"
	"github.com/rankfold/rankfold/internal/engine/signature"
	"github.com/rankfold/rankfold/internal/engine/trace"
	"github.com/rankfold/rankfold/internal/memory/view"
	"github.com/rankfold/rankfold/kernels/cpu"
)

// Moments are what the public type of that name is made of.
type Moments struct {
	Count          int
	Mean, Variance float64
}

// AllReduceMoments folds a twice: for the mean, and then for the deviations from it.
func AllReduceMoments(ctx context.Context, a *Array, options signature.Options) (m Moments, err error) {
	if a == nil {
		return m, errNoArray
	}
	sig := a.signature(signature.AllReduceMoments, nil)
	err = a.runStatistic(ctx, &sig, options, nil, func(c *call) error {
		kind := op.Sum
		if options.Has(signature.IgnoreNaN) {
			kind = op.SumIgnoreNaN
		}
		var f fold
		if err := f.prepare(c, cpu.Counted(kind, a.elem.Type), nil, a, a); err != nil {
			return err
		}
		shape := f.shape(a, a)
		shape.freeOrder = options.Level() != signature.AnyLayout
		sum, count, err := f.twoSums(shape)
		m = Moments{Count: int(count), Mean: canonical(sum / count), Variance: quietNaN}
		if err == nil && m.Count > 1 && !math.IsNaN(m.Mean) {
			var squares float64
			f.op = cpu.Centered(kind, a.elem.Type, m.Mean)
			sum, squares, err = f.twoSums(shape)
			m.Variance = variance(sum, squares, count)
		}
		if c.recorder != nil {
			c.traceStatistics([]float64{count, m.Mean, m.Variance})
		}
		return err
	})
	if err != nil {
		return Moments{}, err
	}
	return m, nil
}

// twoSums runs a fold of the Counted or the Centered form.
func (f *fold) twoSums(shape arrayShape) (first, second float64, err error) {
	all, err := f.run(shape, 0)
	if err != nil {
		return 0, 0, err
	}
	result := f.result.Sized(f.op.ResultSize)
	err = finishCover(f.op, all, result, f.x.Len(), &f.partials)
	return view.As[float64](result)[0], view.As[float64](result)[1], err
}

// variance takes the sums of the deviations and of their squares. The first would be 0 but for the
// rounding of the mean, and corrects for that.
func variance(sum, squares, count float64) float64 {
	if !isFinite(squares) {
		return squares
	}
	return max(0, squares-float64(sum*(sum/count))) / (count - 1) // the conversion forbids fusing
}

// runStatistic is Team.run for a call that reads a more than once.
func (a *Array) runStatistic(ctx context.Context, sig *signature.Signature, options signature.Options, invalid error, body func(*call) error) error {
	sig.Options = (options &^ signature.InMySync).Sent() // a put must count in every pass or in none
	return a.team.run(ctx, sig, firstError(checkOptions(sig.Kind, options), a.checkLive(), invalid), body)
}

// traceStatistics notes the result of a call that is traced on this rank.
func (c *call) traceStatistics(result []float64) {
	c.recorder.Result(trace.Operand{Device: c.devices.host, Span: device.HostSpan(view.Bytes(result)), ElemSize: op.Float64.Size(), Scope: trace.Common})
}

var quietNaN = math.Float64frombits(0x7ff8 << 48)

func canonical(v float64) float64 {
	if math.IsNaN(v) {
		return quietNaN
	}
	return v
}

func isFinite(v float64) bool { return math.Abs(v) <= math.MaxFloat64 }
