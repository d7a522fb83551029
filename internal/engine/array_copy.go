package engine

import (
	"context"

	"github.com/rankfold/rankfold/internal/device"
	"github.com/rankfold/rankfold/internal/engine/signature"
)

// Copy copies src to dst, whatever their layouts.
func Copy(ctx context.Context, dst, src *Array, options signature.Options) error {
	a := either(src, dst)
	if a == nil {
		return errNoArray
	}
	sig, invalid := a.signature(signature.Copy, dst), checkWritable(dst, src)
	sig.Options = options.Sent()
	return a.team.run(ctx, &sig, firstError(sig.Kind.Check(options), invalid), func(c *call) error {
		dev, err := c.devices.on(dst.GPU, src.GPU)
		if err != nil {
			return err
		}
		if c.recorder != nil {
			c.traceArrays(dev, dst, src, src)
		}
		if err := c.copyArray(dev, dst, src); err != nil {
			return err
		}
		return c.closingBarrier()
	})
}

// copyArray returns once this rank's part of dst is written.
func (c *call) copyArray(dev device.Device, dst, src *Array) error {
	if err := c.open(); err != nil {
		return err
	}
	switch {
	case dst.layout.Matches(&src.layout):
		return device.CopyNow(dev, dst.held(0, dst.Len()), src.held(0, src.Len()))
	case dst.layout.Rows() == 1 && src.layout.Rows() == 1:
		return c.copyRuns(dev, dst, src)
	}
	if dst.onOneGPU && src.onOneGPU && src.ElemSize <= maxPipelined {
		if shared, err := c.copyShared(dev, dst, src); shared || err != nil {
			return err
		}
	}
	unit := src.ElemSize
	if unit > maxPipelined {
		unit = 1
	}
	g := c.redistribute(dev, dst, src, unit)
	return g.stream([]*Array{src}, dst, func(_, _ device.Span) error { return nil })
}

// copyRuns is a move, since each rank holds one run of either array.
func (c *call) copyRuns(dev device.Device, dst, src *Array) error {
	var m move
	m.prepare(c)
	m.dev, m.dst, m.src = dev, dst.held(0, dst.Len()), src.held(0, src.Len())
	for peer := range c.size {
		m.sends[peer], m.receives[peer] = src.heldWithin(dst, peer), dst.heldWithin(src, peer)
	}
	f := offer(false, dst.onOneGPU && src.onOneGPU) // the same on all ranks, so it needs no exchange
	return m.proceed(f, dst.GPU)
}

// heldWithin returns the bytes of this rank's part of a whose indices peer holds of other.
// Both have one row.
func (a *Array) heldWithin(other *Array, peer int) extent {
	lo, hi := other.layout.Run(peer, 0)
	return extent{a.layout.Count(a.team.rank, 0, lo) * a.ElemSize, a.layout.Count(a.team.rank, lo, hi) * a.ElemSize}
}
