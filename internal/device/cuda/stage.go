package cuda

import (
	"cmp"

	"github.com/rankfold/rankfold/internal/device"
	"github.com/rankfold/rankfold/internal/device/cuda/driver"
	"github.com/rankfold/rankfold/internal/memory/view"
)

// stageSize is the size of each of the two pinned buffers, unless one element of each
// span needs more.
const stageSize = workSize

// The stage is where the host and the GPU hand each other chunks. Its buffers take
// turns, so that the GPU works on one while the host works on the other.
type stage struct {
	buffers [2]stageBuffer
	turn    int
}

type stageBuffer struct {
	memory []byte
	done   driver.Event // follows the stream's last use of memory
	busy   bool         // done may not have passed
}

func (b *stageBuffer) addr(offset int) uint64 { return uint64(view.Address(b.memory)) + uint64(offset) }

// lend notes that the work queued so far uses b.
func (b *stageBuffer) lend() error {
	b.busy = true
	return b.done.Record()
}

// reclaim waits until the host may touch b.
func (b *stageBuffer) reclaim() error {
	if !b.busy {
		return nil
	}
	b.busy = false
	return b.done.Wait()
}

func (s *stage) idle() { s.buffers[0].busy, s.buffers[1].busy = false, false }

func (s *stage) close(d *driver.Device) (err error) {
	for _, b := range s.buffers {
		err = cmp.Or(err, d.FreePinned(b.memory), b.done.Close())
	}
	return err
}

// nextBuffer returns the buffer whose turn it is, with at least size bytes.
func (q *queue) nextBuffer(size int) (b *stageBuffer, err error) {
	q.stage.turn ^= 1
	b = &q.stage.buffers[q.stage.turn]
	if b.done == (driver.Event{}) {
		if b.done, err = q.stream.NewEvent(false); err != nil {
			return nil, err
		}
	}
	if len(b.memory) < size {
		if err := b.reclaim(); err != nil {
			return nil, err
		}
		if err := q.gpu.driver.FreePinned(b.memory); err != nil {
			return nil, err
		}
		b.memory, err = q.gpu.driver.AllocPinned(max(size, stageSize))
	}
	return b, err
}

// fetch downloads scratch, and returns it until the stage is next used.
func (q *queue) fetch(addr uint64, size int) ([]byte, error) {
	b, err := q.nextBuffer(size)
	if err != nil {
		return nil, err
	}
	if err := cmp.Or(q.copy(b.addr(0), addr, size), q.stream.Wait()); err != nil {
		return nil, err
	}
	q.idle()
	return b.memory[:size], nil
}

// pipeline takes each chunk through two steps on a buffer of size bytes. begin queues
// work. end, if there is one, runs once that work is done and the next chunk's is queued.
func (q *queue) pipeline(chunks, size int, begin, end func(chunk int, b *stageBuffer) error) error {
	if err := q.host.Wait(); err != nil {
		return err
	}
	var current, previous *stageBuffer
	for i := 0; i <= chunks; i, previous = i+1, current {
		if i < chunks {
			var err error
			if current, err = q.nextBuffer(size); err != nil {
				return err
			}
			if err := cmp.Or(begin(i, current), current.lend()); err != nil {
				return err
			}
		}
		if i == 0 || end == nil {
			continue
		}
		if err := previous.reclaim(); err != nil {
			return err
		}
		if i == chunks && !q.stage.buffers[0].busy && !q.stage.buffers[1].busy {
			q.idle()
		}
		if err := end(i-1, previous); err != nil {
			return err
		}
	}
	return nil
}

// A chunking cuts spans of one size into chunks, and gives a region of a stage buffer to
// each span that the side which does the work cannot reach.
type chunking struct {
	dsts, srcs []device.Span
	forHost    bool // the host does the work, so GPU spans need regions
	size, step int  // the bytes in each span, and in one chunk of it
	regionSize int
	dstRegions int
	regions    int
}

