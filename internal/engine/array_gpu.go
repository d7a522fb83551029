package engine

import (
	"github.com/rankfold/rankfold/internal/device"
	"github.com/rankfold/rankfold/internal/engine/exchange"
	"github.com/rankfold/rankfold/internal/memory/layout"
)

// When all parts of an array lie on one GPU, rank 0 works on all of them. Contiguous parts it
// takes as they are. Other layouts it passes through a window in the GPU's own memory, so that
// only totals ever reach the host.

// A mappedArray is an array as the leader sees it.
type mappedArray struct {
	*layout.Layout
	parts []device.Span
}

// A mappedPair is the two arrays of a call.
type mappedPair struct {
	first, second mappedArray
	stage         device.Span
	elemSize      int
	direct        bool // both are contiguous, and alike
}

// shareArrays has the leader call work, and reports whether the ranks could share.
func (c *call) shareArrays(first, second *Array, work func(*mappedPair) error) (bool, error) {
	n := first.Len()
	g, err := c.sharer.Share(first.GPU, first.held(0, n), second.held(0, n), 0, nil)
	if g == nil || !g.Leads() {
		return g != nil, err
	}
	pair := workspaceOf[mappedPair](c)
	*pair = mappedPair{
		first: mappedArray{&first.layout, g.Firsts}, second: mappedArray{&second.layout, g.Seconds}, elemSize: first.ElemSize,
		direct: first.layout.Rows() == 1 && first.layout.Matches(&second.layout),
	}
	for rank := range c.size {
		if g.Firsts[rank].Size() != pair.first.Count(rank, 0, n)*pair.elemSize || g.Seconds[rank].Size() != pair.second.Count(rank, 0, n)*pair.elemSize {
			return true, exchange.ErrProtocol
		}
	}
	if !pair.direct {
		if pair.stage, err = c.sharer.Stage(first.GPU); err != nil {
			return true, err
		}
	}
	return true, work(pair)
}

// eachWindow calls f with consecutive ranges of the elements, and two buffers of their size.
func (p *mappedPair) eachWindow(f func(w extent, a, b device.Span) error) error {
	whole, half := extent{0, p.first.Len()}, p.stage.Size()/2
	for k := range chunksIn(whole.size, half/p.elemSize) {
		w := whole.chunk(k, half/p.elemSize)
		size := w.size * p.elemSize
		if err := f(w, p.stage.Slice(0, size), p.stage.Slice(half, half+size)); err != nil {
			return err
		}
	}
	return nil
}

func (a mappedArray) read(dev device.Device, w extent, window device.Span) error {
	return a.eachBlocks(w, window, func(spread, packed device.Span, b layout.Blocks) error {
		return dev.CopyBlocks(spread, b.Stride, packed, b.Size, b.Size, b.Count)
	})
}

func (a mappedArray) write(dev device.Device, w extent, window device.Span) error {
	return a.eachBlocks(w, window, func(spread, packed device.Span, b layout.Blocks) error {
		return dev.CopyBlocks(packed, b.Size, spread, b.Stride, b.Size, b.Count)
	})
}

func (a mappedArray) eachBlocks(w extent, window device.Span, f func(spread, packed device.Span, b layout.Blocks) error) error {
	elemSize := window.Size() / w.size
	for rank, part := range a.parts {
		at := a.Count(rank, 0, w.at) * elemSize
		for _, b := range a.Share(rank, w.at, w.end(), elemSize).Blocks() {
			if b.Count == 0 {
				continue
			}
			packed := part.Slice(at, at+b.Count*b.Size)
			if err := f(window.Slice(b.Start, b.Start+(b.Count-1)*b.Stride+b.Size), packed, b); err != nil {
				return err
			}
			at += packed.Size()
		}
	}
	return nil
}

func (f *fold) gpuShared(byTotals bool) (bool, error) {
	f.covers.Reset(f.op, 1, 0, false)
	all := &f.covers.All
	shared, err := f.shareArrays(f.x, f.y, func(p *mappedPair) (err error) {
		if p.direct || byTotals {
			for rank := 0; err == nil && rank < f.size; rank++ {
				if x, y := p.first.parts[rank], p.second.parts[rank]; byTotals {
					err = f.pushTotal(rank, x, y)
				} else {
					err = f.dev.Fold(f.op, all, x, y)
				}
			}
			return err
		}
		return p.eachWindow(func(w extent, x, y device.Span) error {
			if f.x.isSame(f.y) {
				y = x
			} else if err := p.second.read(f.dev, w, y); err != nil {
				return err
			}
			if err := p.first.read(f.dev, w, x); err != nil {
				return err
			}
			return f.dev.Fold(f.op, all, x, y)
		})
	})
	if !shared || err != nil {
		return shared, err
	}
	if err := f.merge(&f.covers); err != nil {
		return true, err
	}
	return true, f.sharer.Confirm()
}

func (s *scan) gpuShared() (bool, error) {
	s.carry.Reset(s.op.Rule(1), 0)
	shared, err := s.shareArrays(s.dst, s.x, func(p *mappedPair) (err error) {
		if !p.direct {
			return p.rewrite(s.dev, func(window device.Span) error { return s.scanOn(s.dev, window, window, true) })
		}
		for rank := 0; err == nil && rank < s.size; rank++ {
			err = s.scanOn(s.dev, p.first.parts[rank], p.second.parts[rank], rank < s.size-1)
		}
		return err
	})
	if shared && err == nil {
		err = s.sharer.Finish(s.dev)
	}
	return shared, err
}

func (c *call) copyShared(dev device.Device, dst, src *Array) (bool, error) {
	shared, err := c.shareArrays(dst, src, func(p *mappedPair) error {
		return p.rewrite(dev, func(device.Span) error { return nil })
	})
	if shared && err == nil {
		err = c.sharer.Finish(dev)
	}
	return shared, err
}

// rewrite copies the second array to the first, and lets change alter each window on its way.
func (p *mappedPair) rewrite(dev device.Device, change func(window device.Span) error) error {
	return p.eachWindow(func(w extent, window, _ device.Span) error {
		if err := p.second.read(dev, w, window); err != nil {
			return err
		}
		if err := change(window); err != nil {
			return err
		}
		return p.first.write(dev, w, window)
	})
}
