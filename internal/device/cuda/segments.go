package cuda

import (
	"errors"
	"math"

	"github.com/rankfold/rankfold/internal/arith/op"
	"github.com/rankfold/rankfold/internal/device"
	"github.com/rankfold/rankfold/internal/device/cuda/kernels"
	"github.com/rankfold/rankfold/internal/memory/view"
)

var errNoSegmentKernel = errors.New("segments take only built-in operators on a GPU")

func (q *queue) FoldSegments(o *op.Op, dst, src device.Span, f *device.SegmentFold) error {
	rows, fit := f.Rows(o, dst, src)
	if !fit {
		return device.ErrSizes
	}
	if dst.Size() == 0 {
		return nil
	}
	results := kernels.Results{Dst: dst.Addr(), Seeds: addressOf(f.Seeds), Partials: uint64(flag(f.Partials))}
	o.Empty(results.Empty[:o.ResultSize])
	shape := kernels.FoldSegments
	if f.Width > 1 || f.Order.Size() > 0 || o.Kind == op.ExactSum || rows == 0 {
		shape = kernels.SegmentRows
	}
	if f.Partials && o.Kind == op.Mean { // whose partial is a sum's
		o = &op.Op{Kind: op.Sum, Type: o.Type, PartialSize: o.PartialSize}
	}
	k, err := q.segmentKernel(shape, o, dst, src, f.Offsets.Span, f.Order.Span, f.Seeds)
	if err != nil {
		return err
	}
	if shape == kernels.SegmentRows {
		return q.gpu.explain(q.foldSegmentRows(k, o, &kernels.SegmentRowsArgs{
			Segments: segmentsOf(&f.Segments, rows), Results: results, Src: src.Addr(), Order: indicesOf(f.Order), Width: uint64(f.Width),
		}))
	}
	return q.gpu.explain(q.segmentTiles(k, &kernels.SegmentArgs{Segments: segmentsOf(&f.Segments, rows), Results: results, Src: src.Addr()}))
}

func (q *queue) ScanSegments(o *op.Op, dst, src device.Span, s *device.Segments, exclusive bool) error {
	if !fit(o, src, dst) || !s.Fit(src.Size()/o.ElemSize) {
		return device.ErrSizes
	}
	if src.Size() == 0 {
		return nil
	}
	k, err := q.segmentKernel(kernels.ScanSegments, o, dst, src, s.Offsets.Span)
	if err != nil {
		return err
	}
	args := kernels.SegmentArgs{Segments: segmentsOf(s, src.Size()/o.ElemSize), Src: src.Addr(), Exclusive: flag(exclusive)}
	args.Dst = dst.Addr()
	o.Empty(args.Empty[:o.ResultSize])
	return q.gpu.explain(q.segmentTiles(k, &args))
}

func (q *queue) segmentKernel(shape kernels.Shape, o *op.Op, spans ...device.Span) (*builtin, error) {
	k, err := q.builtin(shape, o)
	if err != nil {
		return nil, q.gpu.explain(err)
	}
	if k == nil {
		return nil, errNoSegmentKernel
	}
	return k, checkOnGPU(spans...)
}

// addressOf returns 0 for an empty span.
func addressOf(s device.Span) uint64 {
	if s.Size() == 0 {
		return 0
	}
	return s.Addr()
}

func indicesOf(w device.Words) kernels.Indices {
	return kernels.Indices{At: addressOf(w.Span), Wide: uint64(w.Type.Size() / 8)}
}

func segmentsOf(s *device.Segments, rows int) kernels.Segments {
	all := kernels.Segments{First: uint64(s.First), Length: uint64(s.Length), Count: uint64(s.Count(rows)), Rows: uint64(rows)}
	if s.Length == 0 {
		all.Offsets = indicesOf(s.Offsets)
	}
	return all
}

// segmentTiles launches a block of threads for each tile, after making the tables that tiles need.
func (q *queue) segmentTiles(k *builtin, args *kernels.SegmentArgs) error {
	length, stride := int(args.Length), k.tile
	areShort := 0 < length && length <= k.tile
	if areShort {
		stride -= k.tile % length // so that a tile is one batch
	}
	tiles := ceilDiv(int(args.Rows), stride)
	args.Mode, args.Stride = k.mode, uint32(stride)
	if !areShort {
		const upperLevels, slotBytes, ticketBytes = 7, 6 * 8, 256
		cuts, slots := 2*tiles+1, (tiles+upperLevels*(tiles/32+1))*slotBytes
		tables, err := q.room(ticketBytes + slots + cuts*kernels.CutBytes)
		if err != nil {
			return err
		}
		args.Tickets, args.Slots = tables, tables+ticketBytes
		if err := q.clear(tables, ticketBytes+slots); err != nil {
			return err
		}
		if length == 0 {
			args.Cuts = args.Slots + uint64(slots)
			if err := q.findCuts(args, cuts); err != nil {
				return err
			}
		}
	}
	return q.launch(k, tiles, 1, view.Of(args))
}

func (q *queue) findCuts(tiles *kernels.SegmentArgs, count int) error {
	k, err := q.named(kernels.CutFinderFile, kernels.CutFinder)
	if err != nil {
		return err
	}
	args := kernels.CutsArgs{Segments: tiles.Segments, Cuts: tiles.Cuts, Count: uint64(count), PieceLength: tiles.Stride}
	return q.launch(k, ceilDiv(count, k.threads), 1, view.Of(&args))
}

// foldSegmentRows takes pieces of about the square root of the rows, which evens out the longest
// walks of its two launches.
func (q *queue) foldSegmentRows(k *builtin, o *op.Op, args *kernels.SegmentRowsArgs) (err error) {
	const leastPiece, widestPartial = 256, 24
	rows, width := int(args.Rows), int(args.Width)
	piece := max(ceilPow2(int(math.Sqrt(float64(rows)))+1), leastPiece)
	if piece > kernels.ColumnLeaves {
		return errors.New("a GPU folds at most 2^34 rows in segments at once")
	}
	args.Mode, args.PieceLength = k.mode, uint64(piece)
	if followed := rows / piece * width; followed > 0 && (args.Length == 0 || int(args.Length) > piece) {
		args.IsFirstLaunch = 1
		args.Totals, err = q.room(followed * max(o.PartialSize, widestPartial))
		if err == nil {
			err = q.launch(k, ceilDiv(followed, k.threads), 1, view.Of(args))
		}
		args.IsFirstLaunch = 0
	}
	if err != nil {
		return err
	}
	return q.launch(k, ceilDiv(int(args.Count)*width, k.threads), 1, view.Of(args))
}
