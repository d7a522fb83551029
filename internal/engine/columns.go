package engine

import (
	"github.com/rankfold/rankfold/internal/arith/op"
	"github.com/rankfold/rankfold/internal/arith/tree"
	"github.com/rankfold/rankfold/internal/device"
	"github.com/rankfold/rankfold/internal/engine/exchange"
	"github.com/rankfold/rankfold/internal/engine/signature"
	"github.com/rankfold/rankfold/internal/engine/trace"
	"github.com/rankfold/rankfold/internal/tuning"
)

// A columns is a reduction across ranks. Picture a table with a row from each rank, or for
// AllReduceRows any number of them: each column is folded by the tree over its rows.
type columns struct {
	*call
	*columnsSpace
	op       *op.Op
	long     *op.Op // ExactSum itself, while op is its short order
	dev      device.Device
	dst, src device.Span
	gpu      device.GPU // that they are on, if this rank would share it
	width    int        // columns
	wanted   extent     // the columns whose results dst holds
	receiver int        // who gets the results: a rank, everyone, or the owners
	prefix   bool       // each rank gets the fold of the rows up to its own
	bounds   offsets    // ReduceScatter: of each rank's columns, if they are not even
	rows     offsets    // AllReduceRows: of each rank's rows
	stride   int        // AllReduceRows: the columns of src, of which width are folded after skipped
	skipped  int
	folded   *Accumulator // has this rank's rows, in place of src

	step   int     // the columns in a chunk of a stripe
	mirror *mirror // nil unless dev stands in for a GPU
}

// Receivers other than one rank.
const (
	everyone = -1
	owners   = -2 // each rank gets its own stripe of the columns
)

// A columnsSpace is the scratch of reductions across ranks.
type columnsSpace struct {
	covers     exchange.Covers
	cover      tree.Cover // the rows that this rank is merging
	offsets    offsets
	senders    []sender
	receivers  []int
	dsts, srcs []device.Span

	value, staged, results, partials, window device.Scratch
}

// forget lets go of the caller's memory.
func (s *columnsSpace) forget() {
	clear(s.srcs[:cap(s.srcs)])
	clear(s.dsts[:cap(s.dsts)])
}

// prepare fills in r for a call in which every rank gives one row, and gets all results. It works
// in place, because a literal would be built aside and copied.
func (r *columns) prepare(c *call, o *op.Op, dst, src *Buffer) (err error) {
	r.call, r.columnsSpace, r.op = c, workspaceOf[columnsSpace](c), o
	r.dst, r.src, r.gpu = dst.Span, src.Span, c.gpuToShare(dst, src)
	r.width, r.wanted, r.receiver = c.sig.Count, extent{0, c.sig.Count}, everyone
	r.dev, err = c.devices.on(dst.GPU, src.GPU)
	return err
}

// rowsOf returns the leaves that some consecutive ranks give.
func (r *columns) rowsOf(ranks extent) extent {
	if r.rows == nil {
		return ranks
	}
	return extent{r.rows[ranks.at], r.rows[ranks.end()] - r.rows[ranks.at]}
}

func (r *columns) ownRows() extent { return r.rowsOf(extent{r.rank, 1}) }

func (r *columns) leaves() int { return r.rowsOf(extent{0, r.size}).size }

func (r *columns) isExclusive() bool { return r.sig.Options.Has(signature.Exclusive) }

func (r *columns) run() error {
	f, err := r.open(0)
	if err != nil {
		return err
	}
	return r.proceed(f)
}

// open has the exchange that carries a small call whole, and tells all ranks how a large one goes on.
func (r *columns) open(f exchange.Flags) (exchange.Flags, error) {
	if r.recorder != nil {
		r.trace()
	}
	r.trySmallPartials()
	// A leader passes the GPU a pointer to each row.
	wouldShare := r.gpu != nil && r.op.Kind != op.Func && 0 < r.leaves() && (r.folded != nil || r.leaves() <= max(r.size, tuning.GPUSharedRows))
	f |= offer(columnsShape{rowBytes: r.width * r.op.PartialSize}.isSmall(&r.team.topology), wouldShare)
	if !f.Has(exchange.Deferred) {
		if err := r.loadCovers(extent{0, r.width}); err != nil {
			return f, err
		}
	}
	return r.exchange(f, &r.covers)
}

// proceed goes on from an opening exchange that has ended with the flags f.
func (r *columns) proceed(f exchange.Flags) error {
	shape := columnsShape{rowBytes: r.width * r.op.PartialSize, columnBytes: r.widestColumn()}
	algorithm := chooseForColumns(shape, f, &r.team.topology)
	if r.long != nil && (algorithm == striped || algorithm == stripedByHost) {
		return r.streamExactSum()
	}
	switch algorithm {
	case eager:
		return r.unloadCovers(extent{0, r.width})
	case eagerRepeat:
		return r.eagerInChunks()
	case striped:
		return r.striped(shape.columnBytes)
	case stripedByHost:
		return r.stripedByHost(shape.columnBytes)
	}
	if shared, err := r.gpuShared(); shared || err != nil {
		return err
	}
	return r.proceed(f | exchange.OnHost)
}

// foldRows adds this rank's rows, in some columns, to a cover.
func (r *columns) foldRows(into *tree.Cover, part extent) error {
	count, stride := r.ownRows().size, r.stride*r.op.ElemSize
	if count == 0 {
		return nil
	}
	part.at += r.skipped
	if r.folded != nil {
		return r.folded.totals.extend(r.op, into, part)
	}
	rows := r.src.Slice(part.at*r.op.ElemSize, (count-1)*stride+part.end()*r.op.ElemSize)
	return r.dev.FoldRows(r.op, into, rows, count, stride)
}

// combine folds srcs into dsts, each of which is a row of elements.
func (r *columns) combine() error {
	if r.prefix {
		return r.dev.CombinePrefixes(r.op, r.dsts, r.srcs, r.isExclusive())
	}
	return r.dev.Combine(r.op, r.dsts, r.srcs)
}

func (r *columns) trace() {
	in := trace.Operand{Device: r.dev, Span: r.src, ElemSize: r.op.ElemSize, Scope: trace.PerRank}
	if r.rows != nil {
		in.Scope, in.First = trace.Shared, r.ownRows().at*r.width
	}
	out := trace.Operand{Device: r.dev, Span: r.dst, ElemSize: r.op.ElemSize, Scope: trace.Common}
	if r.prefix || r.receiver != everyone {
		out.Scope = trace.PerRank
	}
	if r.folded != nil {
		r.recorder.InputDigest(r.folded.digest)
	} else {
		r.recorder.Input(in)
	}
	r.recorder.Result(out)
}
