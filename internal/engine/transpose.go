package engine

import (
	"context"
	"math/bits"

	"github.com/rankfold/rankfold/internal/device"
	"github.com/rankfold/rankfold/internal/engine/exchange"
	"github.com/rankfold/rankfold/internal/engine/signature"
	"github.com/rankfold/rankfold/internal/fault"
	"github.com/rankfold/rankfold/internal/memory/layout"
	"github.com/rankfold/rankfold/internal/tuning"
)

// A transposition works on arrays of which each rank holds one run; others are first copied into
// runs. A run is a few boxes of its matrix, so what one rank has for another is a few boxes too, which
// both work out alone. They cut the boxes into tiles, and move an even share of those in each round:
// the sender packs its tiles into a window, and the receiver turns them into their places. So each
// element crosses once, and scratch is a few windows.
//
// Where the ranks can read each other's parts, each turns all its tiles straight from there.
type transposition struct {
	site     // of dst
	dst, src *Array
	matrix   layout.Matrix // src
}

// Transpose writes to dst the columns of src, a matrix whose cells have the options' width.
func Transpose(ctx context.Context, dst, src *Array, rows, columns int, options Option) error {
	a := either(src, dst)
	if a == nil {
		return errNoArray
	}
	sig := a.signature(signature.Transpose, dst)
	sig.Options, sig.Root = options.options.Sent(), signature.MatrixRoot(rows, options.width)
	invalid := firstError(sig.Kind.Check(options.options), checkPair(dst, src), checkMatrix(a.Len(), rows, columns, options.width))
	if invalid == nil && dst.overlaps(src) {
		invalid = fault.Invalid("dst and src overlap")
	}
	return a.team.run(ctx, &sig, invalid, func(c *call) error {
		dev, err := c.devices.on(dst.GPU, src.GPU)
		if err != nil {
			return err
		}
		if c.recorder != nil {
			c.traceArrays(dev, dst, src, src)
			if c.rank == 0 {
				c.recorder.AddInput(uint64(sig.Root))
			}
		}
		return c.transpose(dst, src, layout.Matrix{rows, columns, options.width * src.ElemSize})
	})
}

// checkMatrix requires the sides of a matrix to multiply to n.
func checkMatrix(n, rows, columns, width int) error {
	if width < 1 || width > maxCount {
		return fault.Invalid("the width is %d", width)
	}
	excess, cells := bits.Mul(uint(rows), uint(columns))
	if rows < 0 || columns < 0 || excess != 0 || n%width != 0 || cells != uint(n/width) {
		return fault.Invalid("the arrays have %d elements, which are not %d rows of %d columns with a width of %d", n, rows, columns, width)
	}
	return nil
}

func (c *call) transpose(dst, src *Array, matrix layout.Matrix) error {
	parts, err := c.readableParts(dst, src)
	if err != nil {
		return err
	}
	var f exchange.Flags
	if dst.GPU == nil || src.GPU == nil {
		f |= exchange.OnHost
	}
	if parts == nil {
		f |= exchange.Failed
	}
	if f, err = c.exchange(f, nil); err != nil {
		return err
	}
	return c.inSteps(dst.GPU, func(s site) {
		t := transposition{site: s, dst: s.roomInRuns(dst), src: s.inRuns(src), matrix: matrix}
		if !s.ok() || src.Len() == 0 {
			return
		}
		switch {
		case !f.Has(exchange.Failed):
			t.fromParts(parts)
		case f.Has(exchange.OnHost):
			t.throughWindows(tuning.TransposeWindow)
		default:
			t.throughWindows(tuning.GPUTransposeWindow)
		}
		s.assign(dst, t.dst)
	})
}

// readableParts returns all ranks' parts of src, or nil if this rank cannot read them where they lie, or
// they are too small to be worth mapping.
func (c *call) readableParts(dst, src *Array) (parts []device.Span, err error) {
	if c.size == 1 && dst.GPU == src.GPU {
		return []device.Span{src.Local().Span}, nil
	}
	if !src.mappable || src.layout.Rows() > 1 || dst.GPU != nil || src.Len()*src.ElemSize/(c.size*c.size) < tuning.LeastMappedPiece {
		return nil, nil
	}
	parts = make([]device.Span, c.size)
	for rank := range parts {
		held := extent{src.layout.Stored(rank, 0), runOf(&src.layout, rank).size}
		if held.size == 0 {
			continue
		}
		memory, err := src.Memory(c.context(), rank)
		if memory == nil {
			return nil, err
		}
		parts[rank] = held.of(device.HostSpan(memory), src.ElemSize)
	}
	return parts, nil
}

