package engine

import (
	"encoding/binary"

	"github.com/rankfold/rankfold/internal/arith/op"
	"github.com/rankfold/rankfold/internal/arith/tree"
	"github.com/rankfold/rankfold/internal/device"
	"github.com/rankfold/rankfold/internal/engine/exchange"
	"github.com/rankfold/rankfold/internal/engine/gpushare"
	"github.com/rankfold/rankfold/internal/tuning"
	"github.com/rankfold/rankfold/kernels/cpu"
)

// Most operators' partials are plain accumulators, and are merged by an operator on that type that
// lifts and finishes them as they are. So a GPU can keep wide totals in its own memory, and needs
// only TotalRows, Combine and Convert for them.

// canReside reports whether the totals of rows on a GPU stay there.
func canReside(o *op.Op, width int) bool {
	return o.Kind != op.MeanIgnoreNaN && o.Kind != op.ExactSum && width*o.ElemSize >= tuning.LeastResidentRow
}

// onAccumulators returns the operator whose results are the partials of o's leaves, once those are
// widened, and the one that merges such partials.
func onAccumulators(o *op.Op) (lifting, merging *op.Op) {
	of := func(kind op.Kind) *op.Op { return cpu.Builtin(kind, o.Type.Accumulator(), op.Plain, op.Tree) }
	switch o.Kind {
	case op.Mean:
		return of(op.Sum), of(op.Sum)
	case op.SumIgnoreNaN: // a NaN that infinities have made must stay
		return of(op.SumIgnoreNaN), of(op.Sum)
	}
	return of(o.Kind), of(o.Kind)
}

// A gpuCover is a cover of rows of partials on a GPU. Its totals on the host are their addresses,
// and a merge overwrites its left operand.
type gpuCover struct {
	tree.Cover
	dev      device.Device
	merging  *op.Op
	size     int   // of a row
	err      error // the first of any merge
	address  [8]byte
	operands [2]device.Span
}

func (c *gpuCover) reset(dev device.Device, merging *op.Op, width, at int) {
	c.dev, c.merging, c.size, c.err = dev, merging, width*merging.ElemSize, nil
	c.Reset(tree.Rule{Merger: c, Size: len(c.address), Flat: merging.Order != op.Tree}, at)
}

func (c *gpuCover) rowAt(address []byte) device.Span {
	return device.GPUSpan(binary.LittleEndian.Uint64(address), c.size)
}

// Merge implements tree.Merger.
func (c *gpuCover) Merge(dst, left, right []byte) {
	c.operands = [2]device.Span{c.rowAt(left), c.rowAt(right)}
	c.err = firstError(c.err, c.dev.Combine(c.merging, c.operands[:1], c.operands[:]))
	copy(dst, left)
}

func (c *gpuCover) push(leaves int, row device.Span) error {
	binary.LittleEndian.PutUint64(c.address[:], row.Addr())
	c.Push(leaves, c.address[:])
	return c.err
}

// depth returns the number of totals.
func (c *gpuCover) depth() int { return len(c.Totals()) / len(c.address) }

// resident are totals on a GPU. That of block i is in slot i of one allocation, which a leader can map.
type resident struct {
	*Accumulator
	lifting, merging *op.Op
	cover            gpuCover
	slots            device.Span
	freeSlots        func() error
	spans            []device.Span
	staged           device.Scratch
}

func newResident(a *Accumulator) *resident {
	r := &resident{Accumulator: a, freeSlots: func() error { return nil }}
	r.lifting, r.merging = onAccumulators(a.op)
	return r
}

// slotBytes returns the distance between slots, which keeps wide loads aligned.
func (r *resident) slotBytes() int { return chunksIn(r.cover.size, 256) * 256 }

func (r *resident) slot(slots device.Span, i int) device.Span {
	return extent{i * r.slotBytes(), r.cover.size}.of(slots, 1)
}

func (r *resident) inUse() device.Span { return r.slots.Slice(0, r.cover.depth()*r.slotBytes()) }

func (r *resident) reset() { r.cover.reset(r.dev, r.merging, r.width, r.rows.at) }

func (r *resident) free() error { return r.freeSlots() }

func (r *resident) add(rows device.Span, count int) error {
	for done := 0; done < count; {
		n := tree.BlockLen(r.cover.End(), r.cover.End()+min(count-done, device.MostTotalRows))
		if err := r.addBlock(extent{done, n}.of(rows, r.rowBytes()), n); err != nil {
			return err
		}
		done += n
	}
	return nil
}

// isWidened reports whether the rows are halves, whose totals are float32s.
func (r *resident) isWidened() bool { return r.op.Type != r.lifting.Type }

