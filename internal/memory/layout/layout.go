// Package layout is the index arithmetic of shared arrays: which rank holds which
// element, and where. A rank always stores its elements in global order, so its share
// of any global range is one range of its own memory.
//
// A layout is read as rows. In a row each rank holds one run of consecutive elements,
// possibly empty, and the runs follow each other in rank order. A contiguous layout is
// one row; a block-cyclic one has a row for each trip round the ranks.
package layout

import (
	"iter"
	"sort"
)

// A Layout places the elements of an array, or of a view of it, on ranks. Indices
// count from the start of the view.
type Layout struct {
	ranks     int
	offset, n int   // the view, within the whole array
	block     int   // 0 if contiguous
	bounds    []int // if contiguous, rank r holds [bounds[r], bounds[r+1]) of the whole array
}

// Even gives each rank one run, and the first n mod ranks of them one element more.
func Even(n, ranks int) Layout {
	return contiguous(ranks, func(rank int) int { return EvenStart(n, ranks, rank) })
}

// EvenStart returns where a rank's run starts in the Even layout; for rank == ranks, n.
func EvenStart(n, ranks, rank int) int { return rank*(n/ranks) + min(rank, n%ranks) }

// Parts gives each rank one run of the length that it is listed with.
func Parts(lengths []int) Layout {
	bounds := make([]int, len(lengths)+1)
	for rank, length := range lengths {
		bounds[rank+1] = bounds[rank] + length
	}
	return Layout{ranks: len(lengths), n: bounds[len(lengths)], bounds: bounds}
}

// Cyclic puts element i on rank i/block mod ranks, or with block 0, on rank 0.
func Cyclic(n, ranks, block int) Layout {
	if block == 0 || block > n || ranks == 1 {
		block = max(n, 1)
	}
	if (n+block-1)/block <= ranks {
		return contiguous(ranks, func(rank int) int { return min(rank, n/block+1) * block }).clipped(n)
	}
	return Layout{ranks: ranks, n: n, block: block}
}

func contiguous(ranks int, start func(rank int) int) Layout {
	bounds := make([]int, ranks+1)
	for rank := range bounds {
		bounds[rank] = start(rank)
	}
	return Layout{ranks: ranks, n: bounds[ranks], bounds: bounds}
}

func (l Layout) clipped(n int) Layout {
	for rank, bound := range l.bounds {
		l.bounds[rank] = min(bound, n)
	}
	l.n = n
	return l
}

// Slice returns the layout of the elements [lo, hi).
func (l *Layout) Slice(lo, hi int) Layout {
	view := *l
	view.offset, view.n = l.offset+lo, hi-lo
	return view
}

// Ranks returns the number of ranks.
func (l *Layout) Ranks() int { return l.ranks }

// Len returns the number of elements.
func (l *Layout) Len() int { return l.n }

// Offset returns where the view starts in the whole array.
func (l *Layout) Offset() int { return l.offset }

// Block returns the block size, or 0 for a contiguous layout.
func (l *Layout) Block() int { return l.block }

// Stored returns how many elements rank stores before element i, those in front of
// the view included: the position in its memory of its first element from i on.
func (l *Layout) Stored(rank, i int) int {
	i += l.offset
	if l.block == 0 {
		return min(max(i, l.bounds[rank]), l.bounds[rank+1]) - l.bounds[rank]
	}
	row := l.block * l.ranks
	return i/row*l.block + min(max(i%row-rank*l.block, 0), l.block)
}

// Count returns how many of the elements [lo, hi) rank holds.
func (l *Layout) Count(rank, lo, hi int) int { return l.Stored(rank, hi) - l.Stored(rank, lo) }

// Locate returns the rank that holds element i, the element's position in that rank's
// memory, and how many elements from i on follow each other there and in the array.
func (l *Layout) Locate(i int) (rank, stored, run int) {
	at := l.offset + i
	if l.block == 0 {
		rank = sort.SearchInts(l.bounds, at+1) - 1
		return rank, at - l.bounds[rank], min(l.bounds[rank+1]-at, l.n-i)
	}
	block, phase := at/l.block, at%l.block
	return block % l.ranks, block/l.ranks*l.block + phase, min(l.block-phase, l.n-i)
}

