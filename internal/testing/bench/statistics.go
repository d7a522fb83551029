package bench

import (
	"math"

	"github.com/rankfold/rankfold/collective"
	"github.com/rankfold/rankfold/internal/memory/view"
	"github.com/rankfold/rankfold/spec/reference"
)

// The statistics. The size is that of the whole array.

func statisticCollectives[T collective.Real]() []Collective {
	percentiles := make([]float64, 99)
	for i := range percentiles {
		percentiles[i] = float64(i+1) / 100
	}
	return []Collective{
		{name: "all-reduce-moments", takes: moving | Level | Block, bus: twice, prepare: allReduceMoments[T]},
		{name: "median", takes: moving | Block, bus: once, prepare: quantiles[T]([]float64{0.5})},
		{name: "percentiles", takes: moving | Block, bus: once, prepare: quantiles[T](percentiles)},
	}
}

// allReduceMoments has whole periods of deviations that cancel, and then only the mean. So no sum rounds.
func allReduceMoments[T collective.Real](t *trial) call {
	const mean = 64
	values, squares := t.cycleOf(min(period, (t.count-1)|1), false), 0.0
	for i, deviation := range values {
		values[i], squares = mean+deviation, squares+deviation*deviation
	}
	periods := t.count / len(values)
	a := inputArray[T](t, t.Block, repeat(t.encode(values...)).then(periods*len(values)*t.size, repeat(t.encode(mean))))
	want := collective.Moments{Count: t.count, Mean: mean, Variance: math.Float64frombits(0x7ff8 << 48)}
	if t.count > 1 {
		want.Variance = squares * float64(periods) / float64(t.count-1)
	}
	got := new(collective.Moments)
	t.outputs = append(t.outputs, output{buffer{host: view.Of(got)}, view.SizeOf[float64](), repeat(view.Of(&want))})
	return func() (err error) {
		*got, err = collective.AllReduceMoments(t.ctx, a, t.options...)
		return err
	}
}

// quantiles has the keys of the sorts, of which it is known where each belongs.
func quantiles[T collective.Real](qs []float64) func(*trial) call {
	return func(t *trial) call {
		var want []float64
		for _, q := range qs {
			h, neighbours := float64(q*float64(t.count-1)), make([]byte, 2*t.size)
			t.keysAt(neighbours, []uint64{uint64(h), uint64(math.Ceil(h))})
			between, err := reference.Quantiles(t.Type.String(), neighbours, []float64{h - math.Floor(h)}, false)
			t.ok(err)
			want = append(want, between...)
		}
		a, local := newArray[T](t, t.count, t.Block)
		t.input(local, t.placed(t.size, t.keysAt, t.shuffle))
		got := make([]float64, len(qs))
		t.outputs = append(t.outputs, output{buffer{host: view.Bytes(got)}, view.SizeOf[float64](), repeat(view.Bytes(want))})
		return func() error {
			results, err := collective.Quantiles(t.ctx, a, qs)
			copy(got, results)
			return err
		}
	}
}
