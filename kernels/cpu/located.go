package cpu

import (
	"github.com/rankfold/rankfold/internal/arith/op"
	"github.com/rankfold/rankfold/internal/tuning"
)

// A locator finds an extremum and its first index. It takes the extremum of each chunk
// at the plain operator's speed, and looks again only into the chunk that won.
type locator[A number] struct {
	*format[A]
	plain   *kernels
	pick    binary[A]
	ignores bool // NaN is a missing value
}

func defineExtremum[A number](p *path, f *format[A], kind op.Kind, pick binary[A], empty A) {
	p.define(accumulating(p, f, kind, algebraOf(pick), empty))

	l := &locator[A]{f, p.defined(kind, f.Type), pick, kind == op.MinIgnoreNaN || kind == op.MaxIgnoreNaN}
	k := kernels{
		Op:      op.Op{Kind: kind, Type: f.Type, Form: op.Located, ElemSize: f.Size(), PartialSize: taggedSize, ResultSize: taggedSize},
		algebra: algebra{merge: l.merge},
		finish:  l.finish,
		empty:   make([]byte, taggedSize),
		fold:    l.fold,
		foldLen: 1 << 30, // it cuts its own chunks
	}
	setTagged(k.empty, 0, empty, -1)
	l.finish(k.empty, k.empty, 0)
	p.define(k)
}

func (l *locator[A]) fold(w *worker, total, x, _ []byte, at int) {
	size := l.Size()
	for chunk := tuning.PieceBytes; len(x) > laneBytes; chunk = max(chunk/16, laneBytes) {
		if len(x) > chunk {
			start := l.bestChunk(w, total, x, chunk)
			x, at = x[start:min(start+chunk, len(x))], at+start/size
		}
	}
	best, index := l.load(x, 0), at
	for i := 1; i < l.count(x); i++ {
		if v := l.load(x, i); l.beats(v, best) {
			best, index = v, at+i
		}
	}
	if l.ignores && best != best {
		index = -1
	}
	setTagged(total, 0, best, int64(index))
}

// bestChunk returns the offset of the first chunk of x that holds the extremum.
func (l *locator[A]) bestChunk(w *worker, scratch, x []byte, chunk int) (offset int) {
	var best A
	for start := 0; start < len(x); start += chunk {
		elems := x[start:min(start+chunk, len(x))]
		l.plain.fold(w, scratch[:l.plain.PartialSize], elems, elems, 0)
		if v, _ := untag[A](scratch, 0); start == 0 || l.beats(v, best) {
			best, offset = v, start
		}
	}
	return offset
}

func (l *locator[A]) beats(v, best A) bool { return !identical(l.pick(best, v), best) }

func (l *locator[A]) merge(dst, x, y []byte) {
	for i := range len(x) / taggedSize {
		best, index := untag[A](x, i)
		v, at := untag[A](y, i)
		if l.beats(v, best) || identical(v, best) && uint64(at) < uint64(index) {
			best, index = v, at
		}
		setTagged(dst, i, best, index)
	}
}

func (l *locator[A]) finish(results, partials []byte, _ int) {
	for i := range len(partials) / taggedSize {
		v, index := untag[A](partials, i)
		setTagged(results, i, A(0), index)
		l.store(results[i*taggedSize:], 0, v)
	}
}
