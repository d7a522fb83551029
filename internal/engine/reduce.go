package engine

import (
	"context"

	"github.com/rankfold/rankfold/internal/device"
	"github.com/rankfold/rankfold/internal/op"
	"github.com/rankfold/rankfold/internal/tree"
	"github.com/rankfold/rankfold/internal/tuning"
	"github.com/rankfold/rankfold/internal/view"
)

// A fold is a reduction over a shared array, or for a dot product over two. It takes
// one of four ways, which all end with the cover of everything on every rank:
//
//	pooled     one rank folds all parts, which lie on one GPU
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
	aligned, order := invalid == nil && (x == y || x.layout.Matches(&y.layout)), op.Tree
	if aligned && o.user == nil && options.level() >= RunToRun {
		order = op.Fixed
	}
	resolved, err := o.resolve(form, order, options, false)
	if o.user != nil && a.Len() == 0 {
		err = firstOf(err, errEmptyFunc)
	}
	return a.team.run(ctx, &sig, firstOf(invalid, err), func(c *call) (err error) {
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
	rows, builtin := f.x.layout.Rows(), f.op.Kind != op.Func
	switch {
	case aligned && f.canPool():
		if p, err := f.poolArrays(f.x, f.y); err != nil || p != nil {
			return &f.covers.all, f.pooled(p, err)
		}
	case aligned && rows > 2 && builtin && (f.op.Order == op.Any || f.sig.options.level() != AnyLayout):
		return &f.covers.all, f.foldAndExchange(f.ownTotal)
	case !aligned || !f.x.suitsRows():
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

func (f *fold) canPool() bool {
	return f.x.pooled && f.y.pooled && f.x.layout.Rows() == 1 && f.op.Kind != op.Func
}

// ownRun makes this rank's load the cover of its run [lo, hi).
func (f *fold) ownRun(lo, hi int, prefix bool) error {
	f.covers.reset(f.op.Rule(1), lo, prefix)
	return f.dev.Fold(f.op, &f.covers.all, f.x.held(lo, hi), f.y.held(lo, hi))
}

// ownTotal makes this rank's load one leaf, the fold of all its elements. With more
// than two rows, every rank has some.
func (f *fold) ownTotal() error {
	rule := f.op.Rule(1)
	f.local.Reset(rule, 0)
	if err := f.dev.Fold(f.op, &f.local, f.x.held(0, f.x.Len()), f.y.held(0, f.x.Len())); err != nil {
		return err
	}
	total := f.local.Total(f.scratch(scratchPartials, rule.Size))
	if f.op.Form == op.Located {
		if index := view.At[int](total[8:]); *index >= 0 {
			*index = f.x.layout.GlobalIndex(f.rank, *index)
		}
	}
	f.covers.reset(rule, f.rank, false)
	f.covers.all.Push(1, total)
	return nil
}

// foldAndExchange exchanges the cover that fill makes. If the call has not opened yet,
// puts to this rank may still be on their way. Rather than spend a round on finding out,
// it folds at once, and again if the opening exchange tells of any.
func (f *fold) foldAndExchange(fill func() error) error {
	if !f.opened {
		if err := f.guarded(fill); err != nil {
			return err
		}
		if flags, err := f.exchange(0, &f.covers); err != nil || flags&flagWrote == 0 {
			return err
		}
	}
	if err := firstOf(f.interrupted(), fill()); err != nil {
		return err
	}
	_, err := f.exchange(0, &f.covers)
	return err
}

// guarded keeps requests off the program's own slices while fill reads them. A torn
// result would be discarded anyway, but the race detector cannot know that.
func (f *fold) guarded(fill func() error) error {
	if !f.x.Mapped {
		f.x.Lock()
		defer f.x.Unlock()
	}
	if !f.y.Mapped && f.y.store != f.x.store {
		f.y.Lock()
		defer f.y.Unlock()
	}
	return fill()
}

func (f *fold) pooled(p *pool, err error) error {
	if err != nil {
		return err
	}
	f.covers.reset(f.op.Rule(1), 0, false)
	for rank := 0; p.leads() && rank < f.size; rank++ {
		if err := f.dev.Fold(f.op, &f.covers.all, p.firsts[rank], p.seconds[rank]); err != nil {
			return err
		}
	}
	_, err = f.exchange(0, &f.covers)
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
	if f.x == f.y {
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
	default:
		o.Finish(results, all.Total(c.scratch(scratchPartials, all.Rule().Size)), count)
	}
	return nil
}
