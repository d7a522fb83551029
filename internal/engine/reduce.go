package engine

import (
	"cmp"
	"context"

	"github.com/rankfold/rankfold/internal/arith/op"
	"github.com/rankfold/rankfold/internal/arith/tree"
	"github.com/rankfold/rankfold/internal/device"
	"github.com/rankfold/rankfold/internal/tuning"
)

// A fold is a reduction over a shared array, or for a dot product over two. It takes
// one of four ways, which all end with the cover of everything on every rank:
//
//	pooled     one rank folds all parts, which lie on one GPU; see poolarray.go
//	by totals  each rank folds all that it holds, where the order may depend on the layout
//	by rows    each rank folds its run of a row, and the covers merge: O(log n) values a row
//	regrouped  small blocks first move into long runs; see regroup.go
type fold struct {
	*call
	op   *op.Op
	dev  device.Device
	x, y *Array // y is x unless the form is Dot
}

// Reduce folds x, or with the Dot form the products of x and y, into result.
func Reduce(ctx context.Context, o Operator, form op.Form, x, y *Array, options Options, result []byte) error {
	a := either(x, y)
	if a == nil {
		return errNoArray
	}
	sig := a.signature([...]callKind{callAllReduce, callAllReduceLoc, callDot}[form], y)
	sig.op, sig.options = o.kind, options
	invalid := checkPair(x, y)
	aligned, order := invalid == nil && (x.isSame(y) || x.layout.Matches(&y.layout)), op.Tree
	if aligned && o.user == nil && options.level() >= RunToRun {
		order = op.Fixed
	}
	resolved, err := o.resolve(form, order, options, false)
	if o.user != nil && a.Len() == 0 {
		err = cmp.Or(err, errEmptyFunc)
	}
	return a.team.run(ctx, &sig, cmp.Or(invalid, err), func(c *call) (err error) {
		f := fold{call: c, op: resolved, x: x, y: y}
		if f.dev, err = c.deviceFor(x.GPU, y.GPU); err != nil {
			return err
		}
		if c.tracer != nil {
			c.traceArrays(f.dev, nil, x, y)
		}
		all, err := f.run(aligned)
		if err != nil {
			return err
		}
		// By way of scratch, so that result need not be on the heap.
		finished := c.scratch(scratchResults, resolved.ResultSize)
		c.traceCommon(c.host, device.HostSpan(finished))
		err = c.finishCover(resolved, all, finished, x.Len())
		copy(result, finished)
		return err
	})
}

func (f *fold) run(aligned bool) (*tree.Cover, error) {
	rows := f.x.layout.Rows()
	freeOrder := f.op.Order == op.Any || f.op.Kind != op.Func && f.sig.options.level() != AnyLayout
	byTotals := aligned && freeOrder && rows > 2 // so that every rank has elements
	if f.x.pooled && f.y.pooled && f.op.Kind != op.Func {
		if pooled, err := f.pooled(byTotals); err != nil || pooled {
			return &f.covers.all, err
		}
	}
	if byTotals {
		return &f.covers.all, f.foldAndExchange(func() error {
			f.covers.reset(f.op.Rule(1), f.rank, false)
			return f.pushTotal(f.rank, f.x.held(0, f.x.Len()), f.y.held(0, f.x.Len()))
		})
	}
	if !aligned || !f.x.suitsRows() {
		return &f.covers.all, f.regrouped()
	}
	f.past.Reset(f.op.Rule(1), 0)
	for row := range rows {
		lo, hi := f.x.layout.Run(f.rank, row)
		if err := f.foldAndExchange(func() error { return f.ownRun(lo, hi, false) }); err != nil {
			return nil, err
		}
		if rows == 1 {
			return &f.covers.all, nil
		}
		f.past.Append(&f.covers.all)
	}
	return &f.past, nil
}

// suitsRows reports whether an exchange for each row costs less than moving the elements.
// It must not depend on the transport, for below the default level it can show in a result.
func (a *Array) suitsRows() bool {
	return a.layout.Rows() <= 2 || a.layout.Block()*a.ElemSize >= tuning.LargeBlock || a.ElemSize > maxPipelined
}

// ownRun makes this rank's load the cover of its run [lo, hi).
func (f *fold) ownRun(lo, hi int, prefix bool) error {
	f.covers.reset(f.op.Rule(1), lo, prefix)
	if l := &f.x.layout; (hi-lo)*f.op.ElemSize >= tuning.LeastBorrowing && f.dev == f.host && l.Rows() == 1 {
		defer func() { f.dev = f.host }()
		f.dev = f.borrowCores(func(rank int) bool {
			lo, hi := l.Run(rank, 0)
			return lo < hi && (!prefix || hi < l.Len()) // a prefix never folds its last run
		})
	}
	x := f.x.held(lo, hi)
	if f.op.Form != op.Dot {
		return f.foldInto(&f.covers.all, x, x)
	}
	return f.foldInto(&f.covers.all, x, f.y.held(lo, hi))
}

