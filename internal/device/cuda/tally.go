package cuda

import (
	"cmp"

	"github.com/rankfold/rankfold/internal/arith/op"
	"github.com/rankfold/rankfold/internal/device"
	"github.com/rankfold/rankfold/internal/device/cuda/kernels"
	"github.com/rankfold/rankfold/internal/memory/view"
)

// tallyKernel returns a kernel that works on tables, once it has checked that it can reach the spans.
func (q *queue) tallyKernel(name string, spans ...device.Span) (*builtin, error) {
	if err := checkOnGPU(spans...); err != nil {
		return nil, err
	}
	k, err := q.named(kernels.TallyFile, name)
	if err == nil {
		err = q.needWork()
	}
	return k, q.gpu.explain(err)
}

func (q *queue) Survey(t op.Type, seen *device.Exponents, values device.Span) error {
	if !t.IsFloat() || values.Size()%t.Size() != 0 {
		return device.ErrSizes
	}
	k, err := q.tallyKernel(kernels.SurveyName(t), values)
	if err != nil || values.Size() == 0 {
		return err
	}
	count, all := values.Size()/t.Size(), seen.Finite(t)
	args := kernels.SurveyArgs{Values: values.Addr(), Seen: q.work, Count: uint64(count)}
	blocks := min(ceilDiv(count, k.tile), q.shapes.tallyBlocks*q.gpu.driver.Multiprocessors)
	if err := cmp.Or(q.clear(q.work, len(all)), q.launch(k, blocks, 1, view.Of(&args))); err != nil {
		return q.gpu.explain(err)
	}
	found, err := q.fetch(q.work, len(all))
	for exponent, occurs := range found {
		all[exponent] |= occurs
	}
	return q.gpu.explain(err)
}

func (q *queue) Tally(t *device.Tally, table device.Span, index device.Words, values device.Span) (bool, error) {
	if err := t.CheckTally(table, index, values); err != nil {
		return false, err
	}
	name, mode := kernels.TallyName(t.Op.Kind, t.Op.Type)
	k, err := q.tallyKernel(name, table, index.Span, values)
	if err != nil || index.Len() == 0 || table.Size() == 0 {
		return err == nil && index.Len() == 0, err
	}
	rows := table.Size() / t.CellSize() / t.Width
	args := kernels.TallyArgs{
		Mode: mode, Scale: kernels.ScaleOf(&t.Scale), Table: table.Addr(), OutOfRange: q.work,
		Width: uint32(t.Width), WideIndex: flag(index.Type.Size() == 8), Rows: uint32(rows),
	}
	cache := q.cacheFor(rows * t.Width)
	args.CacheSlots = uint32(cache.slots)
	if cache.slots > q.shapes.tallySlots {
		err = q.gpu.driver.AllowShared(k.handle, q.gpu.driver.SharedMemory)
	}
	err = cmp.Or(err, q.clear(args.OutOfRange, 4))
	step := ceilDiv(rows, q.windowsOf(t, table.Size(), index.Len()))
	for start := 0; start < rows && err == nil; start += step {
		args.WindowStart, args.WindowRows = uint32(start), uint32(min(step, rows-start))
		err = q.tallyWindow(k, &args, cache, index, values)
	}
	if err != nil {
		return false, q.gpu.explain(err)
	}
	outOfRange, err := q.fetch(args.OutOfRange, 4)
	return err == nil && outOfRange[0] == 0, q.gpu.explain(err)
}

// A tallyCache is the part of a table that each block of threads adds up in shared memory.
type tallyCache struct {
	slots  int
	blocks int // that a multiprocessor holds
	most   int // values for each block
}

// cacheFor gives one block all of a multiprocessor's shared memory if that holds a good part of the cells.
func (q *queue) cacheFor(cells int) tallyCache {
	room := q.gpu.driver.SharedMemory / kernels.CacheSlotBytes
	if cells <= q.shapes.tallySlots || room < 2*q.shapes.tallySlots || cells > room*q.shapes.tallyReach {
		return tallyCache{q.shapes.tallySlots, q.shapes.tallyBlocks, q.shapes.tallyMost}
	}
	return tallyCache{primeAtMost(room), 1, kernels.TallyValues}
}

func primeAtMost(n int) int {
	for divisor := 2; divisor*divisor <= n; divisor++ {
		if n%divisor == 0 {
			return primeAtMost(n - 1)
		}
	}
	return n
}

// windowsOf returns in how many passes over the pairs to fill a table. Atomics are several times
// faster on a window that stays in the GPU's cache. That gains nothing if a row fills a line of
// it, or if few lines are met twice.
func (q *queue) windowsOf(t *device.Tally, tableSize, pairs int) int {
	const lineSize = 64
	windows := ceilDiv(tableSize, q.shapes.tallyWindow)
	if windows > q.shapes.tallyWindows || t.Width*t.CellSize() > lineSize || pairs < tableSize/lineSize {
		return 1
	}
	return windows
}

// tallyWindow makes one pass over the pairs.
func (q *queue) tallyWindow(k *builtin, args *kernels.TallyArgs, cache tallyCache, index device.Words, values device.Span) error {
	width, rowSize := int(args.Width), values.Size()/index.Len()
	step := max(q.shapes.tallyLaunch/width, 1)
	for first := 0; first < index.Len(); first += step {
		count := min(step, index.Len()-first) * width
		args.Index = index.Addr() + uint64(first*index.Type.Size())
		if rowSize > 0 {
			args.Values = values.Addr() + uint64(first*rowSize)
		}
		// The blocks come in whole waves, so that no multiprocessor idles at the end.
		wave := cache.blocks * q.gpu.driver.Multiprocessors
		each := ceilDiv(count, wave*ceilDiv(count, wave*cache.most)*k.tile) * k.tile
		args.Count, args.Each = uint32(count), uint32(each)
		if err := q.launchSharing(k, ceilDiv(count, each), 1, cache.slots*kernels.CacheSlotBytes, view.Of(args)); err != nil {
			return err
		}
	}
	return nil
}

func (q *queue) Round(t *device.Tally, dst, tables device.Span, accumulate bool) error {
	if err := t.CheckRound(dst, tables); err != nil {
		return err
	}
	k, err := q.tallyKernel(kernels.RoundName(t.Op.Type), dst, tables)
	if err != nil || dst.Size() == 0 {
		return err
	}
	cells := dst.Size() / t.Op.ElemSize
	args := kernels.RoundArgs{
		Scale: kernels.ScaleOf(&t.Scale), Dst: dst.Addr(), Tables: tables.Addr(),
		Cells: uint32(cells), TableCount: uint32(tables.Size() / t.CellSize() / cells), Accumulate: flag(accumulate),
	}
	return q.gpu.explain(q.launch(k, ceilDiv(cells, k.tile), 1, view.Of(&args)))
}
