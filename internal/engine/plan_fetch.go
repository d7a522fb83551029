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
	sig := a.signature(signature.Fetch, nil)
	sig.Dst.Array, sig.Options = p.id, options
	return p.team.run(ctx, &sig, p.checkFetch(dst, a, options), func(c *call) (err error) {
		s := site{call: c, err: &err}
		owner, asker := s.on(a.GPU), s.on(dst.GPU)
		if c.recorder != nil && s.ok() {
			c.recorder.InputArray(a.tracedBy(owner.dev))
			c.recorder.Result(trace.Operand{Device: asker.dev, Span: dst.Span, ElemSize: a.ElemSize, Scope: trace.PerRank})
		}
		shared := p.open(s, c.gpuToShare(dst, &Buffer{Span: a.Span, GPU: a.GPU}) != nil)
		if s.ok() {
			p.fetch(owner, asker, dst.Span, a.held(0, a.Len()), shared)
		}
		if err := firstError(err, c.devices.giveBackScratch()); err != nil {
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
	return firstError(a.checkLive(), dst.Err, checkOptions(options, false), checkLen("dst", dst, p.items*p.itemBytes, a.ElemSize))
}

// open has the call's opening exchange, unless that is waived. It reports whether all ranks would
// have their GPUs copy for each other.
func (p *Plan) open(s site, wouldShare bool) (shared bool) {
	if options := s.sig.Options; options.Has(signature.InMySync) && options.Has(signature.OutMySync) {
		s.traced = s.recorder != nil // the digests need no barrier, as only the owners' stores count
		if s.traced {
			s.recorder.DigestArrays()
		}
		return false
	}
	s.do(func() error {
		f, err := s.exchange(offer(true, wouldShare), nil)
		shared = !f.Has(exchange.OnHost)
		return err
	})
	return shared
}

func (p *Plan) fetch(owner, asker site, dst, part device.Span, shared bool) {
	out, in := part, dst
	if p.sends.packed > 0 {
		out = owner.take(p.sends.packed)
		picks := p.sends.picks.at(owner, p)
		owner.do(func() error { return owner.dev.Gather(out, part, picks, 0, p.itemBytes) })
	}
	// dst may lie in the array, as ghost cells do. It must not be written while it is still to be read.
	isRead := p.sends.packed == 0 && dst.Overlaps(part) && p.sends.touches(part, dst)
	if p.receives.packed > 0 {
		in = asker.take(p.receives.packed)
	} else if isRead {
		in = asker.take(dst.Size())
	}

	if shared {
		recorder := owner.recorder
		owner.recorder = nil // the move leaves no trace of its own
		owner.moveExtents(asker.buffer(in), owner.buffer(out), p.receives.extentOf, p.sends.extentOf, 1)
		owner.recorder = recorder
	} else {
		owner.do(func() error { return p.swap(owner.call, asker.buffer(in), owner.buffer(out)) })
	}

	if p.receives.packed > 0 {
		picks := p.receives.picks.at(asker, p)
		asker.do(func() error { return asker.dev.Gather(dst, in, picks, 0, p.itemBytes) })
	} else if isRead {
		asker.copy(asker.buffer(dst), asker.buffer(in))
	}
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
func (p *Plan) swap(c *call, in, out *Buffer) error {
	dev, err := c.devices.on(in.GPU, out.GPU)
	if err != nil {
		return err
	}
	for i := range p.transfers {
		t := &p.transfers[i]
		t.In, t.Out = p.receives.extents[t.Peer].of(in.Span, 1), p.sends.extents[t.Peer].of(out.Span, 1)
	}
	c.peers.Lend(out.Span)
	defer c.peers.Reclaim()
	if err := c.peers.Pairwise(dev, c.digest, p.transfers); err != nil {
		return err
	}
	if kept := p.receives.extents[c.rank]; kept.size > 0 {
		if err := dev.Copy(kept.of(in.Span, 1), p.sends.extents[c.rank].of(out.Span, 1)); err != nil {
			return err
		}
	}
	return dev.Wait()
}