// fromParts is collective.
func (t *transposition) fromParts(parts []device.Span) {
	for i := range t.size {
		from := (t.rank + i) % t.size
		t.fromPart(from, parts[from])
	}
	// No rank may return while others read its part. And one may give up in the first barrier, and change
	// its part, so what was read counts only if all reach a second, which is usually the call's own.
	t.do(t.sync)
	if t.sig.Options.Has(signature.OutMySync) {
		t.do(t.sync)
	}
}

// fromPart turns all that one rank has for this one, given its part of src.
func (t *transposition) fromPart(rank int, part device.Span) {
	for tile := range t.between(rank, t.rank, tuning.TransposePiece).share(0, 1) {
		t.turn(tile, t.within(part, rank, tile), t.matrix.RowBytes())
	}
}

// throughWindows is collective. A round moves about windowBytes from a rank, and as many to it.
func (t *transposition) throughWindows(windowBytes int) {
	tileBytes, rounds := max(windowBytes/t.size, tuning.LeastTransposeTile), 0
	own, keeps := t.src.held(0, t.src.Len()), t.dst.GPU == t.src.GPU
	outgoing, incoming := make([]tilings, t.size), make([]tilings, t.size)
	for rank := range t.size {
		rounds = max(rounds, chunksIn(max(bytesOf(t.dst, rank).size, bytesOf(t.src, rank).size), tileBytes*t.size))
		if rank != t.rank || !keeps {
			outgoing[rank], incoming[rank] = t.between(t.rank, rank, tileBytes), t.between(rank, t.rank, tileBytes)
		}
	}
	out, in := t.on(t.src.GPU).windowFor(outgoing, rounds), t.windowFor(incoming, rounds)
	for round := 0; round < rounds && t.ok(); round++ {
		for tile, room := range out.tiles(round) {
			rowBytes := layout.Matrix(tile.Len).RowBytes()
			t.do(func() error {
				return out.dev.CopyBlocks(room, rowBytes, t.within(own, t.rank, tile), t.matrix.RowBytes(), rowBytes, tile.Len[layout.Row])
			})
		}
		t.moveCounts(in.buffer(in.room), out.buffer(out.room), in.sizesIn(round), out.sizesIn(round), 1)
		for tile, room := range in.tiles(round) {
			t.turn(tile, room, layout.Matrix(tile.Len).RowBytes())
		}
	}
	if keeps {
		t.fromPart(t.rank, own)
	}
}

// bytesOf returns which of an array's bytes a rank holds, in its one run.
func bytesOf(a *Array, rank int) extent { return runOf(&a.layout, rank).times(a.ElemSize) }

// between returns what one rank has for another, as tiles of src.
func (t *transposition) between(from, to, tileBytes int) (boxes tilings) {
	held, wanted := bytesOf(t.src, from), bytesOf(t.dst, to)
	for has := range t.matrix.Boxes(held.at, held.end()) {
		for wants := range t.matrix.Transposed().Boxes(wanted.at, wanted.end()) {
			if both := has.Intersect(wants.Transposed()); both.Size() > 0 {
				boxes = append(boxes, both.Tiles(tileBytes))
			}
		}
	}
	return boxes
}

// within returns a rank's part of src from the start of a tile on.
func (t *transposition) within(part device.Span, rank int, tile layout.Box) device.Span {
	return part.Slice(t.matrix.Offset(tile)-bytesOf(t.src, rank).at, part.Size())
}

// turn writes a tile to its place in dst, given its rows, which start stride bytes apart.
func (t *transposition) turn(tile layout.Box, rows device.Span, stride int) {
	result, part := t.matrix.Transposed(), t.dst.held(0, t.dst.Len())
	place := part.Slice(result.Offset(tile.Transposed())-bytesOf(t.dst, t.rank).at, part.Size())
	t.do(func() error {
		return t.dev.Transpose(place, rows, device.Transposition{
			Rows: tile.Len[layout.Row], Columns: tile.Len[layout.Column], CellBytes: tile.Len[layout.Byte],
			DstStride: result.RowBytes(), SrcStride: stride,
		})
	})
}
