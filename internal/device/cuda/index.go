package cuda

import (
	"cmp"
	"fmt"
	"math"
	"math/bits"

	"github.com/rankfold/rankfold/internal/device"
	"github.com/rankfold/rankfold/internal/device/cuda/kernels"
	"github.com/rankfold/rankfold/internal/memory/layout"
	"github.com/rankfold/rankfold/internal/memory/view"
)

// launchOver launches a kernel of index.cu whose blocks share so many items out among themselves.
func (q *queue) launchOver(items int, name string, args []byte) error {
	if items == 0 {
		return nil
	}
	k, err := q.named("index", name)
	if err == nil {
		err = q.launch(k, min(ceilDiv(items, k.tile), q.shapes.indexGrid), 1, args)
	}
	return q.gpu.explain(err)
}

// zeroedRoom is room, with zeros.
func (q *queue) zeroedRoom(size int) (uint64, error) {
	if q.closed {
		return 0, errClosed
	}
	at, err := q.room(size)
	if err == nil {
		err = q.clear(at, size)
	}
	return at, q.gpu.explain(err)
}

// result waits for the kernels, and returns the number that they have left at an address.
func (q *queue) result(at uint64) (number int, err error) {
	err = q.Copy(device.HostSpan(view.Of(&number)), device.GPUSpan(at, 8))
	return number, err
}

func (q *queue) FirstOutside(w device.Words, limit int) (int, error) {
	if limit <= 0 {
		return min(w.Len()-1, 0), nil
	}
	// The kernel compares without a sign, so negative words must lie above the largest that it lets pass.
	largest := uint64(math.MaxUint64) >> (64 - 8*w.Type.Size())
	if w.Type.IsSigned() {
		largest /= 2
	}
	return q.findFirst("first_outside_", w, min(uint64(limit-1), largest))
}

func (q *queue) FirstDescent(w device.Words) (int, error) {
	return q.findFirst("first_descent_", w, device.Ordinal(w.Type, 0))
}

func (q *queue) findFirst(kernel string, w device.Words, operand uint64) (int, error) {
	if err := checkOnGPU(w.Span); err != nil || w.Len() == 0 {
		return -1, err
	}
	found, err := q.zeroedRoom(8)
	if err != nil {
		return -1, err
	}
	args := kernels.FindArgs{Words: w.Addr(), Count: uint64(w.Len()), Operand: operand, Found: found}
	if err := q.launchOver(w.Len(), fmt.Sprint(kernel, w.Type.Size()), view.Of(&args)); err != nil {
		return -1, err
	}
	complement, err := q.result(found)
	return ^complement, err
}

func (q *queue) Count(dst device.Words) error {
	if err := checkOnGPU(dst.Span); err != nil {
		return err
	}
	return q.launchOver(dst.Len(), "count_up", view.Of(&kernels.CountUpArgs{Dst: kernels.AnyWordsOf(dst), Count: uint64(dst.Len())}))
}

func (q *queue) Fill(dst device.Span, pattern []byte) error {
	if err := cmp.Or(device.CheckPattern(dst, pattern), checkOnGPU(dst)); err != nil {
		return err
	}
	args := kernels.FillArgs{Start: dst.Addr(), End: dst.Addr() + uint64(dst.Size())}
	for i := range args.Pattern {
		args.Pattern[(dst.Addr()+uint64(i))%16] = pattern[i%len(pattern)]
	}
	return q.launchOver(dst.Size(), "fill", view.Of(&args))
}

func (q *queue) Gather(dst, src device.Span, index device.Words, first, rowBytes int) error {
	return q.moveRows("gather_", dst, src, index, first, rowBytes)
}

func (q *queue) Scatter(dst, src device.Span, index device.Words, first, rowBytes int) error {
	return q.moveRows("scatter_", src, dst, index, first, rowBytes)
}

// moveRows launches the kernel for the widest word that every row is made of.
func (q *queue) moveRows(kernel string, packed, spread device.Span, index device.Words, first, rowBytes int) error {
	if err := cmp.Or(device.CheckRows(packed, index, rowBytes), checkOnGPU(packed, spread, index.Span)); err != nil {
		return err
	}
	wordBits := min(bits.TrailingZeros64(packed.Addr()|spread.Addr()|uint64(rowBytes)), kernels.MaxWordBits)
	args := kernels.MoveRowsArgs{
		Packed: packed.Addr(), Spread: spread.Addr(), Index: kernels.AnyWordsOf(index),
		First: uint64(first), Width: uint64(rowBytes >> wordBits), Count: uint64(index.Len()),
	}
	return q.launchOver(packed.Size()>>wordBits, fmt.Sprint(kernel, 1<<wordBits), view.Of(&args))
}

func (q *queue) Distinct(keys, offsets, w device.Words) (runs int, err error) {
	room := min(keys.Len(), offsets.Len()-1)
	if keys.Type != w.Type || room < 0 {
		return 0, device.ErrSizes
	}
	if err := checkOnGPU(keys.Span, offsets.Span, w.Span); err != nil {
		return 0, err
	}
	if w.Len() == 0 {
		return 0, q.Count(offsets.Part(0, 1))
	}
	k, err := q.named("index", fmt.Sprint("distinct_", w.Type.Size()))
	if err != nil {
		return 0, q.gpu.explain(err)
	}
	tiles := ceilDiv(w.Len(), k.tile)
	scratch, err := q.zeroedRoom(8 * (2 + tiles))
	if err != nil {
		return 0, err
	}
	args := kernels.DistinctArgs{
		Words: w.Addr(), Count: uint64(w.Len()), Keys: keys.Addr(), Offsets: kernels.AnyWordsOf(offsets), Room: uint64(room),
		Runs: scratch, Tickets: scratch + 8, Statuses: scratch + 16,
	}
	if err := q.launch(k, tiles, 1, view.Of(&args)); err != nil {
		return 0, q.gpu.explain(err)
	}
	if runs, err = q.result(args.Runs); runs > room {
		return 0, device.ErrSizes
	}
	return runs, err
}

func (q *queue) Locate(dst device.Span, rows device.Words, width int, l *layout.Layout, stride int) error {
	if err := cmp.Or(device.CheckRows(dst, rows, 8*width), checkOnGPU(dst, rows.Span)); err != nil || dst.Size() == 0 {
		return err
	}
	table := make([]int, 2*l.Ranks())
	origins, starts := table[:l.Ranks()], table[l.Ranks():]
	for rank := range origins {
		origins[rank] = rank * stride
		if l.Block() == 0 {
			starts[rank], _ = l.Run(rank, 0)
		} else {
			origins[rank] -= l.Stored(rank, 0)
		}
	}
	uploaded, err := q.uploadTable(view.Bytes(table))
	if err != nil {
		return err
	}
	args := kernels.LocateArgs{
		Dst: dst.Addr(), Rows: kernels.AnyWordsOf(rows), Count: uint64(rows.Len()), Width: uint64(width),
		Ranks: uint64(l.Ranks()), Block: uint64(l.Block()), Offset: uint64(l.Offset()), Table: uploaded.Addr(),
	}
	return q.launchOver(rows.Len()*width, "locate", view.Of(&args))
}
