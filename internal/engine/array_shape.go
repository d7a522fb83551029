package engine

import (
	"github.com/rankfold/rankfold/internal/engine/signature"
	"github.com/rankfold/rankfold/internal/fault"
	"github.com/rankfold/rankfold/internal/memory/layout"
)

// A Shape is how a new array is to be laid out. The zero value is the default.
type Shape struct {
	kind  shapeKind
	value int
}

type shapeKind uint8

const (
	byDefault shapeKind = iota
	byBlock
	byLocalLen
	byWholeRows
	byConflict
)

// BlockSize deals blocks of b elements round the ranks.
func BlockSize(b int) Shape { return Shape{byBlock, b} }

// LocalLen gives this rank a contiguous part of n elements.
func LocalLen(n int) Shape { return Shape{byLocalLen, n} }

// WholeRows gives each rank an even share of the rows of width elements.
func WholeRows(width int) Shape { return Shape{byWholeRows, width} }

// ShapeOf returns the one shape of a list of options.
func ShapeOf[O ~struct {
	kind  shapeKind
	value int
}](list []O) Shape {
	var shape Shape
	for _, o := range list {
		if next := Shape(o); shape.kind == byDefault || shape.kind == next.kind {
			shape = next
		} else if next.kind != byDefault {
			shape.kind = byConflict
		}
	}
	return shape
}

func (s Shape) check(n, elemSize int) error {
	switch {
	case n < 0:
		return fault.Invalid("the length is %d", n)
	case n > maxCount/elemSize:
		return fault.Invalid("cannot allocate %d elements of %d bytes: an array has at most %d bytes", n, elemSize, maxCount)
	case s.kind == byConflict:
		return fault.Invalid("BlockSize, LocalLen and WholeRows exclude each other")
	case s.kind == byBlock && s.value < 0:
		return fault.Invalid("the block size is %d", s.value)
	case s.kind == byLocalLen && (s.value < 0 || s.value > n):
		return fault.Invalid("the local length is %d, in an array of %d", s.value, n)
	case s.kind == byWholeRows && (s.value < 1 || s.value > maxCount):
		return fault.Invalid("the width of a row is %d", s.value)
	case s.kind == byWholeRows && n%s.value != 0:
		return fault.Invalid("%d elements are not whole rows of %d", n, s.value)
	}
	return nil
}

// root is how a signature names the shape.
func (s Shape) root() int {
	switch s.kind {
	case byBlock:
		return s.value
	case byLocalLen:
		return signature.LocalLayout
	case byWholeRows:
		return signature.LocalLayout - s.value
	}
	return signature.EvenLayout
}

// layout is for the shapes that all ranks know: any but LocalLen.
func (s Shape) layout(n, ranks int) layout.Layout {
	switch s.kind {
	case byBlock:
		return layout.Cyclic(n, ranks, s.value)
	case byWholeRows:
		rows := layout.Even(n/s.value, ranks)
		return rows.Scaled(s.value)
	}
	return layout.Even(n, ranks)
}
