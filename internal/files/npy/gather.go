package npy

import (
	"errors"
	"slices"

	"github.com/rankfold/rankfold/internal/arith/number"
	"github.com/rankfold/rankfold/internal/arith/op"
	"github.com/rankfold/rankfold/internal/memory/view"
)

const (
	maxSpan = 1 << 20  // bytes in one read, so that they stay in cache
	maxGap  = 16 << 10 // unwanted bytes that cost about as much as another read
	maxRun  = 4096     // rows transposed at a time, so that their cache lines are reused
)

// A box is a block of elements. Its axes run from the largest step in the array to the
// smallest, which is from the smallest step in the file to the largest.
type box struct {
	inFile, index int // where its first element lies in the file, and in the array
	axes          []axis
}

// slice returns the part of b from lo to hi along axis k.
func (b box) slice(k, lo, hi int) box {
	axes := slices.Clone(b.axes)
	axes[k].count = hi - lo
	return box{b.inFile + lo*axes[k].fileStep, b.index + lo*axes[k].indexStep, axes}
}

// A gather reads elements that lie apart in the file, or need converting. It covers the
// wanted range with a few boxes, halves each until one read brings it in without too
// much else, and copies it out line by line.
type gather struct {
	*Array
	dst    []byte
	to     op.Type
	lo, hi int // the wanted indices

	span, packed, converted []byte // scratch
}

// cover reads the wanted part of b. If that is at least a row long, the rows at its ends
// are taken whole, which saves two passes over the file.
func (g *gather) cover(b box) error {
	rowLength := b.axes[0].indexStep
	lo, hi := max(g.lo-b.index, 0), min(g.hi-b.index, b.axes[0].count*rowLength)
	first, last := lo/rowLength, (hi-1)/rowLength
	if hi-lo >= rowLength {
		return g.read(b.slice(0, first, last+1))
	}
	for i := first; i <= last; i++ {
		row := b.slice(0, i, i+1)
		row.axes = row.axes[1:]
		if err := g.cover(row); err != nil {
			return err
		}
	}
	return nil
}

func (g *gather) read(b box) error {
	size := g.elem.Size()
	span, count, outermost := 1, 1, 0
	for k, ax := range b.axes {
		span += (ax.count - 1) * ax.fileStep
		count *= ax.count
		if ax.count > 1 {
			outermost = k
		}
	}
	runs := count
	if b.axes[0].fileStep == 1 {
		runs /= b.axes[0].count
	}
	if span*size <= maxSpan && (span-count)*size <= (runs-1)*maxGap {
		if err := readFull(g.file, resize(&g.span, span*size), g.position(b.inFile)); err != nil {
			return err
		}
		return g.copyBox(box{0, b.index, b.axes})
	}
	k := outermost
	if b.axes[0].count > maxRun && b.axes[0].count*size > 2*maxGap {
		k = 0
	}
	n := b.axes[k].count
	if err := g.read(b.slice(k, 0, n/2)); err != nil {
		return err
	}
	return g.read(b.slice(k, n/2, n))
}

// copyBox copies out a box that lies in g.span, in lines along its longest axis.
func (g *gather) copyBox(b box) error {
	axes := slices.SortedFunc(slices.Values(b.axes), func(x, y axis) int { return x.count - y.count })
	var walk func(inSpan, index int, axes []axis) error
	walk = func(inSpan, index int, axes []axis) error {
		if len(axes) == 1 {
			return g.copyLine(inSpan, index, axes[0])
		}
		for i := range axes[0].count {
			if err := walk(inSpan+i*axes[0].fileStep, index+i*axes[0].indexStep, axes[1:]); err != nil {
				return err
			}
		}
		return nil
	}
	return walk(b.inFile, b.index, axes)
}

func (g *gather) copyLine(inSpan, index int, line axis) error {
	stepsTo := func(bound int) int {
		return min(max(bound-index+line.indexStep-1, 0)/line.indexStep, line.count)
	}
	skip := stepsTo(g.lo)
	count := stepsTo(g.hi) - skip
	if count == 0 {
		return nil
	}
	inSpan, index = inSpan+skip*line.fileStep, index+skip*line.indexStep

	size := g.elem.Size()
	values := g.span[inSpan*size:][:count*size]
	if line.fileStep > 1 {
		values = resize(&g.packed, count*size)
		copyStrided(values, 1, g.span[inSpan*size:], line.fileStep, count, size)
	}
	g.decode(values)
	if g.to != g.elem {
		err := number.Convert(resize(&g.converted, count*g.to.Size()), g.to, values, g.elem)
		if bad, ok := errors.AsType[*number.ConvertError](err); ok {
			bad.Index = index + bad.Index*line.indexStep
			return bad
		}
		values = g.converted
	}
	copyStrided(g.dst[(index-g.lo)*g.to.Size():], line.indexStep, values, 1, count, g.to.Size())
	return nil
}

func resize(scratch *[]byte, n int) []byte {
	*scratch = slices.Grow((*scratch)[:0], n)[:n]
	return *scratch
}

// copyStrided copies count elements of size bytes. Steps are in elements.
func copyStrided(dst []byte, dstStep int, src []byte, srcStep, count, size int) {
	switch {
	case dstStep == 1 && srcStep == 1:
		copy(dst, src[:count*size])
	case size == 1:
		copyEach[[1]byte](dst, dstStep, src, srcStep, count)
	case size == 2:
		copyEach[[2]byte](dst, dstStep, src, srcStep, count)
	case size == 4:
		copyEach[[4]byte](dst, dstStep, src, srcStep, count)
	case size == 8:
		copyEach[[8]byte](dst, dstStep, src, srcStep, count)
	default:
		copyEach[[16]byte](dst, dstStep, src, srcStep, count)
	}
}

func copyEach[T any](dst []byte, dstStep int, src []byte, srcStep, count int) {
	to, from := view.As[T](dst), view.As[T](src)
	for i := range count {
		to[i*dstStep] = from[i*srcStep]
	}
}
