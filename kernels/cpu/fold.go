package cpu

import (
	"github.com/rankfold/rankfold/internal/arith/op"
	"github.com/rankfold/rankfold/internal/arith/tree"
	"github.com/rankfold/rankfold/internal/device"
	"github.com/rankfold/rankfold/internal/tuning"
)

func (p *processor) Fold(o *op.Op, into *tree.Cover, x, y device.Span) error {
	if o.Form != op.Dot {
		y = x
	}
	k, err := kernelsOf(o, x, y)
	if err != nil || x.Size() == 0 {
		return err
	}
	if readsQuarters && k.fromMemory != nil && x.Whole() >= tuning.StreamBytes {
		k = k.fromMemory
	}
	n := x.Size() / k.ElemSize
	if n <= k.foldLen && x.Size() <= tuning.FlatBytes && k.Order != op.Sequential && nextLen(into, n) == n {
		w := p.firstWorkers(1)[0] // one piece is not worth a job
		total := w.total.sized(k.PartialSize)
		k.fold(w, total, x.Bytes(), y.Bytes(), into.End())
		into.Push(n, total)
		return nil
	}
	p.job = job{kernels: k, x: x.Bytes(), y: y.Bytes()}
	defer p.clearJob()
	grain := k.tileLen
	if k.Order == op.Fixed {
		grain = k.foldLen
	}
	workers := p.share(n, x.Size(), grain)
	switch w := workers[0]; k.Order {
	case op.Sequential:
		total := w.total.sized(k.PartialSize)
		k.runTotal(total, x.Bytes(), into.Totals())
		advance(into, n, total)
	case op.Fixed:
		// The pieces meet in a tree of their own, so that the number of workers does not show.
		w.beginCover(tree.Rule{Merger: k, Size: k.PartialSize}, 0)
		p.collect(workers, (*worker).fold, &w.own)
		into.Push(n, w.own.Total(w.total.sized(k.PartialSize)))
	default:
		p.collect(workers, (*worker).fold, into)
	}
	return nil
}

// advance extends a flat cover by n leaves, given the total of its old and new ones.
func advance(c *tree.Cover, n int, total []byte) {
	n += c.End() - c.Start()
	c.Reset(c.Rule(), c.Start())
	c.Push(n, total)
}

// nextLen returns how many of the next n leaves c can take as one total.
func nextLen(c *tree.Cover, n int) int {
	if c.Rule().Flat {
		return n
	}
	return tree.BlockLen(c.End(), c.End()+n)
}

func (w *worker) fold(j *job) {
	lo, hi := w.lo*j.ElemSize, w.hi*j.ElemSize
	w.foldRun(j.kernels, j.x[lo:hi], j.y[lo:hi])
}

// foldRun adds the elements of x to w.into.
func (w *worker) foldRun(k *kernels, x, y []byte) {
	total := w.total.sized(k.PartialSize)
	for left := len(x) / k.ElemSize; left > 0; {
		n := nextLen(w.into, min(left, k.foldLen))
		size := n * k.ElemSize
		k.fold(w, total, x[:size], y[:size], w.into.End())
		w.into.Push(n, total)
		x, y, left = x[size:], y[size:], left-n
	}
}

// foldTree folds a block in rounds, each of which climbs several levels of the tree.
func (k *kernels) foldTree(w *worker, total, x, y []byte, _ int) {
	v, size := &k.vector, len(x)<<k.widening
	var partials []byte
	if v.firstRound != nil && size >= v.roundBytes {
		partials = w.partials.sized(size >> v.roundLevels)
		v.firstRound(partials, x, y)
	} else {
		partials = k.lifted(&w.partials, x, y)
	}
	for to, spare := &w.results, &w.partials; v.round != nil && len(partials) >= v.roundBytes; to, spare = spare, to {
		totals := to.sized(len(partials) >> v.roundLevels)
		v.round(totals, partials, nil)
		partials = totals
	}
	k.treeTotal(total, partials, nil)
}

// foldLanes folds in the order that suits vectors: down the columns of whole rows of lanes, then
// across them by halves, then along the elements that are left over. After the first, the rows come
// in turn from the two halves of the rest.
func (k *kernels) foldLanes(w *worker, total, x, y []byte, _ int) {
	row := laneBytes >> k.widening
	whole := len(x) &^ (row - 1)
	var before []byte
	if whole > 0 {
		switch v := &k.vector; {
		case v.lanes != nil:
			v.lanes(total, x[:whole], y[:whole])
		case v.liftedLanes != nil:
			v.liftedLanes(total, k.lifted(&w.partials, x[:whole], y[:whole]), nil)
		default:
			k.foldWholeLanes(w, total, x[:whole], y[:whole])
		}
		before = total
	}
	if whole < len(x) {
		k.runTotal(total, k.lifted(&w.partials, x[whole:], y[whole:]), before)
	}
}

func (k *kernels) foldWholeLanes(w *worker, total, x, y []byte) {
	row, lanes := laneBytes>>k.widening, w.small.sized(laneBytes)
	copy(lanes, k.lifted(&w.partials, x[:row], y[:row]))
	rest := len(x)/row - 1
	for turn := range rest {
		i := row * (1 + turn/2 + turn%2*((rest+1)/2))
		k.Merge(lanes, lanes, k.lifted(&w.partials, x[i:i+row], y[i:i+row]))
	}
	for half := laneBytes / 2; half >= k.PartialSize; half /= 2 {
		k.Merge(lanes[:half], lanes[:half], lanes[half:2*half])
	}
	copy(total, lanes[:k.PartialSize])
}
