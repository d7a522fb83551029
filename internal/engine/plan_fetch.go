package engine

import (
	"context"

	"github.com/rankfold/rankfold/internal/device"
	"github.com/rankfold/rankfold/internal/engine/exchange"
	"github.com/rankfold/rankfold/internal/engine/signature"
	"github.com/rankfold/rankfold/internal/engine/trace"
	"github.com/rankfold/rankfold/internal/fault"
)

// Fetch fills dst with the plan's items of a. The owners pack what is asked of them and send it, and the
// askers unpack it. Where a side of the plan is in runs, there is nothing to pack or unpack.
func (p *Plan) Fetch(ctx context.Context, dst *Buffer, a *Array, options signature.Options) error {
	switch {
	case p == nil && a == nil:
		return errNoPlan
	case p == nil:
		return a.team.run(ctx, &signature.Signature{Kind: signature.Fetch}, errNoPlan, nil)
	case a == nil:
		return p.team.run(ctx, &signature.Signature{Kind: signature.Fetch}, errNoArray, nil)
	}
	sig := signature.Of(signature.Fetch, a.elem, a.Len())
	sig.Src, sig.Dst.Array, sig.Options = a.view(), p.id, options.Sent()
	if sig.Options.Has(signature.InMySync) && sig.Options.Has(signature.OutMySync) {
		sig.Kind = signature.RelaxedFetch
	}
	return p.team.run(ctx, sig, p.checkFetch(dst, a, options), func(c *call) error {
		if err := p.fetch(c, dst, a); err != nil {
			return err
		}
		return c.closingBarrier()
	})
}

func (p *Plan) checkFetch(dst *Buffer, a *Array, options signature.Options) error {
	switch {
	case p.freed:
		return errPlanFreed
	case a.team != p.team:
		return fault.Invalid("the plan and the array belong to different teams")
	case a.Len() != p.layout.Len():
		return fault.Invalid("the array has %d elements, and the plan is for one of %d", a.Len(), p.layout.Len())
	case !a.layout.Matches(&p.layout):
		return fault.Invalid("the array is not laid out as the one that the plan was made for")
	}
	return firstError(a.checkLive(), dst.Err, signature.Fetch.Check(options), checkLen("dst", dst, p.items*p.itemBytes, a.ElemSize))
}

func (p *Plan) fetch(c *call, dst *Buffer, a *Array) error {
	if c.recorder != nil {
		if err := c.traceFetch(dst, a); err != nil {
			return err
		}
	}
	part := Buffer{Span: a.held(0, a.Len()), GPU: a.GPU}
	shared, err := c.openFetch(dst, &part)
	if err != nil {
		return err
	}
	// dst may lie in the array, as ghost cells do. It must not be written while it is still to be read.
	isRead := p.sends.packed == 0 && dst.Overlaps(part.Span) && p.sends.touches(part.Span, dst.Span)
	if p.sends.packed == 0 && p.receives.packed == 0 && !isRead && !shared {
		return p.swap(c, dst, &part, a)
	}
	return p.fetchInSteps(c, dst, &part, a, isRead, shared)
}

func (c *call) traceFetch(dst *Buffer, a *Array) error {
	dev, err := c.devices.on(dst.GPU, a.GPU)
	c.recorder.InputArray(a.tracedBy(dev))
	c.recorder.Result(trace.Operand{Device: dev, Span: dst.Span, ElemSize: a.ElemSize, Scope: trace.PerRank})
	return err
}

// openFetch has the call's opening exchange, unless that is waived. It reports whether all ranks would
// have their GPUs copy for each other.
func (c *call) openFetch(dst, part *Buffer) (shared bool, err error) {
	if c.sig.Kind == signature.RelaxedFetch {
		c.traced = c.recorder != nil // the digests need no barrier, as only the owners' stores count
		if c.traced {
			c.recorder.DigestArrays()
		}
		return false, nil
	}
	f, err := c.exchange(offer(true, c.gpuToShare(dst, part) != nil), nil)
	return !f.Has(exchange.OnHost), err
}

// fetchInSteps is for a fetch that needs scratch, or the help of the ranks on its GPU.
func (p *Plan) fetchInSteps(c *call, dst, part *Buffer, a *Array, isRead, shared bool) error {
	return c.atSite(a.GPU, func(owner site) {
		asker, in, out := owner.on(dst.GPU), *dst, *part
		if p.sends.packed > 0 {
			out.Span = owner.take(p.sends.packed)
			picks := p.sends.picks.at(owner, p)
			owner.do(func() error { return owner.dev.Gather(out.Span, part.Span, picks, 0, p.itemBytes) })
		}
		if p.receives.packed > 0 {
			in.Span = asker.take(p.receives.packed)
		} else if isRead {
			in.Span = asker.take(dst.Size())
		}

		if shared {
			owner.moveExtents(&in, &out, p.receives.extentOf, p.sends.extentOf, 1)
		} else {
			owner.do(func() error { return p.swap(c, &in, &out, a) })
		}

		if p.receives.packed > 0 {
			picks := p.receives.picks.at(asker, p)
			asker.do(func() error { return asker.dev.Gather(dst.Span, in.Span, picks, 0, p.itemBytes) })
		} else if isRead {
			asker.copy(dst, &in)
		}
	})
}

func (s *planSide) extentOf(rank int) extent { return s.extents[rank] }

// touches reports whether any of the side's extents in memory overlaps other.
func (s *planSide) touches(memory, other device.Span) bool {
	for _, e := range s.extents {
		if e.of(memory, 1).Overlaps(other) {
			return true
		}
	}
	return false
}

// swap moves the extents between this rank and those that it has to do with.
func (p *Plan) swap(c *call, in, out *Buffer, a *Array) error {
	dev, err := c.devices.on(in.GPU, out.GPU)
	if err != nil {
		return err
	}
	hosts := c.team.topology.hosts
	for i := range p.transfers {
		t := &p.transfers[i]
		t.In, t.Out = p.receives.extents[t.Peer].of(in.Span, 1), p.sends.extents[t.Peer].of(out.Span, 1)
		t.Offset = exchange.Unmapped
		if a.Mapped && p.sends.packed == 0 && hosts.Of[t.Peer] == hosts.Of[c.rank] {
			t.Offset = int(t.Out.Addr() - a.Span.Addr())
		}
	}
	c.peers.Lend(out.Span)
	err = c.peers.Pairwise(dev, c.digest, p.transfers, a.Array)
	c.peers.Reclaim()
	if kept := p.receives.extents[c.rank]; kept.size > 0 && err == nil {
		err = dev.Copy(kept.of(in.Span, 1), p.sends.extents[c.rank].of(out.Span, 1))
	}
	if err != nil {
		return err
	}
	return dev.Wait()
}
