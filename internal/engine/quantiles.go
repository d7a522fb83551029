package engine

import (
	"context"
	"math"
	"slices"

	"github.com/rankfold/rankfold/internal/engine/signature"
	"github.com/rankfold/rankfold/internal/engine/trace"
	"github.com/rankfold/rankfold/internal/fault"
	"github.com/rankfold/rankfold/internal/memory/view"
)

// Quantiles returns a quantile of a for each of qs.
func Quantiles(ctx context.Context, a *Array, qs []float64, options signature.Options) ([]float64, error) {
	if a == nil {
		return nil, errNoArray
	}
	sig, results := a.signature(signature.Quantiles, nil), make([]float64, len(qs))
	sig.Dst = signature.View{Array: digestOf(qs), Offset: len(qs)}
	err := a.runStatistic(ctx, &sig, options, checkQuantiles(qs), func(c *call) error {
		if err := c.traceQuantiles(a, results); err != nil {
			return err
		}
		return c.inSteps(a.GPU, func(s site) { s.quantiles(results, a, qs, options.Has(signature.IgnoreNaN)) })
	})
	if err != nil {
		return nil, err
	}
	return results, nil
}

func checkQuantiles(qs []float64) error {
	if at := slices.IndexFunc(qs, func(q float64) bool { return q < 0 || q > 1 || math.IsNaN(q) }); at >= 0 {
		return fault.Invalid("qs[%d] is %v, which is not from 0 to 1", at, qs[at])
	}
	return nil
}

func digestOf(qs []float64) uint64 {
	var digest trace.Digest
	digest.Add(0, view.Bytes(qs), view.SizeOf[float64]())
	return digest.Sum
}

// traceQuantiles comes before the call opens.
func (c *call) traceQuantiles(a *Array, results []float64) error {
	if c.recorder == nil {
		return nil
	}
	dev, err := c.devices.on(a.GPU, nil)
	if err != nil {
		return err
	}
	c.traceArrays(dev, nil, a, a)
	if c.rank == 0 {
		c.recorder.AddInput(c.sig.Dst.Array)
	}
	c.traceStatistics(results)
	return nil
}

// quantiles is collective, and fills in results.
func (s site) quantiles(results []float64, a *Array, qs []float64, ignoreNaN bool) {
	if len(qs) == 0 {
		return
	}
	sel := s.beginSelection(a, slices.Min(qs), slices.Max(qs))
	count := sel.numbers
	if count == 0 || count < a.Len() && !ignoreNaN {
		for i := range results {
			results[i] = quietNaN
		}
		return
	}
	places := make([]int, 0, 2*len(qs))
	for _, q := range qs {
		lo, hi, _ := neighbours(q, count)
		places = append(places, lo, hi)
	}
	slices.Sort(places)
	places = slices.Compact(places)
	values := sel.valuesAt(places)
	valueAt := func(place int) float64 {
		i, _ := slices.BinarySearch(places, place)
		return values[i]
	}
	for i, q := range qs {
		lo, hi, t := neighbours(q, count)
		results[i] = interpolate(valueAt(lo), valueAt(hi), t)
	}
}

// neighbours returns the places of the values between which a quantile lies, and how far it is from the first.
func neighbours(q float64, count int) (lo, hi int, t float64) {
	h := float64(q * float64(count-1)) // here and below, converting a product forbids fusing it
	return int(h), int(math.Ceil(h)), h - math.Floor(h)
}

func interpolate(lo, hi, t float64) float64 {
	switch {
	case lo == hi:
		return lo
	case isFinite(hi - lo):
		return lo + float64((hi-lo)*t)
	}
	return canonical(float64(lo*(1-t)) + float64(hi*t))
}
