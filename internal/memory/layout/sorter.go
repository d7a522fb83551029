package layout

import "slices"

// A Sorter sorts lists of elements by the ranks that hold them, stably. The zero value is ready.
type Sorter struct {
	starts []int // by rank, and then the end
	next   []int
	stored []int // in the list's order
	places []int // sorted
}

// Sort sorts the elements of l that index names. It returns the position that each then has, in the
// memory of slots if that has room.
func (s *Sorter) Sort(l *Layout, index, slots []int) []int {
	slots, s.stored, s.places = sized(slots, len(index)), sized(s.stored, len(index)), sized(s.places, len(index))
	s.starts, s.next = sized(s.starts, l.ranks+1), sized(s.next, l.ranks)
	clear(s.next)
	owners, stored, places, next := slots, s.stored, s.places, s.next
	l.locateEach(owners, stored, index)
	for _, owner := range owners {
		next[owner]++
	}
	for rank, count := range next {
		next[rank], s.starts[rank+1] = s.starts[rank], s.starts[rank]+count
	}
	for k, owner := range owners {
		slot := next[owner]
		next[owner]++
		places[slot], slots[k] = stored[k], slot
	}
	return slots
}

// Start returns the position of a rank's first element, in the list that was sorted last.
func (s *Sorter) Start(rank int) int { return s.starts[rank] }

// Of returns where that rank's elements lie in its memory.
func (s *Sorter) Of(rank int) []int { return s.places[s.starts[rank]:s.starts[rank+1]] }

func sized(list []int, n int) []int { return slices.Grow(list[:0], n)[:n] }

// locateEach is Locate for many elements, with no branch that scattered ones would mispredict.
func (l *Layout) locateEach(ranks, stored, index []int) {
	ranks, stored = ranks[:len(index)], stored[:len(index)]
	if l.block != 0 {
		for k, i := range index {
			ranks[k], stored[k], _ = l.Locate(i)
		}
		return
	}
	bounds, offset := l.bounds, l.offset
	for k, i := range index {
		at, rank := offset+i, 0
		for n := l.ranks; n > 1; {
			half := n / 2
			rank += half & ((bounds[rank+half] - 1 - at) >> 63)
			n -= half
		}
		ranks[k], stored[k] = rank, at-bounds[rank]
	}
}
