package engine

import "github.com/rankfold/rankfold/internal/device"

// The steps that give each rank one range of an array, wherever that lies, and take it back. The
// array's ranks each hold one run. A range that its rank holds whole is used in place if it can be.

func (e extent) within(other extent) bool { return other.at <= e.at && e.end() <= other.end() }

// overlap returns the part of e that is in other, counting from the start of e.
func (e extent) overlap(other extent) extent {
	lo, hi := max(e.at, other.at), min(e.end(), other.end())
	if lo >= hi {
		return extent{}
	}
	return extent{lo - e.at, hi - lo}
}

// roomFor returns memory at this site for a range of a: the array's own, or else scratch.
func (s site) roomFor(a *Array, wanted extent) device.Span {
	if s.ok() && a.GPU == s.gpu && wanted.size > 0 && wanted.within(runOf(&a.layout, s.rank)) {
		return a.held(wanted.at, wanted.end())
	}
	return s.take(wanted.size * a.ElemSize)
}

// loadRanges is collective, and returns this rank's range.
func (s site) loadRanges(a *Array, ranges func(rank int) extent) device.Span {
	room := s.roomFor(a, ranges(s.rank))
	s.moveRanges(a, room, ranges, false)
	return room
}

// storeRanges is collective, and writes the ranges, which do not overlap. room is what roomFor has returned.
func (s site) storeRanges(a *Array, room device.Span, ranges func(rank int) extent) {
	s.moveRanges(a, room, ranges, true)
}

func (s site) moveRanges(a *Array, room device.Span, ranges func(rank int) extent, store bool) {
	if !s.ok() {
		return
	}
	own, run, local := ranges(s.rank), runOf(&a.layout, s.rank), new(a.Local())
	inRange := func(rank int) extent { return own.overlap(runOf(&a.layout, rank)) }
	inRun := func(rank int) extent { return run.overlap(ranges(rank)) }
	kept, staged := &Buffer{Span: inRun(s.rank).of(local.Span, a.ElemSize), GPU: a.GPU}, s.buffer(inRange(s.rank).of(room, a.ElemSize))
	butOwn := func(extents func(int) extent) func(int) extent {
		return func(rank int) extent {
			if rank == s.rank {
				return extent{}
			}
			return extents(rank)
		}
	}
	crosses := false
	for rank := range s.size {
		crosses = crosses || ranges(rank).size > 0 && !ranges(rank).within(runOf(&a.layout, rank))
	}
	switch {
	case store && crosses:
		s.moveExtents(local, s.buffer(room), butOwn(inRun), butOwn(inRange), a.ElemSize)
	case crosses:
		s.moveExtents(s.buffer(room), local, butOwn(inRange), butOwn(inRun), a.ElemSize)
	}
	switch {
	case kept.Same(staged.Span):
		return
	case store:
		s.copy(kept, staged)
	default:
		s.copy(staged, kept)
	}
}