func (q *queue) chunking(elemSize int, dsts, srcs []device.Span, forHost bool) chunking {
	c := chunking{dsts: dsts, srcs: srcs, forHost: forHost, size: srcs[0].Size()}
	c.dstRegions = c.countRegions(dsts)
	c.regions = c.dstRegions + c.countRegions(srcs)
	const alignment = 256
	fits := min(stageSize/max(c.regions, 1), q.shapes.chunk) &^ (alignment - 1)
	c.step = min(max(fits/elemSize, 1)*elemSize, c.size)
	c.regionSize = ceilDiv(c.step, alignment) * alignment
	return c
}

func (c *chunking) needsRegion(s device.Span) bool { return s.OnHost() != c.forHost }

func (c *chunking) countRegions(spans []device.Span) (regions int) {
	for _, s := range spans {
		if c.needsRegion(s) {
			regions++
		}
	}
	return regions
}

// each calls f with chunk i of each destination, or each source, and with its region in
// b, or nil if it needs none.
func (c *chunking) each(i int, b *stageBuffer, destinations bool, f func(chunk device.Span, region []byte)) {
	spans, regions := c.srcs, b.memory[c.dstRegions*c.regionSize:]
	if destinations {
		spans, regions = c.dsts, b.memory
	}
	for _, s := range spans {
		chunk := s.Slice(i*c.step, min((i+1)*c.step, c.size))
		if !c.needsRegion(s) {
			f(chunk, nil)
			continue
		}
		f(chunk, regions[:chunk.Size()])
		regions = regions[c.regionSize:]
	}
}

// reachable returns chunk i of the destinations or the sources, as the worker sees them.
func (c *chunking) reachable(spans []device.Span, i int, b *stageBuffer, destinations bool) []device.Span {
	spans = spans[:0]
	c.each(i, b, destinations, func(chunk device.Span, region []byte) {
		if region != nil {
			chunk = device.HostSpan(region)
		}
		spans = append(spans, chunk)
	})
	return spans
}

// throughGPU has work queued on chunks in which pinned memory stands in for host spans.
// Kernels read and write it in place.
func (q *queue) throughGPU(elemSize int, dsts, srcs []device.Span, work func(dsts, srcs []device.Span) error) error {
	c := q.chunking(elemSize, dsts, srcs, false)
	if c.regions == 0 {
		q.outs, q.ins = append(q.outs[:0], dsts...), append(q.ins[:0], srcs...) // so that callers' lists stay on the stack
		return work(q.outs, q.ins)
	}
	begin := func(i int, b *stageBuffer) error {
		if err := b.reclaim(); err != nil {
			return err
		}
		c.each(i, b, false, func(chunk device.Span, region []byte) { copy(region, chunk.Bytes()) })
		q.outs, q.ins = c.reachable(q.outs, i, b, true), c.reachable(q.ins, i, b, false)
		return work(q.outs, q.ins)
	}
	end := func(i int, b *stageBuffer) error {
		c.each(i, b, true, func(chunk device.Span, region []byte) { copy(chunk.Bytes(), region) })
		return nil
	}
	if c.dstRegions == 0 {
		end = nil
	}
	return q.pipeline(ceilDiv(c.size, c.step), c.regions*c.regionSize, begin, end)
}

// throughHost has the host work on chunks in which pinned memory stands in for GPU spans.
func (q *queue) throughHost(elemSize int, dsts, srcs []device.Span, work func(dsts, srcs []device.Span) error) error {
	c := q.chunking(elemSize, dsts, srcs, true)
	download := func(i int, b *stageBuffer) (err error) {
		c.each(i, b, false, func(chunk device.Span, region []byte) {
			if region != nil && err == nil {
				err = q.copy(uint64(view.Address(region)), chunk.Addr(), len(region))
			}
		})
		return err
	}
	return q.pipeline(ceilDiv(c.size, c.step), c.regions*c.regionSize, download, func(i int, b *stageBuffer) error {
		q.outs, q.ins = c.reachable(q.outs, i, b, true), c.reachable(q.ins, i, b, false)
		err := cmp.Or(work(q.outs, q.ins), q.host.Wait())
		if c.dstRegions == 0 {
			return err
		}
		c.each(i, b, true, func(chunk device.Span, region []byte) {
			if region != nil && err == nil {
				err = q.copy(chunk.Addr(), uint64(view.Address(region)), len(region))
			}
		})
		return cmp.Or(err, b.lend())
	})
}
