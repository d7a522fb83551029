package engine

import (
	"github.com/rankfold/rankfold/internal/device"
	"github.com/rankfold/rankfold/internal/engine/exchange"
)

// A mirror lets a pipeline work on host memory where its operands are on a GPU. It downloads each
// chunk while the one before is being sent, and uploads the results while the next are, so the
// copies cost no time of their own. And it launches no kernel, for which processes that share a
// GPU would have to take turns. Operands on the host pass through it as they are.
type mirror struct {
	streamer device.Streamer
	pinned   device.Span
	frame    int
	slots    [mirrorSlots][]mirrored
}

// mirrorSlots is how many chunks are under way: one is downloaded, and one is in each stage of the pipeline.
const mirrorSlots = device.StreamerMarks

// A piece is what a chunk reads for one peer and writes for it. Each is a frame at most, and may be empty.
type piece struct{ dst, src device.Span }

type mirrored struct {
	piece             // as the pipeline sees it
	home  device.Span // where dst belongs, if that is on the GPU
}

// A pipeline is the work of a large call; see exchange.Peers.Pipeline.
type pipeline struct {
	chunks, pieces     int // the latter in each chunk
	pieceOf            func(i, chunk int) piece
	post, work, accept func(chunk int) error
}

// steadyOf returns src, unless a call that writes dst may change it.
func steadyOf(dst, src device.Span) device.Span {
	if dst.Overlaps(src) {
		return device.Span{}
	}
	return src
}

// mirrorFor returns the team's mirror for operands of dev, or nil if they need none, and the device that then does the work.
func (c *call) mirrorFor(dev device.Device) (*mirror, device.Device) {
	streamer, isGPU := dev.(device.Streamer)
	if !isGPU {
		return nil, dev
	}
	m := workspaceOf[mirror](c)
	m.streamer = streamer
	return m, c.devices.host
}

// run runs a pipeline on worker. If m is not nil, the stages must take their operands from at.
// Nothing writes steady meanwhile. It is no field of p, whose closures would then escape with it.
func (m *mirror) run(peers *exchange.Peers, worker device.Device, p *pipeline, steady device.Span) error {
	if m == nil {
		peers.Lend(steady)
		defer peers.Reclaim()
		return peers.Pipeline(worker, p.chunks, p.post, p.work, p.accept)
	}
	pinned, err := m.streamer.Pinned(mirrorSlots * 2 * p.pieces * peers.Frame)
	if err != nil {
		return err
	}
	m.pinned, m.frame = device.HostSpan(pinned), peers.Frame
	defer func() {
		for _, slot := range m.slots {
			clear(slot) // it would keep the caller's slices alive
		}
	}()
	if err := m.download(p, 0); err != nil {
		return err
	}
	err = peers.Pipeline(worker, p.chunks, func(chunk int) error {
		if err := m.download(p, chunk+1); err != nil {
			return err
		}
		if err := m.streamer.Await(chunk % mirrorSlots); err != nil {
			return err
		}
		return p.post(chunk)
	}, p.work, func(chunk int) error {
		if err := p.accept(chunk); err != nil {
			return err
		}
		if err := worker.Wait(); err != nil {
			return err
		}
		return m.upload(chunk)
	})
	if err != nil {
		return err
	}
	return m.streamer.Wait()
}

// at returns a piece of a chunk that is in the pipeline.
func (m *mirror) at(i, chunk int) piece { return m.slots[chunk%mirrorSlots][i].piece }

// download gives a chunk a slot. The uploads of the slot's last chunk are ahead of it in the queue.
func (m *mirror) download(p *pipeline, chunk int) error {
	if chunk >= p.chunks {
		return nil
	}
	slot := chunk % mirrorSlots
	room := extent{slot * 2 * p.pieces, 2 * p.pieces}.of(m.pinned, m.frame)
	m.slots[slot] = m.slots[slot][:0]
	var lastSrc device.Span
	for i := range p.pieces {
		actual := p.pieceOf(i, chunk)
		next := mirrored{piece: actual}
		if !actual.dst.OnHost() {
			next.dst, next.home = extent{2 * i * m.frame, actual.dst.Size()}.of(room, 1), actual.dst
		}
		switch {
		case i > 0 && actual.src.Same(lastSrc): // several peers get it
			next.src = m.slots[slot][i-1].src
		case !actual.src.OnHost():
			next.src = extent{(2*i + 1) * m.frame, actual.src.Size()}.of(room, 1)
			if err := m.streamer.Queue(next.src, actual.src); err != nil {
				return err
			}
		}
		m.slots[slot] = append(m.slots[slot], next)
		lastSrc = actual.src
	}
	return m.streamer.Mark(slot)
}

func (m *mirror) upload(chunk int) error {
	for _, piece := range m.slots[chunk%mirrorSlots] {
		if piece.home.Size() == 0 {
			continue
		}
		if err := m.streamer.Queue(piece.home, piece.dst); err != nil {
			return err
		}
	}
	return nil
}
