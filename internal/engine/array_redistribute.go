package engine

import (
	"github.com/rankfold/rankfold/internal/device"
	"github.com/rankfold/rankfold/internal/lane"
	"github.com/rankfold/rankfold/internal/memory/layout"
	"github.com/rankfold/rankfold/internal/tuning"
)

// maxPipelined is the largest element or partial that is sure to fit a frame.
const maxPipelined = lane.MinFrame

// A redistribution lets each rank see one long run of an array, its region, whatever the
// layout. The region passes through a window in host memory, a step at a time: every rank
// sends its share of the window, one frame at most, and results go back the same way.
// So each element moves once in each direction, and scratch is a frame for each rank.
type redistribution struct {
	*call
	*windowSpace
	dev    device.Device
	guide  layout.Layout // whose rows the regions follow
	unit   int           // bytes that the indices count in
	scale  int           // units in an element
	owners int           // ranks that have a region
	step   int
	chunks int
}

// A windowSpace is the scratch of redistributions.
type windowSpace struct {
	windows [2]device.Scratch
	staged  device.Scratch
	shares  [][]byte // by rank
}

// redistribute plans for two arrays of one length, which may be the same. The indices count
// units of whole elements, or for a mere copy of huge ones, bytes.
func (c *call) redistribute(dev device.Device, guide, other *Array, unit int) redistribution {
	g := redistribution{call: c, windowSpace: workspaceOf[windowSpace](c), dev: dev, unit: unit, scale: guide.ElemSize / unit}
	g.guide = g.layoutOf(guide)
	g.owners = min(max(g.guide.Len()*unit/tuning.LeastRegion, 1), c.size)
	otherLayout := g.layoutOf(other)
	g.step = min(g.stepFor(&g.guide), g.stepFor(&otherLayout))
	for rank := range c.size {
		g.chunks = max(g.chunks, chunksIn(g.region(rank).size, g.step))
	}
	return g
}

func (g *redistribution) layoutOf(a *Array) layout.Layout {
	if g.scale == 1 {
		return a.layout
	}
	return a.layout.Scaled(g.scale)
}

// stepFor returns the longest window of which no rank holds more than a frame.
func (g *redistribution) stepFor(l *layout.Layout) int {
	fits := g.peers.Frame / g.unit
	if block := l.Block(); 0 < block && block <= fits {
		return fits / block * block * g.size
	}
	return fits
}

// region is made of whole rows, so the first and last may reach beyond a view.
func (g *redistribution) region(rank int) extent {
	if g.guide.Block() == 0 {
		lo, hi := g.guide.Run(rank, 0)
		return extent{lo, hi - lo}
	}
	start := func(rank int) int {
		return g.guide.RowStart(layout.EvenStart(g.guide.Rows(), g.owners, min(rank, g.owners)))
	}
	return extent{start(rank), start(rank+1) - start(rank)}
}

func (g *redistribution) window(rank, chunk int) extent {
	w, n := g.region(rank).chunk(chunk, g.step), g.guide.Len()
	lo, hi := min(max(w.at, 0), n), min(max(w.end(), 0), n)
	return extent{lo, hi - lo}
}

// A side is an array as a redistribution counts it.
type side struct {
	layout layout.Layout
	span   device.Span
}

func (g *redistribution) held(s *side, w extent) device.Span {
	return s.span.Slice(s.layout.Stored(g.rank, w.at)*g.unit, s.layout.Stored(g.rank, w.end())*g.unit)
}

// stream calls work with each window of this rank's region of one or two sources. With
// one source, dst may be given, and gets the window as work has left it.
func (g *redistribution) stream(sources []*Array, dst *Array, work func(x, y device.Span) error) error {
	defer func() { clear(g.shares) }() // they would keep a wrapped slice alive
	var from [2]side
	for i, a := range sources {
		from[i] = side{g.layoutOf(a), a.Span}
	}
	var to side
	if dst != nil {
		to = side{g.layoutOf(dst), dst.Span}
	}
	return g.peers.Pipeline(g.dev, g.chunks, func(chunk int) error {
		return g.peers.Each(func(peer int) (err error) {
			for i := 0; err == nil && i < len(sources); i++ {
				err = g.peers.Send(g.dev, peer, g.held(&from[i], g.window(peer, chunk)))
			}
			return err
		})
	}, func(chunk int) error {
		w := g.window(g.rank, chunk)
		if w.size == 0 {
			return nil
		}
		var windows [2]device.Span
		for i := range sources {
			windows[i] = device.HostSpan(g.windows[i].Sized(w.size * g.unit))
			if err := g.assemble(&from[i], w, windows[i].Bytes()); err != nil {
				return err
			}
		}
		if err := work(windows[0], windows[len(sources)-1]); err != nil || dst == nil {
			return err
		}
		return g.distribute(&to, w, windows[0].Bytes())
	}, func(chunk int) error {
		if dst == nil {
			return nil
		}
		return g.peers.Each(func(peer int) error { return g.peers.Receive(g.dev, peer, g.held(&to, g.window(peer, chunk))) })
	})
}

func (g *redistribution) assemble(from *side, w extent, window []byte) (err error) {
	g.shares = g.shares[:0]
	for rank := range g.size {
		var share []byte
		if rank == g.rank {
			share, err = g.staged.Read(g.dev, g.held(from, w))
		} else if size := from.layout.Count(rank, w.at, w.end()) * g.unit; size > 0 {
			share, err = g.peers.Expect(rank, size)
		}
		if err != nil {
			return err
		}
		g.shares = append(g.shares, share)
	}
	if from.layout.WholeRows(w.at, w.end()) {
		g.devices.host.(device.Interleaver).Interleave(window, g.shares, from.layout.Block()*g.unit)
	} else {
		for rank, share := range g.shares {
			from.layout.Share(rank, w.at, w.end(), g.unit).Spread(window, share)
		}
	}
	for rank, share := range g.shares {
		if rank != g.rank && len(share) > 0 {
			g.peers.Release(rank)
		}
	}
	return nil
}

func (g *redistribution) distribute(to *side, w extent, window []byte) (err error) {
	g.shares = g.shares[:0]
	for rank := range g.size {
		var share []byte
		if size := to.layout.Count(rank, w.at, w.end()) * g.unit; rank != g.rank && size > 0 {
			if share, err = g.peers.Reserve(rank, size); err != nil {
				return err
			}
		}
		g.shares = append(g.shares, share)
	}
	err = g.staged.Write(g.dev, g.held(to, w), func(own []byte) {
		g.shares[g.rank] = own
		if to.layout.WholeRows(w.at, w.end()) {
			g.devices.host.(device.Interleaver).Deinterleave(g.shares, window, to.layout.Block()*g.unit)
			return
		}
		for rank, share := range g.shares {
			to.layout.Share(rank, w.at, w.end(), g.unit).Collect(share, window)
		}
	})
	for rank, share := range g.shares {
		if err == nil && rank != g.rank && len(share) > 0 {
			g.peers.Commit(rank)
		}
	}
	return err
}
