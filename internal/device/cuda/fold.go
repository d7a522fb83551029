package cuda

import (
	"cmp"

	"github.com/rankfold/rankfold/internal/arith/op"
	"github.com/rankfold/rankfold/internal/arith/tree"
	"github.com/rankfold/rankfold/internal/device"
	"github.com/rankfold/rankfold/internal/device/cuda/kernels"
	"github.com/rankfold/rankfold/internal/memory/view"
)

// numbering returns the index under which a kernel groups the leaf at s. By the tree it
// has no choice. An exact operator takes one that aligns its blocks with memory.
func numbering(o *op.Op, leaf int, s device.Span) int {
	switch {
	case o.Order == op.Tree:
		return leaf
	case o.Kind.IsExact(o.Type):
		return int(s.Addr()%256) / o.ElemSize
	default:
		return 0
	}
}

// fold has a kernel total pieces of x, and pushes the totals as they arrive. Watching for
// them saves both a second kernel and a wait for the stream.
func (q *queue) fold(k *builtin, o *op.Op, into *tree.Cover, x, y device.Span) error {
	t := &q.shapes
	partSize := min(max(ceilPow2(ceilDiv(x.Size(), t.foldBlocks)), t.minPart), t.maxPart)
	length := min(partSize/o.ElemSize, k.tile) << t.partBits
	start, n := numbering(o, into.End(), x), x.Size()/o.ElemSize
	for done := 0; done < n; {
		tag, err := q.freshTags(1)
		if err != nil {
			return err
		}
		pieces, count := kernels.Cut(start+done, start+n, length, t.foldLaunch)
		skipped := uint64(done * o.ElemSize)
		args := kernels.FoldArgs{
			Mode: k.mode.About(o.Center), Pieces: pieces, Leaf: uint64(into.End()), X: x.Addr() + skipped, Y: y.Addr() + skipped,
			Totals: uint64(view.Address(q.slots.onHost)), Slots: q.slots.onGPU, Arrivals: q.slots.counters(),
			Tag: tag, PartBits: uint32(t.partBits),
		}
		if err := q.launch(k, count<<t.partBits, 1, view.Of(&args)); err != nil {
			return err
		}
		for i, at := 0, 0; i < count; i, at = i+1, at+pieces.Len(at) {
			total, err := q.slots.await(i, o.PartialSize, t.spin)
			if err != nil {
				return err
			}
			into.Push(pieces.Len(at), total)
		}
		done += pieces.Leaves()
	}
	q.idle()
	return nil
}

// foldExact sums x into one partial on the GPU, as few times as the cover allows.
func (q *queue) foldExact(k *builtin, o *op.Op, into *tree.Cover, x device.Span) error {
	if err := q.needWork(); err != nil {
		return err
	}
	for x.Size() > 0 {
		n := min(x.Size()/o.ElemSize, kernels.ExactLeaves)
		if o.Order == op.Tree {
			n = tree.BlockLen(into.End(), into.End()+n)
		}
		args := kernels.ExactArgs{X: x.Addr(), Partial: q.work, Count: uint32(n)}
		blocks := min(ceilDiv(n, k.tile), q.shapes.exactBlocks*q.gpu.driver.Multiprocessors)
		if err := cmp.Or(q.clear(q.work, o.PartialSize), q.launch(k, blocks, 1, view.Of(&args))); err != nil {
			return err
		}
		total, err := q.fetch(q.work, o.PartialSize)
		if err != nil {
			return err
		}
		into.Push(n, total)
		x = x.Slice(n*o.ElemSize, x.Size())
	}
	return nil
}

func (q *queue) foldOnHost(o *op.Op, into *tree.Cover, x, y device.Span) error {
	srcs := []device.Span{x, y}
	if o.Form != op.Dot {
		srcs = srcs[:1]
	}
	return q.throughHost(o.ElemSize, nil, srcs, func(_, srcs []device.Span) error {
		return q.host.Fold(o, into, srcs[0], srcs[len(srcs)-1])
	})
}
