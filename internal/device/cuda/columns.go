package cuda

import (
	"cmp"
	"errors"

	"github.com/rankfold/rankfold/internal/arith/op"
	"github.com/rankfold/rankfold/internal/arith/tree"
	"github.com/rankfold/rankfold/internal/device"
	"github.com/rankfold/rankfold/internal/device/cuda/kernels"
	"github.com/rankfold/rankfold/internal/memory/view"
)

// combine launches a Combine or Prefixes kernel on spans that it can reach.
func (q *queue) combine(k *builtin, o *op.Op, dsts, srcs []device.Span, exclusive bool) error {
	count := srcs[0].Size() / o.ElemSize
	args := &q.combineArgs
	*args = kernels.CombineArgs{
		Mode: k.mode, Count: uint64(count), Srcs: uint32(len(srcs)), Dsts: uint32(len(dsts)), Exclusive: flag(exclusive),
	}
	if exclusive {
		o.Empty(args.Empty[:o.ResultSize])
	}

	q.table = q.table[:0]
	first, differences := srcs[0].Addr(), uint64(0)
	for _, spans := range [2][]device.Span{srcs, dsts} {
		for _, s := range spans {
			q.table = append(q.table, s.Addr())
			differences |= s.Addr() ^ first
		}
	}
	if copy(args.Few[:], q.table) < len(q.table) {
		if err := q.needWork(); err != nil {
			return err
		}
		// The driver has read pageable memory by the time it returns.
		table := view.Bytes(q.table)
		if err := q.copy(q.work, uint64(view.Address(table)), len(table)); err != nil {
			return err
		}
		args.Table = q.work
	}

	// Threads take packets where all the buffers reach a packet's boundary together.
	threads, perPacket := count, k.tile/k.threads
	if packetSize := uint64(perPacket * o.ElemSize); perPacket > 1 && differences%packetSize == 0 {
		head := min(int(-first%packetSize)/o.ElemSize, count)
		packets := (count - head) / perPacket
		args.Head, args.Packets = uint64(head), uint64(packets)
		threads -= packets * (perPacket - 1)
	}
	return q.launch(k, ceilDiv(threads, k.threads), 1, view.Of(args))
}

// rowsKernel returns the kernel for foldRows, or nil if the work is the host's.
func (q *queue) rowsKernel(o *op.Op) (*builtin, error) {
	if o.Order == op.Short {
		return q.named(kernels.ShortRows(o.Type))
	}
	return q.builtin(kernels.Rows, o)
}

// foldRows has a kernel total pieces of the rows, as many at a time as fit the scratch.
// A total that does not fit is put together from ranges of columns.
func (q *queue) foldRows(k *builtin, o *op.Op, into *tree.Cover, rows device.Span, count, stride int) error {
	if err := q.needWork(); err != nil {
		return err
	}
	size := into.Rule().Size
	width := size / o.PartialSize
	across := min(ceilPow2(width), k.threads)
	wanted := ceilDiv(q.shapes.rowsBlocks, ceilDiv(width, across))
	length := max(ceilPow2(ceilDiv(count, wanted)), q.shapes.rowsPerThread*k.threads/across)
	length = min(length, kernels.ColumnLeaves)
	const gridHeight = 1<<16 - 1
	limit, step := min(max(workSize/size, 1), gridHeight), workSize/o.PartialSize

	start := into.End()
	if o.Order != op.Tree {
		start = 0
	}
	for done := 0; done < count; {
		pieces, n := kernels.Cut(start+done, start+count, length, limit)
		args := kernels.RowsArgs{Mode: k.mode, Pieces: pieces, Stride: uint64(stride), Totals: q.work, Across: uint32(across)}
		totals := q.wide[:0]
		for column := 0; column < width; column += step {
			args.Rows = rows.Addr() + uint64(done*stride+column*o.ElemSize)
			args.Width = uint32(min(step, width-column))
			part, err := q.totalPieces(k, o, &args, n)
			if err != nil {
				return err
			}
			if width <= step {
				totals = part
			} else {
				totals = append(totals, part...)
				q.wide = totals
			}
		}
		for at := 0; at < pieces.Leaves(); at, totals = at+pieces.Len(at), totals[size:] {
			into.Push(pieces.Len(at), totals[:size])
		}
		done += pieces.Leaves()
	}
	return nil
}

