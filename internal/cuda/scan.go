package cuda

import (
	"math"
	"math/bits"

	"github.com/rankfold/rankfold/internal/device"
	"github.com/rankfold/rankfold/internal/op"
	"github.com/rankfold/rankfold/internal/tree"
	kernels "github.com/rankfold/rankfold/kernels/cuda"
)

// scanState is what a scan's tiles meet through. Tags keep one call's slots apart from
// another's, so nothing is cleared between calls.
type scanState struct {
	slots uint64 // on the GPU; the counter of tiles follows them
	tag   uint32 // the last one used, or 0 if the slots need clearing
	args  kernels.ScanArgs
}

// scanTags returns the first of n tags that no slot holds.
func (q *queue) scanTags(n int) (first uint32, err error) {
	const size = kernels.ScanSlotBytes + 4
	s := &q.scans
	if s.slots == 0 {
		if s.slots, err = q.gpu.driver.Alloc(size); err != nil {
			return 0, err
		}
	}
	if s.tag == 0 || int(s.tag)+n > math.MaxUint32 {
		if err := q.clear(s.slots, size); err != nil {
			return 0, err
		}
		s.tag = 0
	}
	first = s.tag + 1
	s.tag += uint32(n)
	return first, nil
}

func (q *queue) scan(k *builtin, o *op.Op, before *tree.Cover, dst, src device.Span, exclusive bool) error {
	start, carried := numbering(o, before.End(), src), before.End()
	if o.Order != op.Tree && !before.Empty() {
		// A flat cover's one total poses as a block of whole tiles.
		start, carried = start+k.tile, k.tile
	}
	end := start + src.Size()/o.ElemSize
	first, last := start/k.tile, (end-1)/k.tile
	firstLap := first / kernels.ScanRing
	tag, err := q.scanTags(last/kernels.ScanRing - firstLap + 1)
	if err != nil {
		return err
	}

	args := &q.scans.args
	args.Mode, args.Src, args.Dst = k.mode, src.Addr(), dst.Addr()
	args.Start, args.End, args.Carried = uint64(start), uint64(end), uint64(carried)
	args.Slots, args.Tickets = q.scans.slots, q.scans.slots+kernels.ScanSlotBytes
	args.Tag, args.Exclusive = tag-uint32(firstLap), flag(exclusive)
	args.Ahead = uint32(q.tuning.scanAhead / (k.tile * o.ElemSize))
	args.Stride = uint32(q.tuning.scanStride)
	o.Empty(args.Empty[:o.ResultSize])
	for totals := before.Totals(); len(totals) > 0; totals = totals[o.PartialSize:] {
		bit := bits.Len(uint(carried)) - 1
		copy(args.Carry[bit*o.PartialSize:], totals[:o.PartialSize])
		carried -= 1 << bit
	}

	for tile := first; tile <= last; tile += q.tuning.scanLaunch {
		args.FirstTile = uint64(tile)
		if err := q.launch(k, min(last+1-tile, q.tuning.scanLaunch), 1, args.Bytes(o.PartialSize)); err != nil {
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
		if left -= srcs[0].Size(); left > 0 {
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
