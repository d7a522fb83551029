package engine

import (
	"github.com/rankfold/rankfold/internal/arith/elem"
	"github.com/rankfold/rankfold/internal/arith/op"
	"github.com/rankfold/rankfold/internal/device"
	"github.com/rankfold/rankfold/internal/engine/exchange"
	"github.com/rankfold/rankfold/internal/engine/rma"
	"github.com/rankfold/rankfold/internal/engine/trace"
	"github.com/rankfold/rankfold/internal/memory/layout"
	"github.com/rankfold/rankfold/internal/memory/view"
	"github.com/rankfold/rankfold/kernels/cpu"
)

// A site is where a rank does the work of a call that is made of several collective steps, as sorting
// is: a device, with scratch in its memory. Ranks may have different kinds.
//
// The first error sticks, and the steps after it do nothing. So an algorithm reads as its steps, and
// looks at err only before it uses what they have returned.
type site struct {
	*call
	dev   device.Device
	gpu   device.GPU // nil on the host
	arena *arena
	err   *error // shared by the sites of one call

	record *trace.Recorder // the call's, which its steps do not see
}

// inSteps opens the call, runs its steps at the site of gpu, and closes it.
func (c *call) inSteps(gpu device.GPU, steps func(site)) error {
	if err := c.open(); err != nil {
		return err
	}
	if err := c.atSite(gpu, steps); err != nil {
		return err
	}
	return c.closingBarrier()
}

// atSite runs some steps at the site of gpu. They leave no trace of their own.
func (c *call) atSite(gpu device.GPU, steps func(site)) (err error) {
	recorder := c.recorder
	c.recorder = nil
	defer func() { c.recorder = recorder }()
	if s := (site{call: c, err: &err, record: recorder}).on(gpu); err == nil {
		steps(s)
	}
	return firstError(err, c.devices.giveBackScratch())
}

// on returns the same call's site on another device.
func (s site) on(gpu device.GPU) site {
	dev, err := s.devices.on(gpu, nil)
	s.check(err)
	return site{s.call, dev, gpu, s.devices.arenaOn(gpu), s.err, s.record}
}

// ok reports whether all has gone well so far.
func (s site) ok() bool { return *s.err == nil }

// check notes err, and reports whether all has gone well so far.
func (s site) check(err error) bool {
	if *s.err == nil {
		*s.err = err
	}
	return s.ok()
}

// do takes a step, unless an earlier one has failed or the team is broken.
func (s site) do(step func() error) {
	if s.ok() && s.check(s.peers.Interrupted()) {
		s.check(step())
	}
}

// take returns scratch that lasts until the call ends, or the enclosing scoped does. It is empty after an error.
func (s site) take(size int) (scratch device.Span) {
	s.do(func() (err error) {
		scratch, err = s.arena.take(size)
		return err
	})
	return scratch
}

func (s site) takeWords(t op.Type, n int) device.Words {
	return device.Words{Type: t, Span: s.take(n * t.Size())}
}

// scoped gives back the scratch that steps take at this site.
func (s site) scoped(steps func()) {
	mark := s.arena.used
	steps()
	s.do(func() error {
		if len(s.arena.blocks) > 1 { // some may be freed
			if err := s.dev.Wait(); err != nil {
				return err
			}
		}
		return s.arena.giveBack(mark)
	})
}

func (s site) buffer(span device.Span) *Buffer { return &Buffer{Span: span, GPU: s.gpu} }

// copy copies between any two of this rank's buffers, and waits if one is not at this site.
func (s site) copy(dst, src *Buffer) {
	s.do(func() error {
		if dst.GPU == s.gpu && src.GPU == s.gpu {
			return s.dev.Copy(dst.Span, src.Span)
		}
		dev, err := s.devices.on(dst.GPU, src.GPU)
		if err != nil {
			return err
		}
		return device.CopyNow(dev, dst.Span, src.Span)
	})
}

// bring returns the bytes of b at this site: b's own if it is there, or else a copy.
func (s site) bring(b *Buffer) device.Span {
	if b.GPU == s.gpu {
		return b.Span
	}
	here := s.take(b.Size())
	s.copy(s.buffer(here), b)
	return here
}

// download copies a span of this site to host memory of its size.
func (s site) download(dst []byte, src device.Span) {
	s.do(func() error {
		if s.gpu == nil {
			copy(dst, src.Bytes())
			return nil
		}
		return device.CopyNow(s.dev, device.HostSpan(dst), src)
	})
}