// pushTotal adds one leaf to this rank's load: the fold of all the elements of a rank.
func (f *fold) pushTotal(rank int, x, y device.Span) error {
	rule := f.op.Rule(1)
	f.local.Reset(rule, 0)
	if err := f.foldInto(&f.local, x, y); err != nil {
		return err
	}
	total := f.local.Total(f.scratch(scratchPartials, rule.Size))
	if f.op.Form == op.Located {
		if index := op.IndexIn(total); *index >= 0 {
			*index = f.x.layout.GlobalIndex(rank, *index)
		}
	}
	f.covers.all.Push(1, total)
	return nil
}

// pieceSize returns the bytes that the device gets at a time, so that a failure is noticed soon.
func (f *fold) pieceSize() int {
	switch {
	case f.op.Kind == op.Func:
		return tuning.FuncPiece * f.op.ElemSize
	case f.x.GPU != nil:
		return maxCount
	}
	return tuning.FoldPiece
}

func (f *fold) foldInto(into *tree.Cover, x, y device.Span) error {
	whole, size := extent{0, x.Size()}, f.pieceSize()
	for k := 0; k*size < whole.size; k++ {
		if k > 0 {
			if err := f.interrupted(); err != nil {
				return err
			}
		}
		if err := f.foldPiece(into, whole.chunk(k, size).of(x, 1), whole.chunk(k, size).of(y, 1)); err != nil {
			return err
		}
	}
	return nil
}

// foldPiece keeps requests off the program's own slices, if puts may still be arriving. A torn
// result would be discarded anyway, but the race detector cannot know that.
func (f *fold) foldPiece(into *tree.Cover, x, y device.Span) error {
	if early := !f.opened && f.op.Kind != op.Func; early {
		if !f.x.Mapped {
			f.x.Lock()
			defer f.x.Unlock()
		}
		if !f.y.Mapped && f.y.store != f.x.store {
			f.y.Lock()
			defer f.y.Unlock()
		}
	}
	return f.dev.Fold(f.op, into, x, y)
}

// foldAndExchange exchanges the cover that fill makes. If the call has not opened yet, puts to
// this rank may still be on their way. Rather than spend a round on finding out, it folds at
// once, and again if the opening exchange tells of any. It does wait if this rank has made
// some itself, and for a user's function, which must never see stale values.
func (f *fold) foldAndExchange(fill func() error) error {
	if !f.opened {
		var skipped flags
		if f.sig.options&InMySync == 0 && (f.op.Kind == op.Func || f.team.wrote.Load()) {
			skipped = flagVoid
		} else if err := fill(); err != nil {
			return err
		}
		if flags, err := f.exchange(skipped, &f.covers); err != nil || flags&(flagWrote|flagVoid) == 0 {
			return err
		}
	}
	if err := f.interrupted(); err != nil {
		return err
	}
	if err := fill(); err != nil {
		return err
	}
	_, err := f.exchange(0, &f.covers)
	return err
}

func (f *fold) regrouped() error {
	g := f.regroup(f.dev, f.x, f.y, f.op.ElemSize)
	if err := f.foldRegion(&g, false); err != nil {
		return err
	}
	_, err := f.exchange(0, &f.covers)
	return err
}

// foldRegion makes this rank's load the cover of its region.
func (f *fold) foldRegion(g *regrouping, prefix bool) error {
	if err := f.open(); err != nil {
		return err
	}
	f.covers.reset(f.op.Rule(1), g.window(f.rank, 0).at, prefix)
	sources := []*Array{f.x, f.y}
	if f.x.isSame(f.y) {
		sources = sources[:1]
	}
	return g.stream(sources, nil, func(x, y device.Span) error { return f.host.Fold(f.op, &f.covers.all, x, y) })
}

// finishCover turns the cover of everything into results of count leaves each.
func (c *call) finishCover(o *op.Op, all *tree.Cover, results []byte, count int) error {
	switch {
	case count == 0:
		o.Empty(results)
	case all.Empty():
		return errProtocol
	case len(all.Totals()) == all.Rule().Size: // Total would do too, but costs the smallest calls 8 ns
		o.Finish(results, all.Totals(), count)
	default:
		o.Finish(results, all.Total(c.scratch(scratchPartials, all.Rule().Size)), count)
	}
	return nil
}
