package engine

import (
	"cmp"
	"context"

	"github.com/rankfold/rankfold/internal/arith/op"
	"github.com/rankfold/rankfold/internal/device"
	"github.com/rankfold/rankfold/internal/fault"
	"github.com/rankfold/rankfold/internal/memory/layout"
)

// ReduceScatter gives the ranks consecutive columns, as many as each has room for.
func (t *Team) ReduceScatter(ctx context.Context, o Operator, dst, src *Buffer, options Options) error {
	resolved, invalid := o.resolve(op.Plain, op.Tree, options, false)
	width, count := src.Size()/o.Size, dst.Size()/o.Size
	return t.run(ctx, o.signature(callReduceScatter, width, options), cmp.Or(invalid, dst.Err, src.Err), func(c *call) error {
		return c.foldColumns(resolved, dst, src, extent{layout.EvenStart(width, c.size, c.rank), count}, nil)
	})
}

// checkScatterOverlap allows dst to be the front of src, as in MPI, or this rank's own part of it.
func (r *columns) checkScatterOverlap() error {
	if r.dst.Addr() == r.src.Addr() {
		return nil
	}
	return checkApart(r.dst, r.src, r.wanted.at*r.op.ElemSize)
}

// scatter goes on from the opening exchange, in which each rank assumed an even split.
func (r *columns) scatter(f flags, small bool) error {
	if f&flagUneven != 0 {
		if err := r.settleCounts(); err != nil {
			return err
		}
	}
	own, front := r.wanted.of(r.src, r.op.ElemSize), r.dst
	if !front.Overlaps(r.src) || front.Same(own) {
		return r.proceed(f, small)
	}
	// The results move to the front only once nobody reads that.
	r.dst = own
	if err := r.proceed(f, small); err != nil {
		return err
	}
	for chunk := range chunksIn(own.Size(), r.frame) {
		part := extent{0, own.Size()}.chunk(chunk, r.frame)
		staged := device.HostSpan(r.scratch(scratchStaged, part.size))
		if err := copyNow(r.dev, staged, part.of(own, 1)); err != nil {
			return err
		}
		if err := copyNow(r.dev, part.of(front, 1), staged); err != nil {
			return err
		}
	}
	return nil
}

func (r *columns) settleCounts() error {
	counts, err := r.gatherCounts(r.wanted.size)
	if err != nil {
		return err
	}
	r.bounds = r.starts(counts)
	if total := r.bounds[r.size]; total != r.width {
		return unanimous{fault.Invalid("the ranks' dst have %d elements in all, but src has %d", total, r.width)}
	}
	r.wanted = r.segment(r.rank)
	if err := r.checkScatterOverlap(); err != nil {
		return err
	}
	return r.sync() // nobody writes until all have passed that check
}
