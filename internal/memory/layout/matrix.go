package layout

import (
	"iter"
	"math/bits"
)

// A Matrix is stored row after row. It has three sides: its rows, its columns, and the bytes of a
// cell. None is 0.
type Matrix [3]int

// The sides of a Matrix or a Box.
const (
	Row = iota
	Column
	Byte
)

// A Box is a range along each side of a matrix.
type Box struct{ Start, Len [3]int }

// Transposed returns the matrix whose rows are the columns of m.
func (m Matrix) Transposed() Matrix { return Matrix{m[Column], m[Row], m[Byte]} }

// RowBytes returns how far apart the rows start.
func (m Matrix) RowBytes() int { return m[Column] * m[Byte] }

// Offset returns how many of the matrix's bytes come before the box.
func (m Matrix) Offset(b Box) int {
	return b.Start[Row]*m.RowBytes() + b.Start[Column]*m[Byte] + b.Start[Byte]
}

// Boxes divides the bytes [lo, hi) into at most five boxes: the rest of a cell, the rest of a row,
// whole rows, whole cells, and the start of a cell.
func (m Matrix) Boxes(lo, hi int) iter.Seq[Box] {
	return func(yield func(Box) bool) {
		strides := [3]int{m.RowBytes(), m[Byte], 1}
		for at := lo; at < hi; {
			b := Box{Start: [3]int{at / strides[Row], at / strides[Column] % m[Column], at % m[Byte]}, Len: m}
			side := Row
			for ; at%strides[side] != 0 || hi-at < strides[side]; side++ {
				b.Len[side] = 1
			}
			b.Len[side] = min((hi-at)/strides[side], m[side]-b.Start[side])
			if !yield(b) {
				return
			}
			at += b.Size()
		}
	}
}

// Size returns the bytes in the box.
func (b Box) Size() int { return b.Len[Row] * b.Len[Column] * b.Len[Byte] }

// Transposed returns the same bytes as a box of the transposed matrix.
func (b Box) Transposed() Box {
	return Box{Matrix(b.Start).Transposed(), Matrix(b.Len).Transposed()}
}

// Intersect returns what is in both boxes, whose size may be 0.
func (b Box) Intersect(other Box) (both Box) {
	for side := range b.Start {
		both.Start[side] = max(b.Start[side], other.Start[side])
		both.Len[side] = max(min(b.Start[side]+b.Len[side], other.Start[side]+other.Len[side])-both.Start[side], 0)
	}
	return both
}

// A Tiling divides a box into tiles, which are boxes too.
type Tiling struct {
	box          Box
	tile, counts [3]int
}

// Tiles divides a box that is not empty into tiles of at most so many bytes. They are about square,
// so that both their rows and their columns are long. A tile that splits a cell has only that one.
func (b Box) Tiles(mostBytes int) Tiling {
	t := Tiling{box: b}
	t.tile[Byte] = min(b.Len[Byte], mostBytes)
	cells := mostBytes / t.tile[Byte]
	t.tile[Row] = min(b.Len[Row], 1<<((bits.Len(uint(cells))-1)/2))
	t.tile[Column] = min(b.Len[Column], cells/t.tile[Row])
	t.tile[Row] = min(b.Len[Row], cells/t.tile[Column])
	for side, length := range t.tile {
		t.counts[side] = (b.Len[side] + length - 1) / length
	}
	return t
}

// Len returns the number of tiles.
func (t *Tiling) Len() int { return t.counts[Row] * t.counts[Column] * t.counts[Byte] }

// At returns one of the tiles.
func (t *Tiling) At(i int) (b Box) {
	for side := Byte; side >= Row; side-- {
		skipped := i % t.counts[side] * t.tile[side]
		b.Start[side], b.Len[side] = t.box.Start[side]+skipped, min(t.tile[side], t.box.Len[side]-skipped)
		i /= t.counts[side]
	}
	return b
}
