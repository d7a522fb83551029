package engine

import "github.com/rankfold/rankfold/internal/device"

// An extent is a range of bytes, elements or ranks.
type extent struct{ at, size int }

// chunk returns the k-th piece of e, which is empty past the end.
func (e extent) chunk(k, step int) extent {
	skipped := min(k*step, e.size)
	return extent{e.at + skipped, min(step, e.size-skipped)}
}

func (e extent) end() int { return e.at + e.size }

func (e extent) times(unit int) extent { return extent{e.at * unit, e.size * unit} }

// of returns the part of s that e covers, counting in units of unit bytes.
func (e extent) of(s device.Span, unit int) device.Span { return s.Slice(e.at*unit, e.end()*unit) }

func chunksIn(size, step int) int { return (size + step - 1) / step }

// offsets are where some extents start that lie end to end, and then where the last one ends.
type offsets []int

// lay sets o to extents of the given sizes.
func (o *offsets) lay(sizes []int) offsets {
	*o = append((*o)[:0], 0)
	for i, size := range sizes {
		*o = append(*o, (*o)[i]+size)
	}
	return *o
}

func (o offsets) extent(i int) extent { return extent{o[i], o[i+1] - o[i]} }

func (o offsets) total() int { return o[len(o)-1] }
