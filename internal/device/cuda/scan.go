package cuda

import (
	"math/bits"

	"github.com/rankfold/rankfold/internal/arith/op"
	"github.com/rankfold/rankfold/internal/arith/tree"
	"github.com/rankfold/rankfold/internal/device"
	"github.com/rankfold/rankfold/internal/device/cuda/kernels"
)

func (q *queue) scan(k *builtin, o *op.Op, before *tree.Cover, dst, src device.Span, exclusive bool) error {
	start, carried := numbering(o, before.End(), src), before.End()
	if o.Order != op.Tree && !before.Empty() {
		// A flat cover's one total poses as a block of whole tiles.
		start, carried = start+k.tile, k.tile
	}
	end := start + src.Size()/o.ElemSize
	first, last := start/k.tile, (end-1)/k.tile
	firstLap := first / kernels.ScanRing
	tag, err := q.freshTags(last/kernels.ScanRing - firstLap + 1)
	if err != nil {
		return err
	}

	args := &q.scanArgs
	args.Mode, args.Src, args.Dst = k.mode, src.Addr(), dst.Addr()
	args.Start, args.End, args.Carried = uint64(start), uint64(end), uint64(carried)
	args.Slots, args.Tickets = q.slots.onGPU, q.slots.counters()
	args.Tag, args.Exclusive = tag-uint32(firstLap), flag(exclusive)
	o.Empty(args.Empty[:o.ResultSize])
	for totals := before.Totals(); len(totals) > 0; totals = totals[o.PartialSize:] {
		bit := bits.Len(uint(carried)) - 1
		copy(args.Carry[bit*o.PartialSize:], totals[:o.PartialSize])
		carried -= 1 << bit
	}

	for tile := first; tile <= last; tile += q.shapes.scanLaunch {
		args.FirstTile = uint64(tile)
		if err := q.launch(k, min(last+1-tile, q.shapes.scanLaunch), 1, args.Bytes(o.PartialSize)); err != nil {
			return err
		}
	}
	return nil
}

func (q *queue) scanOnHost(o *op.Op, before *tree.Cover, dst, src device.Span, exclusive bool) error {
	scanned, next := &q.running[0], &q.running[1]
	scanned.Set(before)
	left := src.Size()
	return q.throughHost(o.ElemSize, []device.Span{dst}, []device.Span{src}, func(dsts, srcs []device.Span) error {
		// The chunk is folded first, since its scan may overwrite it.
		left -= srcs[0].Size()
		if left > 0 {
			next.Set(scanned)
			if err := q.host.Fold(o, next, srcs[0], device.Span{}); err != nil {
				return err
			}
		}
		err := q.host.Scan(o, scanned, dsts[0], srcs[0], exclusive)
		scanned, next = next, scanned
		return err
	})
}

func flag(set bool) uint32 {
	if set {
		return 1
	}
	return 0
}
