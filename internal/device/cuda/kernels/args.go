package kernels

import (
	"github.com/rankfold/rankfold/internal/arith/tree"
	"github.com/rankfold/rankfold/internal/memory/view"
)

// These structs mirror those of the same names in kernels/cuda/src, which say what the fields mean.
// Addresses are uint64s.

// Limits that are compiled into the kernels.
const (
	// ScanRing is the number of tiles after which a scan reuses its slots. One launch
	// must be at least 32 tiles shorter.
	ScanRing = 1 << 16
	// FoldPieces is the most pieces in one launch.
	FoldPieces = 2048
	// SlotBytes is the size of a scan's slots, which are more than a fold's, for the
	// widest partial.
	SlotBytes = (ScanRing + 11*ScanRing/32) * 6 * 8
	// ColumnLeaves is the most buffers that are combined, or rows in one piece.
	ColumnLeaves = 1 << 17
	// ExactLeaves is the most values in one exact sum.
	ExactLeaves = 1 << 28
)

// A Mode selects an operator among those that share a kernel.
type Mode struct {
	negative, flip, rotate, floor, infinity, one uint64
	ignoreNaN, step                              uint32
}

// Pieces are consecutive blocks of the tree.
type Pieces struct {
	start, count, body     uint64
	length, head, whole, _ uint32
}

// Cut cuts the leaves [start, end) into blocks no longer than length, a power of two,
// and returns the first ones, at most limit, with their number.
func Cut(start, end, length, limit int) (p Pieces, n int) {
	at := start
	for ; at < end && at%length != 0 && n < limit; n++ {
		at += tree.BlockLen(at, end)
	}
	whole := min((end-at)/length, limit-n)
	p = Pieces{start: uint64(start), body: uint64(at - start), length: uint32(length), head: uint32(n), whole: uint32(whole)}
	for at, n = at+whole*length, n+whole; at < end && n < limit; n++ {
		at += tree.BlockLen(at, end)
	}
	p.count = uint64(at - start)
	return p, n
}

// Leaves returns the number of leaves in all the pieces.
func (p *Pieces) Leaves() int { return int(p.count) }

// Len returns the length of the piece that starts offset leaves after the first.
func (p *Pieces) Len(offset int) int {
	return min(tree.BlockLen(int(p.start)+offset, int(p.start+p.count)), int(p.length))
}

// FoldArgs asks for the totals of pieces. Each 32 bits of a total arrive in the low half
// of a uint64 of Totals, with Tag in the high half.
type FoldArgs struct {
	Mode
	Pieces
	Leaf, X, Y, Totals, Slots, Arrivals uint64
	Tag, PartBits                       uint32
}

// ExactArgs asks for an exact sum to be added to a partial of zeros.
type ExactArgs struct {
	X, Partial uint64
	Count, _   uint32
}

// ScanArgs asks for the prefixes of some tiles.
type ScanArgs struct {
	Mode
	Src, Dst, Start, End, FirstTile, Carried, Slots, Tickets uint64
	Tag, Exclusive                                           uint32
	Empty                                                    [16]byte
	Carry                                                    [64 * 16]byte
}

// Bytes returns a as a kernel takes it, with as much of Carry as 64 partials fill.
func (a *ScanArgs) Bytes(partialSize int) []byte {
	return view.Of(a)[:view.SizeOf[ScanArgs]()-len(a.Carry)+64*partialSize]
}

// CombineArgs asks for the fold, or the prefixes, of buffers.
type CombineArgs struct {
	Mode
	Count, Head, Packets     uint64
	Srcs, Dsts, Exclusive, _ uint32
	Empty                    [16]byte
	Table                    uint64
	Few                      [32]uint64
}

// RowsArgs asks for the totals of pieces of rows.
type RowsArgs struct {
	Mode
	Pieces
	Rows, Stride, Totals uint64
	Width, Across        uint32
}

// BlocksArgs asks for a copy of evenly spaced blocks.
type BlocksArgs struct {
	Dst, Src                           uint64
	DstStride, SrcStride, Width, Count uint64
}
