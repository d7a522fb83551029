package layout

import (
	"math/bits"
	"slices"
)

// A Sorter sorts lists of elements by the ranks that hold them, stably. Its loops have no branch that
// scattered elements would mispredict. The zero value is ready.
type Sorter struct {
	starts  []int // by rank, and then the end
	cursors []cursor
	places  []int   // sorted
	stored  []int   // of a cyclic layout, in the list's order
	table   []int32 // see ranksOfRuns
}

// A cursor is where a rank's next element goes.
type cursor struct {
	next   int
	origin int // what to take from an element's number to get its place
}

// Sort sorts the elements of l that index names, of which there are fewer than 2^31. It returns the
// position that each then has, in the memory of slots if that has room.
func (s *Sorter) Sort(l *Layout, index []int, slots []int32) []int32 {
	slots, s.places = sized(slots, len(index)), sized(s.places, len(index))
	s.starts, s.cursors = sized(s.starts, l.ranks+1), sized(s.cursors, l.ranks)
	clear(s.cursors)
	numbers, ranks := index, slots
	if l.block == 0 {
		s.ranksOfRuns(l, ranks, index)
	} else {
		numbers = s.ranksOfBlocks(l, ranks, index)
	}
	for rank := range s.cursors {
		c := &s.cursors[rank]
		c.next, s.starts[rank+1] = s.starts[rank], s.starts[rank]+c.next
	}
	deal(s.places, slots, numbers, s.cursors)
	return slots
}

// deal puts each number in its rank's next place. slots has the ranks, and gets those positions.
func deal(places []int, slots []int32, numbers []int, cursors []cursor) {
	slots = slots[:len(numbers)]
	for k, number := range numbers {
		c := &cursors[slots[k]]
		slot := c.next
		c.next++
		places[slot], slots[k] = number-c.origin, int32(slot)
	}
}

// Start returns the position of a rank's first element, in the list that was sorted last.
func (s *Sorter) Start(rank int) int { return s.starts[rank] }

// Of returns where that rank's elements lie in its memory.
func (s *Sorter) Of(rank int) []int { return s.places[s.starts[rank]:s.starts[rank+1]] }

func sized[T any](list []T, n int) []T { return slices.Grow(list[:0], n)[:n] }

// ranksOfBlocks finds and counts the ranks in a cyclic layout, and returns the elements' places.
func (s *Sorter) ranksOfBlocks(l *Layout, ranks []int32, index []int) []int {
	s.stored = sized(s.stored, len(index))
	for k, i := range index {
		rank, stored, _ := l.Locate(i)
		ranks[k], s.stored[k] = int32(rank), stored
		s.cursors[rank].next++
	}
	return s.stored
}

// ranksOfRuns finds and counts the ranks in a contiguous layout. It cuts the array into slices, and
// looks up the rank at which an element's slice starts. That is most often the element's too.
func (s *Sorter) ranksOfRuns(l *Layout, ranks []int32, index []int) {
	const elementsPerSlice = 32 // of the list, so that the table costs little
	shift := uint(bits.Len(uint(l.n / (len(index)/elementsPerSlice + 1))))
	s.table = sized(s.table, l.n>>shift+1)
	cursors, table, ends := s.cursors, s.table, l.bounds[1:][:len(s.cursors)]
	for slice, rank := 0, 0; slice < len(table); slice++ {
		for rank < l.ranks-1 && l.offset+slice<<shift >= ends[rank] {
			rank++
		}
		table[slice] = int32(rank)
	}
	offset, ranks := l.offset, ranks[:len(index)]
	for k, i := range index {
		rank := int(table[i>>(shift&63)])
		if offset+i >= ends[rank] {
			rank, _, _ = l.Locate(i)
		}
		ranks[k] = int32(rank)
		cursors[rank].next++
	}
	for rank := range cursors {
		cursors[rank].origin = l.bounds[rank] - offset
	}
}