// upload is the inverse of download.
func (s site) upload(dst device.Span, src []byte) {
	s.do(func() error { return s.dev.Copy(dst, device.HostSpan(src)) })
}

// reduceEach is collective, and replaces each element of b with the fold of all ranks', or for a prefix
// of those up to this rank's. The operator is exact, or the rank count would show.
func (s site) reduceEach(o *op.Op, b *Buffer, prefix bool) {
	s.do(func() error {
		r := columns{prefix: prefix}
		if err := r.prepare(s.call, o, b, b); err != nil {
			return err
		}
		r.width = b.Size() / o.ElemSize
		r.wanted.size = r.width
		return r.run()
	})
}

func bufferOf[T any](values []T) *Buffer { return &Buffer{Span: device.HostSpan(view.Bytes(values))} }

// sumsOfAll is collective, and replaces each number with the sum of all ranks'.
func (s site) sumsOfAll(values []int) {
	s.reduceEach(cpu.Builtin(op.Sum, op.Int64, op.Plain, op.Tree), bufferOf(values), false)
}

// sumsUpTo is collective, and replaces each number with the sum of this rank's and those of the lower ranks.
func (s site) sumsUpTo(values []int) {
	s.reduceEach(cpu.Builtin(op.Sum, op.Int64, op.Plain, op.Tree), bufferOf(values), true)
}

// gatherAll is collective, and returns a record of each rank's. They are zero after an error.
func gatherAll[T any](s site, mine T) []T {
	all := make([]T, s.size)
	s.do(func() error {
		gathered, _, err := s.gather(0, view.Of(&mine))
		copy(view.Bytes(all), gathered)
		return err
	})
	return all
}

// swapCounts is collective. Given how much this rank has for each, it returns how much each has for it.
func (s site) swapCounts(sends []int) (receives []int) {
	receives = make([]int, s.size)
	s.do(func() error {
		if err := s.allToAll(bufferOf(receives), bufferOf(sends)); err != nil {
			return err
		}
		_, err := asCounts(view.Bytes(receives))
		return err
	})
	return receives
}

// moveCounts is collective. It sends each rank the next so many items of src, and lays those that it
// receives end to end in dst, which is apart from src.
func (s site) moveCounts(dst, src *Buffer, receives, sends []int, itemBytes int) {
	var to, from offsets
	to.lay(sends)
	from.lay(receives)
	s.moveExtents(dst, src, from.extent, to.extent, itemBytes)
}

// moveExtents is moveCounts for any extents, in items, of dst and of src. Those of src may overlap.
func (s site) moveExtents(dst, src *Buffer, from, to func(rank int) extent, itemBytes int) {
	s.do(func() error {
		var m move
		m.prepare(s.call)
		for peer := range s.size {
			m.receives[peer], m.sends[peer] = from(peer).times(itemBytes), to(peer).times(itemBytes)
			if m.receives[peer].end() > dst.Size() || m.sends[peer].end() > src.Size() {
				return exchange.ErrProtocol
			}
		}
		if err := m.run(dst, src); err != nil {
			return err
		}
		return m.dev.Wait()
	})
}

// scratchArray returns an array in this site's scratch, which only the steps of this call know.
// onOneGPU says that all ranks' sites are on a GPU that they share.
func (s site) scratchArray(e *elem.Info, l layout.Layout, onOneGPU bool) *Array {
	part := rma.Part{ElemSize: e.Size, Span: s.take(l.Count(s.rank, 0, l.Len()) * e.Size), GPU: s.gpu}
	return &Array{&store{Array: &rma.Array{Part: part}, team: s.team, elem: e, onOneGPU: onOneGPU}, l}
}

// roomInRuns returns a if each rank holds one run of it, or else scratch for its elements in the default
// layout, where a's part is.
func (s site) roomInRuns(a *Array) *Array {
	if a.layout.Rows() == 1 {
		return a
	}
	return s.on(a.GPU).scratchArray(a.elem, layout.Even(a.Len(), s.size), a.onOneGPU)
}

// inRuns is collective, and is roomInRuns with a's elements.
func (s site) inRuns(a *Array) *Array {
	runs := s.roomInRuns(a)
	s.assign(runs, a)
	return runs
}

// assign is collective, and copies src to dst unless they are one.
func (s site) assign(dst, src *Array) {
	if dst == src {
		return
	}
	s.do(func() error {
		dev, err := s.devices.on(dst.GPU, src.GPU)
		if err != nil {
			return err
		}
		return firstError(s.copyArray(dev, dst, src), dev.Wait())
	})
}