// GlobalIndex returns the index of the local-th element that rank holds.
func (l *Layout) GlobalIndex(rank, local int) int {
	stored := l.Stored(rank, 0) + local
	if l.block == 0 {
		return l.bounds[rank] + stored - l.offset
	}
	return (stored/l.block*l.ranks+rank)*l.block + stored%l.block - l.offset
}

// Runs yields the start and length of the runs that make up count of rank's elements, from
// its local-th on.
func (l *Layout) Runs(rank, local, count int) iter.Seq2[int, int] {
	return func(yield func(int, int) bool) {
		if count == 0 {
			return
		}
		start := l.GlobalIndex(rank, local)
		_, _, run := l.Locate(start)
		for left := count; left > 0 && yield(start, min(run, left)); {
			left, start, run = left-run, start+run+(l.ranks-1)*l.block, l.block
		}
	}
}

// Rows returns the number of rows, at least 1.
func (l *Layout) Rows() int {
	if l.block == 0 || l.n == 0 {
		return 1
	}
	row := l.block * l.ranks
	return (l.offset+l.n-1)/row - l.offset/row + 1
}

// RowStart returns where a row of a block-cyclic layout starts. For the first row of
// a view that may be before 0.
func (l *Layout) RowStart(row int) int {
	length := l.block * l.ranks
	return row*length - l.offset%length
}

// Run returns the elements [lo, hi) that rank holds in a row.
func (l *Layout) Run(rank, row int) (lo, hi int) {
	if l.block == 0 {
		lo, hi = l.bounds[rank], l.bounds[rank+1]
	} else {
		lo = l.offset + l.RowStart(row) + rank*l.block
		hi = lo + l.block
	}
	return min(max(lo-l.offset, 0), l.n), min(max(hi-l.offset, 0), l.n)
}

// Matches reports whether two layouts of one length are known to put every element on
// the same rank.
func (l *Layout) Matches(other *Layout) bool {
	if l.Rows() == 1 && other.Rows() == 1 {
		for rank := range l.ranks {
			if l.Count(rank, 0, l.n) != other.Count(rank, 0, l.n) {
				return false
			}
		}
		return true
	}
	return l.block == other.block && (l.offset-other.offset)%(l.block*l.ranks) == 0
}

// Scaled returns the layout in which each element has become factor elements.
func (l *Layout) Scaled(factor int) Layout {
	scaled := Layout{ranks: l.ranks, offset: l.offset * factor, n: l.n * factor, block: l.block * factor}
	for _, bound := range l.bounds {
		scaled.bounds = append(scaled.bounds, bound*factor)
	}
	return scaled
}

// InRowsOf returns the layout in which each width elements have become one, or false if l splits any of them.
func (l *Layout) InRowsOf(width int) (rows Layout, isWhole bool) {
	rows = *l
	if l.Rows() == 1 {
		lengths := make([]int, l.ranks)
		for rank := range lengths {
			lengths[rank] = l.Count(rank, 0, l.n)
		}
		rows = Parts(lengths)
	}
	isWhole = rows.offset%width == 0 && rows.block%width == 0 && rows.n%width == 0
	rows.offset, rows.block, rows.n = rows.offset/width, rows.block/width, rows.n/width
	for rank, bound := range rows.bounds {
		isWhole = isWhole && bound%width == 0
		rows.bounds[rank] = bound / width
	}
	return rows, isWhole
}

// Trimmed returns the layout of a new array whose elements lie on the ranks that l's do.
// If l starts in the middle of a row, so does that, and the row's start goes unused.
func (l *Layout) Trimmed() Layout {
	if l.block != 0 {
		return Layout{ranks: l.ranks, offset: -l.RowStart(0), n: l.n, block: l.block}
	}
	return contiguous(l.ranks, func(rank int) int { return min(max(l.bounds[rank]-l.offset, 0), l.n) })
}

// WholeRows reports whether [lo, hi) is made of whole rows of a block-cyclic layout.
func (l *Layout) WholeRows(lo, hi int) bool {
	row := l.block * l.ranks
	return row != 0 && (l.offset+lo)%row == 0 && (hi-lo)%row == 0
}
