package engine

import (
	"github.com/rankfold/rankfold/internal/device"
	"github.com/rankfold/rankfold/internal/memory/view"
)

// A plan says, for each peer and this rank itself, which bytes of src go there and which
// bytes of dst come from there. Every call that only moves data fills one in; see
// movements.go. It is carried out in one of three ways:
//
//	riding  small: the exchange gives every rank all that is sent, and each picks its part
//	direct  a frame to and from each peer at a time
//	pooled  GPU buffers of one host: the leaders copy between them
type plan struct {
	extents         []extent // sends, then receives
	sends, receives []extent
}

func (c *call) newPlan() *plan {
	p := &c.plan
	if p.extents == nil {
		p.extents = make([]extent, 2*c.size)
		p.sends, p.receives = p.extents[:c.size], p.extents[c.size:]
	}
	clear(p.extents)
	return p
}

// A ride says how a plan can ride on an exchange, in which each rank gives all of its
// src or nothing.
type ride struct {
	gives bool
	total int                // bytes that all ranks give
	at    func(from int) int // where in those lies what this rank gets from a peer
}

// transfer carries out the plan.
func (c *call) transfer(dst, src *Buffer, r *ride) error {
	dev, err := c.deviceFor(dst.GPU, src.GPU)
	if err != nil {
		return err
	}
	if c.tracer != nil {
		c.traceMove(dev, dst, src)
	}
	small := r != nil && r.total <= c.rideLimit
	f, rode, gpu := flagVoid, false, c.poolOn(dst, src)
	if gpu == nil {
		f |= flagHost
	}
	if small && f&flagHost != 0 {
		f, rode, err = c.ride(dev, dst, src, r)
	} else {
		f, err = c.exchange(f, nil)
	}
	if err != nil || rode {
		return err
	}
	if f&flagHost == 0 {
		if pooled, err := c.movePooled(dev, gpu, dst.Span, src.Span); err != nil || pooled {
			return err
		}
	}
	switch {
	case small:
		_, _, err = c.ride(dev, dst, src, r)
		return err
	case c.sig.kind == callBroadcast:
		return c.broadcast(dev, dst.Span, c.sig.root)
	}
	return c.moveDirect(dev, dst.Span, src.Span)
}

// ride reports false if another rank has left its part out.
func (c *call) ride(dev device.Device, dst, src *Buffer, r *ride) (f flags, rode bool, err error) {
	var mine []byte
	if r.gives {
		if mine, err = c.onHost(dev, src.Span, scratchStaged); err != nil {
			return 0, false, err
		}
	}
	all, f, err := c.join(flagHost, mine, r.total)
	if err != nil || f&flagVoid != 0 {
		return f, false, err
	}
	if c.sig.kind == callBroadcast && r.gives {
		return f, true, nil // the root's data is only read
	}
	return f, true, c.writeVia(dev, dst.Span, scratchResults, func(out []byte) {
		for from, e := range c.plan.receives {
			if e.size > 0 {
				copy(out[e.at:e.end()], all[r.at(from):])
			}
		}
	})
}

// moveDirect is safe in place, since a chunk is sent before the same chunk is received.
func (c *call) moveDirect(dev device.Device, dst, src device.Span) error {
	p, chunks := &c.plan, 0
	for _, e := range p.extents {
		chunks = max(chunks, chunksIn(e.size, c.frame))
	}
	return c.pipeline(dev, chunks, func(k int) error {
		return c.eachPeer(func(peer int) error { return c.send(dev, peer, p.sends[peer].chunk(k, c.frame).of(src, 1)) })
	}, func(k int) error {
		return dev.Copy(p.receives[c.rank].chunk(k, c.frame).of(dst, 1), p.sends[c.rank].chunk(k, c.frame).of(src, 1))
	}, func(k int) error {
		return c.eachPeer(func(peer int) error { return c.receive(dev, peer, p.receives[peer].chunk(k, c.frame).of(dst, 1)) })
	})
}

// broadcast passes frames down a binary tree, so that no rank sends more than twice the buffer.
func (c *call) broadcast(dev device.Device, buffer device.Span, root int) error {
	node := (c.rank - root + c.size) % c.size
	parent := ((node-1)/2 + root) % c.size
	for k := range chunksIn(buffer.Size(), c.frame) {
		chunk, err := extent{0, buffer.Size()}.chunk(k, c.frame).of(buffer, 1), c.interrupted()
		source := chunk
		if err == nil && node > 0 {
			var frame []byte
			frame, err = c.expect(parent, chunk.Size())
			source = device.HostSpan(frame)
		}
		for child := 2*node + 1; err == nil && child <= 2*node+2 && child < c.size; child++ {
			err = c.send(dev, (child+root)%c.size, source)
		}
		if err == nil && node > 0 {
			err = dev.Copy(chunk, source)
			c.lanes[parent].Release()
		}
		if err != nil {
			return err
		}
	}
	return dev.Wait()
}

func (c *call) movePooled(dev device.Device, gpu device.GPU, dst, src device.Span) (pooled bool, err error) {
	var f flags
	if dst.Overlaps(src) && (c.sig.kind == callPermute || c.sig.kind == callAllToAll || c.sig.kind == callAllToAllV) {
		f = flagInPlace
	}
	p, err := c.joinPool(gpu, dst, src, f, view.Bytes(c.plan.extents))
	if err != nil || p == nil {
		return false, err
	}
	switch {
	case !p.leads():
	case p.flags&flagInPlace != 0:
		err = c.swapPooled(dev, gpu, p)
	default:
		err = p.eachPiece(func(to int, dst, src device.Span) error {
			if p.leaderOf[to] != p.leader {
				return nil
			}
			return dev.Copy(dst, src)
		})
	}
	if err != nil {
		return true, err
	}
	return true, c.leavePool(dev)
}

// eachPiece calls f with all that the ranks' plans move.
func (p *pool) eachPiece(f func(to int, dst, src device.Span) error) error {
	size := len(p.extras)
	within := func(e extent, s device.Span) bool { return e.at >= 0 && e.size >= 0 && e.at <= s.Size()-e.size }
	for to := range size {
		for from := range size {
			received, sent := view.As[extent](p.extras[to])[size+from], view.As[extent](p.extras[from])[to]
			if received.size != sent.size || !within(received, p.firsts[to]) || !within(sent, p.seconds[from]) {
				return errProtocol
			}
			if sent.size > 0 {
				if err := f(to, received.of(p.firsts[to], 1), sent.of(p.seconds[from], 1)); err != nil {
					return err
				}
			}
		}
	}
	return nil
}

// swapPooled moves in place. It reads chunk k of every piece before it writes any of them.
func (c *call) swapPooled(dev device.Device, gpu device.GPU, p *pool) error {
	stage, err := c.stageOn(gpu)
	step, chunks := max(stage.Size()/(c.size*c.size)&^15, 1), 0
	if err == nil {
		err = p.eachPiece(func(_ int, dst, _ device.Span) error {
			chunks = max(chunks, chunksIn(dst.Size(), step))
			return nil
		})
	}
	for k := p.leader; k < chunks; k += p.leaders {
		for pass := 0; err == nil && pass < 2; pass++ {
			slot := 0
			err = p.eachPiece(func(_ int, dst, src device.Span) error {
				chunk := extent{0, dst.Size()}.chunk(k, step)
				staged := stage.Slice(slot*step, slot*step+chunk.size)
				slot++
				if pass == 0 {
					return dev.Copy(staged, chunk.of(src, 1))
				}
				return dev.Copy(chunk.of(dst, 1), staged)
			})
		}
	}
	return err
}
