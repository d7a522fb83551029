package engine

import (
	"context"
	"runtime"

	"github.com/rankfold/rankfold/internal/arith/op"
	"github.com/rankfold/rankfold/internal/arith/tree"
	"github.com/rankfold/rankfold/internal/device"
	"github.com/rankfold/rankfold/internal/engine/exchange"
	"github.com/rankfold/rankfold/internal/engine/signature"
	"github.com/rankfold/rankfold/internal/engine/trace"
	"github.com/rankfold/rankfold/internal/tuning"
	"github.com/rankfold/rankfold/kernels/cpu"
)

// A fold is a reduction over a shared array, or for a dot product over two. Each of its algorithms
// ends with the cover of everything on every rank.
type fold struct {
	*call
	*foldSpace
	op   *op.Op
	dev  device.Device
	x, y *Array // y is x unless the form is Dot
}

// A foldSpace is the scratch of folds, and of the folding in prefixes.
type foldSpace struct {
	covers   exchange.Covers
	rowsDone tree.Cover // the rows of the layout that have been exchanged
	part     tree.Cover // all that one rank holds

	wider        device.Device // the last result of borrowCores
	widerThreads int

	result, partials device.Scratch
}

// prepare fills in f in place, because a literal would be built aside and copied. dst may be nil.
func (f *fold) prepare(c *call, o *op.Op, dst, x, y *Array) (err error) {
	f.call, f.foldSpace, f.op, f.x, f.y = c, workspaceOf[foldSpace](c), o, x, y
	if f.dev, err = c.devices.on(either(dst, y).GPU, x.GPU); err != nil {
		return err
	}
	if c.recorder != nil {
		c.traceArrays(f.dev, dst, x, y)
	}
	return nil
}

// shape describes a call whose work follows the layout of guide, and that involves other too.
func (f *fold) shape(guide, other *Array) arrayShape {
	return arrayShape{
		rows: guide.layout.Rows(), blockBytes: guide.layout.Block() * guide.ElemSize, elemBytes: guide.ElemSize,
		onOneGPU: guide.onOneGPU && other.onOneGPU && f.op.Kind != op.Func,
	}
}

// Reduce folds x, or with the Dot form the products of x and y, into result.
func Reduce(ctx context.Context, o Operator, form op.Form, x, y *Array, options signature.Options, result []byte) error {
	a := either(x, y)
	if a == nil {
		return errNoArray
	}
	sig := a.signature([...]signature.Kind{signature.AllReduce, signature.AllReduceLoc, signature.Dot}[form], y)
	sig.Op, sig.Options = o.kind, options.Sent()
	invalid := checkPair(x, y)
	aligned, order := invalid == nil && (x.isSame(y) || x.layout.Matches(&y.layout)), op.Tree
	if aligned && o.user == nil && options.Level() >= signature.RunToRun {
		order = op.Fixed
	}
	resolved, err := o.resolve(sig.Kind, form, order, options)
	if o.user != nil && a.Len() == 0 {
		err = firstError(err, errEmptyFunc)
	}
	return a.team.run(ctx, &sig, firstError(invalid, err), func(c *call) error {
		var f fold
		if err := f.prepare(c, resolved, nil, x, y); err != nil {
			return err
		}
		shape := f.shape(x, y)
		shape.misaligned = !aligned
		shape.freeOrder = resolved.Order == op.Any || o.user == nil && options.Level() != signature.AnyLayout
		all, err := f.run(shape, 0)
		if err != nil {
			return err
		}
		return f.finish(all, result)
	})
}

// run returns the cover of everything.
func (f *fold) run(shape arrayShape, flags exchange.Flags) (*tree.Cover, error) {
	switch chooseForArray(shape, flags) {
	case byRows:
		return f.byRows()
	case byTotals:
		return &f.covers.All, f.byTotals()
	case redistributed:
		return &f.covers.All, f.redistributed()
	}
	// A leader keeps the order that the ranks would have, so that sharing never shows in a result.
	if shared, err := f.gpuShared(chooseForArray(shape, exchange.OnHost) == byTotals); shared || err != nil {
		return &f.covers.All, err
	}
	return f.run(shape, exchange.OnHost)
}

// finish goes by way of scratch, so that result need not be on the heap.
func (f *fold) finish(all *tree.Cover, result []byte) error {
	finished := f.result.Sized(f.op.ResultSize)
	if f.recorder != nil {
		traced := trace.Operand{Device: f.devices.host, Span: device.HostSpan(finished), ElemSize: f.op.ElemSize, Scope: trace.Common}
		if f.op.Form == op.Located { // a padded value and an index
			traced.ElemSize = op.Int64.Size()
		}
		f.recorder.Result(traced)
	}
	err := finishCover(f.op, all, finished, f.x.Len(), &f.partials)
	copy(result, finished)
	return err
}