func (r *resident) addBlock(rows device.Span, count int) error {
	arePartials := r.lifting == r.merging && !r.isWidened()
	isMergedAtOnce := r.cover.Rule().Count(r.cover.Start(), r.cover.End()+count) <= r.cover.depth()
	if count == 1 && arePartials && isMergedAtOnce {
		return r.cover.push(1, rows) // a right operand is only read
	}
	slot, err := r.nextSlot()
	if err != nil {
		return err
	}
	if err := r.total(slot, rows, count); err != nil {
		return err
	}
	return r.cover.push(count, slot)
}

// total folds a block of rows. TotalRows suits most, since its threads share a column. For very few
// rows or small elements, Convert and Combine are faster: they load whole vectors.
func (r *resident) total(dst, rows device.Span, count int) error {
	mostCombined := tuning.MostCombinedRows
	if r.op.ElemSize < tuning.LeastTotalledElem {
		mostCombined = tuning.GPUSharedRows
	}
	switch {
	case r.isWidened() && count == 1:
		return r.widen(dst, rows)
	case r.isWidened() || count > mostCombined:
		return r.dev.TotalRows(r.op, dst, rows)
	default:
		return r.combine(dst, rows, count)
	}
}

func (r *resident) widen(dst, row device.Span) error {
	err := r.dev.Convert(dst, row, device.Conversion{To: r.lifting.Type, From: r.op.Type})
	if err != nil || r.lifting.Kind == op.Sum {
		return err
	}
	return r.combine(dst, dst, 1)
}

func (r *resident) combine(dst, rows device.Span, count int) error {
	r.spans = append(r.spans[:0], dst)
	for i := range count {
		r.spans = append(r.spans, extent{i, 1}.of(rows, dst.Size()))
	}
	return r.dev.Combine(r.lifting, r.spans[:1], r.spans[1:])
}

// nextSlot returns the first that is not in use. If there is none, the totals move to more memory.
func (r *resident) nextSlot() (device.Span, error) {
	old, depth := r.inUse(), r.cover.depth()
	if old.Size() < r.slots.Size() {
		return r.slot(r.slots, depth), nil
	}
	slots, free, err := r.gpu.Alloc(old.Size() + r.slotBytes())
	if err != nil {
		return device.Span{}, err
	}
	err = firstError(device.CopyNow(r.dev, slots.Slice(0, old.Size()), old), r.freeSlots())
	r.slots, r.freeSlots = slots, free
	for i := range depth {
		binary.LittleEndian.PutUint64(r.cover.Totals()[i*len(r.cover.address):], r.slot(slots, i).Addr())
	}
	return r.slot(slots, depth), err
}

func (r *resident) extend(o *op.Op, into *tree.Cover, part extent) error {
	for block, leaves := range blocksOf(into.Rule(), r.rows) {
		total, err := r.staged.Read(r.dev, part.of(r.slot(r.slots, block), o.PartialSize))
		if err != nil {
			return err
		}
		into.Push(leaves, total)
	}
	return nil
}

// mergeShared is a leader's work on accumulators: it merges some columns of all ranks' totals where
// they lie, which uses them up, and writes every rank's results.
func (r *columns) mergeShared(g *gpushare.Group, part extent) error {
	if part.size == 0 {
		return nil
	}
	own, all := r.folded.totals.(*resident), workspaceOf[gpuCover](r.call)
	all.reset(r.dev, own.merging, part.size, 0)
	r.dsts = r.dsts[:0]
	for rank, slots := range g.Seconds {
		rows := r.rowsOf(extent{rank, 1})
		if slots.Size() != all.Rule().Count(rows.at, rows.end())*own.slotBytes() || g.Firsts[rank].Size() != r.dst.Size() {
			return exchange.ErrProtocol
		}
		for block, leaves := range blocksOf(all.Rule(), rows) {
			if err := all.push(leaves, part.of(own.slot(slots, block), r.op.PartialSize)); err != nil {
				return err
			}
		}
		r.dsts = append(r.dsts, part.of(g.Firsts[rank], r.op.ElemSize))
	}
	r.srcs = append(r.srcs[:0], all.rowAt(all.Total(all.address[:])))
	if all.err != nil {
		return all.err
	}
	return r.finishShared(own.merging)
}

// finishShared turns the one row of partials in r.srcs into the results in each of r.dsts.
func (r *columns) finishShared(merging *op.Op) error {
	if r.op.Kind != op.Mean && r.op.Type == merging.Type {
		return r.dev.Combine(merging, r.dsts, r.srcs)
	}
	finish := device.Conversion{To: r.op.Type, From: merging.Type}
	if r.op.Kind == op.Mean {
		finish.Count = r.leaves()
	}
	for _, dst := range r.dsts {
		if err := r.dev.Convert(dst, r.srcs[0], finish); err != nil {
			return err
		}
	}
	return nil
}
