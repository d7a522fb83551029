package cpu

import (
	"fmt"

	"github.com/rankfold/rankfold/internal/arith/op"
	"github.com/rankfold/rankfold/internal/arith/tree"
	"github.com/rankfold/rankfold/internal/device"
)

// Scan works a tile at a time. A tile is a block that fits the first cache: it gets its
// own prefixes, then the totals of the cover before it, the carry, smallest first.
// Several workers first fold their shares, to learn each other's carries.
func (p *processor) Scan(o *op.Op, before *tree.Cover, dst, src device.Span, exclusive bool) error {
	k, err := plainKernelsOf(o, src, dst)
	if err != nil || src.Size() == 0 {
		return err
	}
	if !k.Kind.HasPrefix() {
		return fmt.Errorf("cpu: %v has no prefix form", k.Kind)
	}
	p.job = job{
		kernels: k, dst: dst.Bytes(), x: src.Bytes(), y: src.Bytes(),
		serial: k.Order == op.Fixed, exclusive: exclusive, stream: bypassesCache(dst) && !dst.Same(src),
	}
	defer p.clearJob()
	workers := p.share(src.Size()/k.ElemSize, src.Size(), k.tileLen)
	workers[0].carry.Reset(k.Rule(1), 0)
	workers[0].carry.Append(before)
	if leading := workers[:len(workers)-1]; len(leading) > 0 {
		for _, w := range leading {
			w.beginCover(k.Rule(1), before.End()+w.lo)
		}
		p.run(leading, (*worker).fold)
		for i, w := range leading {
			workers[i+1].carry.Set(&w.carry)
			workers[i+1].carry.Append(&w.own)
		}
	}
	p.run(workers, (*worker).scan)
	return nil
}

func (w *worker) scan(j *job) { w.scanRun(j, w.lo, w.hi) }

// scanRun scans the elements [first, end), which follow w.carry.
func (w *worker) scanRun(j *job, first, end int) {
	var pending []byte
	if j.exclusive {
		pending = w.pending.sized(j.ResultSize)
		if w.carry.Empty() {
			j.Empty(pending)
		} else {
			j.Finish(pending, w.carry.Total(w.total.sized(j.PartialSize)), w.carry.End())
		}
	}
	for i := first; i < end; {
		n := nextLen(&w.carry, min(end-i, j.tileLen))
		lo, hi := i*j.ElemSize, (i+n)*j.ElemSize
		w.scanTile(j, j.dst[lo:hi], j.x[lo:hi], pending)
		i += n
	}
	if j.stream {
		active.fence()
	}
}

func (w *worker) scanTile(j *job, dst, src, pending []byte) {
	n, v := len(src)/j.ElemSize, &j.vector
	partials := j.lifted(&w.partials, src, src)
	tile := w.partials.sized(len(partials))
	last := tile[len(tile)-j.PartialSize:]
	switch carry := w.carry.Totals(); {
	case j.Order != op.Tree:
		j.runPrefix(tile, partials, carry)
		advance(&w.carry, n, last)
	case v.scan == nil || len(tile) < v.scanBytes:
		j.treePrefix(tile, partials, nil)
		total := w.total.sized(j.PartialSize)
		copy(total, last)
		j.addCarry(tile, tile, carry)
		w.carry.Push(n, total)
	case !j.direct:
		w.scanVectors(j, v.scan, tile, partials)
	case j.exclusive || j.stream && toLine(dst) != 0:
		w.scanVectors(j, v.scan, tile, partials)
		emit(dst, tile, pending, j.stream)
		return
	case j.stream:
		w.scanVectors(j, v.streamScan, dst, partials)
		return
	default:
		w.scanVectors(j, v.scan, dst, partials)
		return
	}
	if !j.exclusive && !j.stream {
		j.Finish(dst, tile, 0)
		return
	}
	results := w.results.sized(len(dst))
	j.Finish(results, tile, 0)
	emit(dst, results, pending, j.stream)
}

// scanVectors scans a tile with assembly, and moves the carry past it.
func (w *worker) scanVectors(j *job, scan loop, dst, partials []byte) {
	stack := w.small.sized(len(w.carry.Totals()) + scanOverrun)
	height := copy(stack, w.carry.Totals())
	scan(dst, partials, stack[:height:len(stack)])
	w.carry.Push(len(partials)/j.PartialSize, stack[height:][:j.PartialSize])
}

// emit writes a tile's results to dst. In an exclusive scan pending goes first, and then holds the last.
func emit(dst, results, pending []byte, stream bool) {
	dst = dst[copy(dst, pending):]
	copyTo(dst, results[:len(dst)], stream)
	copy(pending, results[len(dst):])
}