func (f *fold) byRows() (*tree.Cover, error) {
	rows := f.x.layout.Rows()
	f.rowsDone.Reset(f.op.Rule(1), 0)
	for row := range rows {
		lo, hi := f.x.layout.Run(f.rank, row)
		if err := f.foldAndExchange(func() error { return f.ownRun(lo, hi, false) }); err != nil {
			return nil, err
		}
		if rows == 1 {
			return &f.covers.All, nil
		}
		f.rowsDone.Append(&f.covers.All)
	}
	return &f.rowsDone, nil
}

func (f *fold) byTotals() error {
	return f.foldAndExchange(func() error {
		f.covers.Reset(f.op, 1, f.rank, false)
		return f.pushTotal(f.rank, f.x.held(0, f.x.Len()), f.y.held(0, f.x.Len()))
	})
}

// ownRun makes this rank's payload the cover of its run [lo, hi).
func (f *fold) ownRun(lo, hi int, prefix bool) error {
	f.covers.Reset(f.op, 1, lo, prefix)
	if l := &f.x.layout; (hi-lo)*f.op.ElemSize >= tuning.LeastBorrowing && f.dev == f.devices.host && l.Rows() == 1 {
		defer func() { f.dev = f.devices.host }()
		f.dev = f.borrowCores(func(rank int) bool {
			lo, hi := l.Run(rank, 0)
			return lo < hi && (!prefix || hi < l.Len()) // a prefix never folds its last run
		})
	}
	x := f.x.held(lo, hi)
	if f.op.Form != op.Dot {
		return f.foldInto(&f.covers.All, x, x)
	}
	return f.foldInto(&f.covers.All, x, f.y.held(lo, hi))
}

// borrowCores returns a CPU device that also uses the cores of this host's ranks that have no work.
func (f *fold) borrowCores(works func(rank int) bool) device.Device {
	here, working := 0, 0
	for rank := range f.size {
		if f.team.HostOf(rank) != f.team.HostOf(f.team.rank) {
			continue
		}
		here++
		if works(rank) {
			working++
		}
	}
	threads := min(f.devices.threads*here/max(working, 1), runtime.GOMAXPROCS(0))
	if threads <= f.devices.threads {
		return f.devices.host
	}
	if f.widerThreads != threads {
		f.wider, f.widerThreads = cpu.New(threads), threads
	}
	return f.wider
}

// pushTotal adds one leaf to this rank's payload: the fold of all the elements of a rank.
func (f *fold) pushTotal(rank int, x, y device.Span) error {
	rule := f.op.Rule(1)
	f.part.Reset(rule, 0)
	if err := f.foldInto(&f.part, x, y); err != nil {
		return err
	}
	total := f.part.Total(f.partials.Sized(rule.Size))
	if f.op.Form == op.Located {
		if index := op.IndexIn(total); *index >= 0 {
			*index = f.x.layout.GlobalIndex(rank, *index)
		}
	}
	f.covers.All.Push(1, total)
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
			if err := f.peers.Interrupted(); err != nil {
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
		var deferred exchange.Flags
		if !f.sig.Options.Has(signature.InMySync) && (f.op.Kind == op.Func || f.team.wrote.Load()) {
			deferred = exchange.Deferred
		} else if err := fill(); err != nil {
			return err
		}
		if flags, err := f.exchange(deferred, &f.covers); err != nil || !flags.Has(exchange.Wrote|exchange.Deferred) {
			return err
		}
	}
	if err := f.peers.Interrupted(); err != nil {
		return err
	}
	if err := fill(); err != nil {
		return err
	}
	return f.merge(&f.covers)
}

func (f *fold) redistributed() error {
	g := f.redistribute(f.dev, f.x, f.y, f.op.ElemSize)
	if err := f.foldRegion(&g, false); err != nil {
		return err
	}
	return f.merge(&f.covers)
}

// foldRegion makes this rank's payload the cover of its region.
func (f *fold) foldRegion(g *redistribution, prefix bool) error {
	if err := f.open(); err != nil {
		return err
	}
	f.covers.Reset(f.op, 1, g.window(f.rank, 0).at, prefix)
	sources := []*Array{f.x, f.y}
	if f.x.isSame(f.y) {
		sources = sources[:1]
	}
	return g.stream(sources, nil, func(x, y device.Span) error { return f.devices.host.Fold(f.op, &f.covers.All, x, y) })
}
