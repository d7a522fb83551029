package engine

import (
	"context"

	"github.com/rankfold/rankfold/internal/arith/op"
	"github.com/rankfold/rankfold/internal/device"
	"github.com/rankfold/rankfold/internal/engine/exchange"
	"github.com/rankfold/rankfold/internal/engine/signature"
	"github.com/rankfold/rankfold/internal/fault"
)

// ReduceScatter gives the ranks consecutive columns, as many as each has room for.
func (t *Team) ReduceScatter(ctx context.Context, o Operator, dst, src *Buffer, options signature.Options) error {
	resolved, invalid := o.resolve(signature.ReduceScatter, op.Plain, op.Tree, options)
	sig := o.signature(signature.ReduceScatter, o.count(src), options)
	return t.run(ctx, sig, firstError(invalid, dst.Err, src.Err), func(c *call) error {
		var r columns
		if err := r.prepare(c, resolved, dst, src); err != nil {
			return err
		}
		// The call opens as if the split were even, and only spends rounds on the counts if it is not.
		even := r.stripe(r.rank)
		r.receiver, r.wanted = owners, extent{even.at, o.count(dst)}
		var mine exchange.Flags
		if r.wanted != even || r.checkScatterOverlap() != nil {
			mine = exchange.Uneven
		}
		f, err := r.open(mine)
		if err == nil && f.Has(exchange.Uneven) {
			err = r.settleCounts()
		}
		if err != nil {
			return err
		}
		return r.proceedToFront(f)
	})
}

// checkScatterOverlap allows dst to be the front of src, as in MPI, or this rank's own part of it.
func (r *columns) checkScatterOverlap() error {
	if r.dst.Addr() == r.src.Addr() {
		return nil
	}
	return checkApart(r.dst, r.src, r.wanted.at*r.op.ElemSize)
}

func (r *columns) settleCounts() error {
	counts, err := r.gatherCounts(r.wanted.size)
	if err != nil {
		return err
	}
	r.bounds = r.offsets.lay(counts)
	if total := r.bounds.total(); total != r.width {
		return unanimous{fault.Invalid("the ranks' dst have %d elements in all, but src has %d", total, r.width)}
	}
	r.wanted = r.stripe(r.rank)
	if err := r.checkScatterOverlap(); err != nil {
		return err
	}
	return r.sync() // nobody writes until all have passed that check
}

// proceedToFront is proceed for a dst that may be the front of src. The results move there only
// once nobody reads it.
func (r *columns) proceedToFront(f exchange.Flags) error {
	own, front := r.wanted.of(r.src, r.op.ElemSize), r.dst
	if !front.Overlaps(r.src) || front.Same(own) {
		return r.proceed(f)
	}
	r.dst = own
	dev := r.dev // a mirror may replace it
	if err := r.proceed(f); err != nil {
		return err
	}
	for chunk := range chunksIn(own.Size(), r.peers.Frame) {
		part := extent{0, own.Size()}.chunk(chunk, r.peers.Frame)
		staged := device.HostSpan(r.staged.Sized(part.size))
		if err := device.CopyNow(dev, staged, part.of(own, 1)); err != nil {
			return err
		}
		if err := device.CopyNow(dev, part.of(front, 1), staged); err != nil {
			return err
		}
	}
	return nil
}
