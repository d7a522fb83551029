package cpu

import (
	"github.com/rankfold/rankfold/internal/memory/view"
	"github.com/rankfold/rankfold/internal/tuning"
)

// bounds are where each of a batch of segments starts, and then where the last ends. Only their
// differences count, so offsets of 32 bits serve as they are.
type bounds []uint32

func (b bounds) count() int       { return max(len(b)-1, 0) }
func (b bounds) length(i int) int { return int(b[i+1] - b[i]) }
func (b bounds) rows() int        { return int(b[len(b)-1] - b[0]) }

// shortSegments returns a batch from segment first on. It has none if that segment is long.
func (w *worker) shortSegments(j *job, first, longest int) bounds {
	s, count := &j.segments, min(w.hi-first, tuning.SegmentBatch)
	start, mostRows := s.start(first), max(j.tileLen, longest)
	if j.segmentTotals == nil || s.start(first+1)-start > longest {
		return nil
	}
	if s.Length > 0 {
		return w.equalBounds(min(count, mostRows/s.Length), s.Length)
	}
	for s.start(first+count)-start > mostRows {
		count /= 2
	}
	batch := s.offsets.bounds(first, first+count+1, &w.packed)
	if batch.rows() <= longest {
		return batch
	}
	for i := range count {
		if batch.length(i) > longest {
			return batch[:i+1]
		}
	}
	return batch
}

// equalBounds keeps what it has filled in for the next batch.
func (w *worker) equalBounds(count, length int) bounds {
	if w.equal.count() < count || w.equal.length(0) != length {
		w.equal = w.equal[:0]
		for i := range count + 1 {
			w.equal = append(w.equal, uint32(i*length))
		}
	}
	return w.equal[:count+1]
}

// bounds returns the words themselves if it can, and otherwise their lower halves in room.
func (w wordSlice[W]) bounds(lo, hi int, room *buffer) bounds {
	if view.SizeOf[W]() == 4 {
		return view.As[uint32](view.Bytes(w[lo:hi]))
	}
	halves := view.As[uint32](room.sized(4 * (hi - lo)))
	for i, word := range w[lo:hi] {
		halves[i] = uint32(word)
	}
	return halves
}
