package bench

import (
	"github.com/rankfold/rankfold/collective"
	"github.com/rankfold/rankfold/collective/ongpu"
	"github.com/rankfold/rankfold/internal/memory/view"
)

// accumulator times the Adds of all rows, and the AllReduce.
func accumulator[T collective.Real](t *trial) call {
	dst, rows := t.rowBuffers()
	if t.err != nil {
		return nil
	}
	first, all, batch := t.rank*t.Rows, t.Rows*t.count, t.Batch*t.count
	var add func(lo, hi int) error
	var finish call
	if t.device != nil {
		a, err := ongpu.NewAccumulator[T](t.team, t.device, t.count, first, t.operator, t.options...)
		t.ok(err)
		t.frees = append(t.frees, a.Free)
		add = func(lo, hi int) error { return a.Add(bufferAs[T](rows.device).Slice(lo, hi)) }
		finish = func() error { return a.AllReduce(t.ctx, bufferAs[T](dst.device)) }
	} else {
		a, err := collective.NewAccumulator[T](t.team, t.count, first, t.operator, t.options...)
		t.ok(err)
		add = func(lo, hi int) error { return a.Add(view.As[T](rows.host)[lo:hi]) }
		finish = func() error { return a.AllReduce(t.ctx, view.As[T](dst.host)) }
	}
	return func() error {
		for lo := 0; lo < all; lo += batch {
			if err := add(lo, min(lo+batch, all)); err != nil {
				return err
			}
		}
		return finish()
	}
}
