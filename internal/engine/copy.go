package engine

import (
	"context"

	"github.com/rankfold/rankfold/internal/device"
)

// Copy copies src to dst, whatever their layouts.
func Copy(ctx context.Context, dst, src *Array, options Options) error {
	a := either(src, dst)
	if a == nil {
		return errNoArray
	}
	sig, invalid := a.signature(callCopy, dst), checkWritable(dst, src)
	sig.options = options
	if options&Exclusive != 0 {
		invalid = errNotAPrefix
	}
	return a.team.run(ctx, &sig, invalid, func(c *call) error {
		dev, err := c.deviceFor(dst.GPU, src.GPU)
		if err != nil {
			return err
		}
		if c.tracer != nil {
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
	to, from := dst.held(0, dst.Len()), src.held(0, src.Len())
	switch {
	case dst.layout.Matches(&src.layout):
		return copyNow(dev, to, from)
	case dst.layout.Rows() == 1 && src.layout.Rows() == 1:
		p := c.newPlan()
		for peer := range c.size {
			p.sends[peer], p.receives[peer] = src.heldWithin(dst, peer), dst.heldWithin(src, peer)
		}
		if dst.pooled && src.pooled && !c.unpooled {
			if pooled, err := c.movePooled(dev, dst.GPU, to, from); err != nil || pooled {
				return err
			}
		}
		return c.moveDirect(dev, to, from)
	}
	if dst.pooled && src.pooled && src.ElemSize <= maxPipelined {
		if pooled, err := c.copyPooled(dev, dst, src); err != nil || pooled {
			return err
		}
	}
	unit := src.ElemSize
	if unit > maxPipelined {
		unit = 1
	}
	g := c.regroup(dev, dst, src, unit)
	return g.stream([]*Array{src}, dst, func(_, _ device.Span) error { return nil })
}

// heldWithin returns the bytes of this rank's part of a whose indices peer holds of other.
// Both have one row.
func (a *Array) heldWithin(other *Array, peer int) extent {
	lo, hi := other.layout.Run(peer, 0)
	return extent{a.layout.Count(a.team.rank, 0, lo) * a.ElemSize, a.layout.Count(a.team.rank, lo, hi) * a.ElemSize}
}
