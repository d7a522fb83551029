package cpu

import (
	"math/bits"
	"slices"

	"github.com/rankfold/rankfold/internal/arith/op"
	"github.com/rankfold/rankfold/internal/device"
)

// Combine works on a strip of columns at a time, so that only sources and destinations
// travel beyond the first cache.
func (p *processor) Combine(o *op.Op, dsts, srcs []device.Span) error {
	switch {
	case o.Kind == op.ExactSum && len(srcs) <= 2:
		// One addition rounds once. A half's is rounded again, but from over twice its precision, which never shows.
		o = Builtin(op.Sum, o.Type, op.Plain, op.Tree)
	case o.Kind == op.ExactSum:
		o = Builtin(op.ExactSum, o.Type, op.Plain, op.Short)
	}
	return p.combine(o, dsts, srcs, false, (*worker).combine)
}

func (p *processor) CombinePrefixes(o *op.Op, dsts, srcs []device.Span, exclusive bool) error {
	if len(dsts) != len(srcs) {
		return device.ErrSizes
	}
	return p.combine(o, dsts, srcs, exclusive, (*worker).combinePrefixes)
}

func (p *processor) combine(o *op.Op, dsts, srcs []device.Span, exclusive bool, t task) error {
	k, err := plainKernelsOf(o, srcs...)
	if err != nil {
		return err
	}
	size := srcs[0].Size()
	if err := checkSpans(size, dsts...); err != nil || size == 0 || len(dsts) == 0 {
		return err
	}
	p.job = job{kernels: k, dsts: dsts, srcs: srcs, exclusive: exclusive}
	defer p.clearJob()
	p.run(p.share(size/k.ElemSize, size, k.stripLen), t)
	return nil
}

// planStores notes which destinations bypass the cache, and returns the end of the first
// strip, in bytes. That strip is cut short so that the later ones stream whole lines.
func (w *worker) planStores(j *job) (end int, streaming bool) {
	lo := w.lo * j.ElemSize
	end = lo + j.stripLen*j.ElemSize
	w.streams = w.streams[:0]
	for _, dst := range j.dsts {
		stream := bypassesCache(dst) && !slices.ContainsFunc(j.srcs, dst.Same)
		w.streams = append(w.streams, stream)
		if stream && !streaming {
			streaming = true
			if head := toLine(dst.Bytes()[lo:]); head > 0 && head%j.ElemSize == 0 {
				end = lo + head
			}
		}
	}
	return end, streaming
}

func (w *worker) combine(j *job) {
	hi, streaming := w.planStores(j)
	cached := slices.Index(w.streams, false)
	for lo, end := w.lo*j.ElemSize, w.hi*j.ElemSize; lo < end; lo, hi = hi, hi+j.stripLen*j.ElemSize {
		hi = min(hi, end)
		w.rows = w.rows[:0]
		for i := range j.srcs {
			w.rows = append(w.rows, j.srcs[i].Bytes()[lo:hi])
		}
		var results []byte
		if cached >= 0 {
			results = j.dsts[cached].Bytes()[lo:hi]
		} else {
			results = w.results.sized(hi - lo)
		}
		switch {
		case j.Order == op.Short:
			j.short.combine(w, results, w.rows)
		case j.direct && len(w.rows) > 1:
			w.foldStrip(j.kernels, results, w.rows, 0)
		default:
			j.Finish(results, w.foldStrip(j.kernels, nil, w.rows, 0), len(w.rows))
		}
		for i := range j.dsts {
			if i != cached {
				copyTo(j.dsts[i].Bytes()[lo:hi], results, w.streams[i])
			}
		}
	}
	clear(w.rows)
	if streaming {
		active.fence()
	}
}

// level returns the scratch of one level of a tree over rows.
func (w *worker) level(depth int) *buffer {
	for depth >= len(w.levels) {
		w.levels = append(w.levels, new(buffer))
	}
	return w.levels[depth]
}

// foldStrip returns the partials of the columns of rows. They are in dst if there is one
// and there are several rows. It uses the levels from depth on.
func (w *worker) foldStrip(k *kernels, dst []byte, rows [][]byte, depth int) []byte {
	if len(rows) == 1 {
		return k.lifted(w.level(depth), rows[0], rows[0])
	}
	split := 1 << (bits.Len(uint(len(rows)-1)) - 1)
	if k.Order == op.Sequential {
		split = len(rows) - 1
	}
	left := w.foldStrip(k, nil, rows[:split], depth)
	right := w.foldStrip(k, nil, rows[split:], depth+1)
	if dst == nil {
		dst = w.level(depth).sized(len(left))
	}
	k.Merge(dst, left, right)
	return dst
}

// combinePrefixes pushes each source's strip onto a cover, whose total is the prefix.
func (w *worker) combinePrefixes(j *job) {
	hi, streaming := w.planStores(j)
	for lo, end := w.lo*j.ElemSize, w.hi*j.ElemSize; lo < end; lo, hi = hi, hi+j.stripLen*j.ElemSize {
		hi = min(hi, end)
		w.own.Reset(j.Rule((hi-lo)/j.ElemSize), 0)
		results := w.results.sized(hi - lo)
		for i := range j.srcs {
			if j.exclusive {
				w.finishCover(j, results)
			}
			src := j.srcs[i].Bytes()[lo:hi]
			if !j.exclusive || i < len(j.srcs)-1 {
				w.own.Push(1, j.lifted(&w.partials, src, src))
			}
			if !j.exclusive {
				w.finishCover(j, results)
			}
			copyTo(j.dsts[i].Bytes()[lo:hi], results, w.streams[i])
		}
	}
	if streaming {
		active.fence()
	}
}

func (w *worker) finishCover(j *job, results []byte) {
	if w.own.Empty() {
		j.Empty(results)
		return
	}
	j.Finish(results, w.own.Total(w.total.sized(w.own.Rule().Size)), w.own.End())
}
