package cpu

import (
	"fmt"

	"github.com/rankfold/rankfold/internal/device"
	"github.com/rankfold/rankfold/internal/op"
	"github.com/rankfold/rankfold/internal/tree"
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
		alone: k.Order == op.Fixed, exclusive: exclusive, stream: bypassesCache(dst) && !dst.Same(src),
	}
	defer p.forget()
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

func (w *worker) scan(j *job) {
	var pending []byte
	if j.exclusive {
		pending = w.pending.sized(j.ResultSize)
		if w.carry.Empty() {
			j.Empty(pending)
		} else {
			j.Finish(pending, w.carry.Total(w.total.sized(j.PartialSize)), w.carry.End())
		}
	}
	for i := w.lo; i < w.hi; {
		n := nextLen(&w.carry, min(w.hi-i, j.tileLen))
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
	if j.Order != op.Tree {
		j.runPrefix(tile, partials, w.carry.Totals())
		advance(&w.carry, n, last)
		w.emit(j, dst, tile, pending)
		return
	}

	if v.prefix != nil && len(tile) >= v.prefixBytes {
		v.prefix(tile, partials, nil)
	} else {
		j.treePrefix(tile, partials, nil)
	}
	total := w.total.sized(j.PartialSize)
	copy(total, last)
	switch vector := v.addCarry != nil && len(tile) >= lineBytes; {
	case vector && j.direct && len(tile) > 2*lineBytes:
		w.emitWithCarry(j, dst, tile, pending)
	case vector:
		v.addCarry(tile, tile, w.carry.Totals())
		w.emit(j, dst, tile, pending)
	default:
		j.addCarry(tile, tile, w.carry.Totals())
		w.emit(j, dst, tile, pending)
	}
	w.carry.Push(n, total)
}

// shift begins a tile of an exclusive scan, and returns the part of dst that is left.
func shift(dst, pending []byte) []byte { return dst[copy(dst, pending):] }

// emit finishes a tile of prefixes into dst.
func (w *worker) emit(j *job, dst, tile, pending []byte) {
	if !j.exclusive && !j.stream {
		j.Finish(dst, tile, 0)
		return
	}
	results := w.results.sized(len(dst))
	j.Finish(results, tile, 0)
	dst = shift(dst, pending)
	copyTo(dst, results[:len(dst)], j.stream)
	copy(pending, results[len(dst):])
}

// emitWithCarry adds the carry to a tile on its way into dst, so that the additions hide
// behind the stores. Those go to whole cache lines; the ragged edges take a detour.
func (w *worker) emitWithCarry(j *job, dst, tile, pending []byte) {
	carry, store := w.carry.Totals(), j.vector.addCarry
	dst = shift(dst, pending)
	head := 0
	if j.stream && toLine(dst)%j.ElemSize == 0 {
		head, store = toLine(dst), j.vector.streamCarry
	}
	tail := head + (len(dst)-head)&^(lineBytes-1)
	store(dst[head:tail], tile[head:tail], carry)
	if tail-head == len(tile) {
		return
	}
	edges := w.small.sized(2 * lineBytes)
	copy(edges, tile[:lineBytes])
	copy(edges[lineBytes:], tile[len(tile)-lineBytes:])
	j.vector.addCarry(edges, edges, carry)
	copy(dst[:head], edges)
	rest := edges[len(edges)-(len(tile)-tail):]
	copy(pending, rest[copy(dst[tail:], rest):])
}