func (q *queue) totalPieces(k *builtin, o *op.Op, args *kernels.RowsArgs, pieces int) ([]byte, error) {
	size := pieces * int(args.Width) * o.PartialSize
	if o.Kind == op.ExactSum && o.Order != op.Short {
		if err := q.clear(q.work, size); err != nil {
			return nil, err
		}
	}
	if err := q.launch(k, ceilDiv(int(args.Width), int(args.Across)), pieces, view.Of(args)); err != nil {
		return nil, err
	}
	return q.fetch(q.work, size)
}

var errNoRowsKernel = errors.New("a GPU keeps the totals of rows only for built-in operators other than ExactSum")

// TotalRows takes all rows as one piece, so that no second launch must merge pieces. To fill the GPU
// nevertheless, a block of threads takes fewer columns.
func (q *queue) TotalRows(o *op.Op, dst, rows device.Span) error {
	count, width, err := device.CountRows(o, dst, rows)
	if err := cmp.Or(err, checkOnGPU(dst, rows)); err != nil {
		return err
	}
	k, err := q.builtin(kernels.Rows, o)
	if err != nil {
		return q.gpu.explain(err)
	}
	if k == nil || o.Kind == op.ExactSum {
		return errNoRowsKernel
	}
	pieces, _ := kernels.Cut(0, count, count, 1)
	across := q.columnsInBlock(k, o, count, width)
	for column := 0; column < width; column += q.shapes.rowsLaunch {
		columns := min(width-column, q.shapes.rowsLaunch)
		q.rowsArgs = kernels.RowsArgs{
			Mode: k.mode, Pieces: pieces, Rows: rows.Addr() + uint64(column*o.ElemSize), Stride: uint64(width * o.ElemSize),
			Totals: dst.Addr() + uint64(column*o.PartialSize), Width: uint32(columns), Across: uint32(across),
		}
		if err := q.launch(k, ceilDiv(columns, across), 1, view.Of(&q.rowsArgs)); err != nil {
			return q.gpu.explain(err)
		}
	}
	return nil
}

// columnsInBlock returns how many columns a block of threads takes in a TotalRows: a power of two.
func (q *queue) columnsInBlock(k *builtin, o *op.Op, count, width int) int {
	const loadsInFlight = 4
	filling := ceilPow2(ceilDiv(width, q.shapes.rowsBlocks)) // gives as many blocks as are wanted
	coalesced := q.shapes.leastRowsRun / o.ElemSize          // reads whole sectors of memory
	busy := k.threads * loadsInFlight / count                // leaves no thread short of rows
	return min(max(filling, coalesced, busy), k.threads)
}

// A column of a TotalRows must fit a thread's cover.
const _ uint = kernels.ColumnLeaves - device.MostTotalRows

// foldRowsOnHost downloads runs of rows, gaps included, that fill a chunk.
func (q *queue) foldRowsOnHost(o *op.Op, into *tree.Cover, rows device.Span, count, stride int) error {
	rowSize := into.Rule().Size / o.PartialSize * o.ElemSize
	each := min(max(q.shapes.chunk-rowSize, 0)/max(stride, 1)+1, count)
	extent := func(i int) (n, size int) {
		n = min(each, count-i*each)
		return n, (n-1)*stride + rowSize
	}
	_, largest := extent(0)
	download := func(i int, b *stageBuffer) error {
		_, size := extent(i)
		return q.copy(b.addr(0), rows.Addr()+uint64(i*each*stride), size)
	}
	return q.pipeline(ceilDiv(count, each), largest, download, func(i int, b *stageBuffer) error {
		n, size := extent(i)
		return q.host.FoldRows(o, into, device.HostSpan(b.memory[:size]), n, stride)
	})
}
