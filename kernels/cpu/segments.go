package cpu

import (
	"fmt"
	"sort"

	"github.com/rankfold/rankfold/internal/arith/op"
	"github.com/rankfold/rankfold/internal/device"
	"github.com/rankfold/rankfold/internal/memory/view"
	"github.com/rankfold/rankfold/internal/tuning"
)

// Short segments are taken a batch at a time, by one loop. A long one is worked on as a whole span would be.

// A segmentJob is the part of a job that concerns segments.
type segmentJob struct {
	device.SegmentFold
	offsets, order anyWords // nil if there are none
}

func newSegmentJob(f *device.SegmentFold) segmentJob {
	s := segmentJob{SegmentFold: *f}
	if f.Length == 0 {
		s.offsets = typedWords(f.Offsets)
	}
	if f.Order.Size() > 0 {
		s.order = typedWords(f.Order)
	}
	return s
}

// start returns the first row of a segment.
func (s *segmentJob) start(segment int) int {
	if s.Length > 0 {
		return segment * s.Length
	}
	return s.offsets.at(segment) - s.First
}

// row returns where in the span a row is.
func (s *segmentJob) row(k int) int {
	if s.order != nil {
		return s.order.at(k)
	}
	return k
}

func (p *processor) FoldSegments(o *op.Op, dst, src device.Span, f *device.SegmentFold) error {
	k, err := plainKernelsOf(o, src)
	if err != nil {
		return err
	}
	rows, fit := f.Rows(o, dst, src)
	if !fit {
		return device.ErrSizes
	}
	if err := checkOnHost(dst, f.Offsets.Span, f.Order.Span, f.Seeds); err != nil {
		return err
	}
	p.job = job{kernels: k, dst: dst.Bytes(), x: src.Bytes(), stride: f.Width * k.ElemSize}
	p.job.segments = newSegmentJob(f)
	defer p.clearJob()
	if f.Width > 1 || f.Order.Size() > 0 {
		p.run(p.shareSegments(rows), (*worker).foldSegmentsOfRows)
	} else {
		p.run(p.shareSegments(rows), (*worker).foldSegments)
	}
	return nil
}

func (p *processor) ScanSegments(o *op.Op, dst, src device.Span, s *device.Segments, exclusive bool) error {
	k, err := plainKernelsOf(o, src, dst)
	if err != nil {
		return err
	}
	rows := src.Size() / k.ElemSize
	switch {
	case !k.Kind.HasPrefix():
		return fmt.Errorf("cpu: %v has no prefix form", k.Kind)
	case !s.Fit(rows):
		return device.ErrSizes
	case !s.Offsets.OnHost():
		return errNotOnHost
	}
	p.job = job{kernels: k, dst: dst.Bytes(), x: src.Bytes(), stride: k.ElemSize, exclusive: exclusive}
	p.job.segments = newSegmentJob(&device.SegmentFold{Segments: *s, Width: 1})
	defer p.clearJob()
	p.run(p.shareSegments(rows), (*worker).scanSegments)
	return nil
}

// shareSegments gives each worker whole segments, with about as many rows as the others'.
func (p *processor) shareSegments(rows int) []*worker {
	s := &p.job.segments
	count, workers := s.Count(rows), p.share(rows, rows*p.job.stride, 1)
	next := count
	for i := len(workers) - 1; i >= 0; i-- {
		w := workers[i]
		w.lo, w.hi = sort.Search(next, func(segment int) bool { return s.start(segment) >= w.lo }), next
		next = w.lo
	}
	return workers
}

func (w *worker) foldSegments(j *job) {
	s, longest := &j.segments, tuning.ShortFold
	if j.vector.segments != nil || j.Kind == op.Sum && j.Type.IsFloat() {
		longest = tuning.ShortSum
	}
	for segment := w.foldTinySegments(j); segment < w.hi; {
		if segment = w.skipExact(j, segment); segment == w.hi {
			return
		}
		x, batch := j.x[s.start(segment)*j.ElemSize:], w.shortSegments(j, segment, longest)
		if batch.count() == 0 {
			w.foldLongSegment(j, segment, x[:(s.start(segment+1)-s.start(segment))*j.ElemSize])
			segment++
			continue
		}
		totals := w.roomForTotals(j, segment, batch.count())
		w.totalSegments(j, totals, x[:batch.rows()*j.ElemSize], batch)
		w.putBatch(j, segment, totals, batch)
		segment += batch.count()
	}
}

// roomForTotals returns the place of the results if it can, whose misses in the cache then overlap with the loads.
func (w *worker) roomForTotals(j *job, first, count int) []byte {
	if j.vector.segments != nil && j.PartialSize == j.ResultSize && j.segments.Seeds.Size() == 0 {
		return j.dst[first*j.ResultSize:][:count*j.ResultSize]
	}
	return w.rowTotal.sized(count * j.PartialSize)
}

// putBatch writes the results of a batch of segments from first on.
func (w *worker) putBatch(j *job, first int, totals []byte, batch bounds) {
	areEqual := j.segments.Length > 0
	if areEqual || j.Kind != op.Mean {
		w.putTotals(j, first, totals, batch.length(0))
	}
	if areEqual || j.Kind == op.Sum { // whose empty total is right
		return
	}
	for i := range batch.count() {
		if length := batch.length(i); length == 0 {
			j.Empty(j.dst[(first+i)*j.ResultSize:][:j.ResultSize])
		} else if j.Kind == op.Mean { // whose finish divides by the length
			w.putTotals(j, first+i, totals[i*j.PartialSize:][:j.PartialSize], length)
		}
	}
}

// foldTinySegments folds most of the worker's segments if their one length is a small power of two, and
// returns the next. Their trees are then the lowest levels of the whole span's, which fills vectors better.
func (w *worker) foldTinySegments(j *job) (next int) {
	const group = 16 // segments that fill whole cache lines at every level
	length := j.segments.Length
	if j.vector.neighbours == nil || length < 2 || length&(length-1) != 0 || length*j.PartialSize >= lineBytes {
		return w.lo
	}
	for next = w.lo; w.hi-next >= group; {
		count := min(tuning.SegmentPrefetchBytes/(length*j.ElemSize), w.hi-next) &^ (group - 1)
		x := j.x[next*length*j.ElemSize:][:count*length*j.ElemSize]
		partials := j.lifted(&w.partials, x, x)
		for left := length; left > 1; left /= 2 {
			sums := w.results.sized(len(partials) / 2)
			j.vector.neighbours(sums, partials, nil)
			partials = sums
		}
		w.putTotals(j, next, partials, length)
		next += count
	}
	return next
}

// totalSegments asks for memory ahead of a loop that does not, since the processor's own prefetcher falls behind.
func (w *worker) totalSegments(j *job, totals, x []byte, batch bounds) {
	partials := j.lifted(&w.partials, x, x)
	if j.vector.segments != nil {
		j.vector.segments(totals, partials, view.Bytes(batch))
		return
	}
	step := max(batch.count()*tuning.SegmentPrefetchBytes/max(len(x), 1), 1)
	for first := 0; first < batch.count(); first += step {
		few, start := batch[first:min(first+step+1, len(batch))], batch[:first+1].rows()
		if active.prefetch != nil {
			active.prefetch(nil, x[start*j.ElemSize:min((start+few.rows())*j.ElemSize+lineBytes-1, len(x))], nil)
		}
		j.segmentTotals(totals[first*j.PartialSize:], partials[start*j.PartialSize:], few)
	}
}

// skipExact folds the short segments from first on if the operator is ExactSum, and returns the next one.
func (w *worker) skipExact(j *job, first int) int {
	if j.exact == nil {
		return first
	}
	return j.exact.foldShortSegments(j, first, w.hi)
}

// foldShortSegments stops at the first that is long or empty, and returns it. A whole long accumulator
// for each would cost more than their values.
func (e *exactSum[A]) foldShortSegments(j *job, first, end int) int {
	s, sum := &j.segments, newSparseSum(e.unit)
	for segment := first; segment < end; segment++ {
		lo, hi := s.start(segment), s.start(segment+1)
		if lo == hi || hi-lo > tuning.ShortExactFold {
			return segment
		}
		for column := range s.Width {
			at := segment*s.Width + column
			if s.Seeds.Size() > 0 {
				sum.add(float64(e.load(s.Seeds.Bytes(), at)))
			}
			for k := lo; k < hi; k++ {
				sum.add(float64(e.load(j.x, s.row(k)*s.Width+column)))
			}
			e.storeSum(j.dst, at, sum.take(e.precision()))
		}
	}
	return end
}

func (w *worker) foldLongSegment(j *job, segment int, x []byte) {
	if len(x) == 0 {
		j.Empty(j.dst[segment*j.ResultSize:][:j.ResultSize])
		return
	}
	w.beginCover(j.Rule(1), 0)
	w.foldRun(j.kernels, x, x)
	w.putTotals(j, segment, w.own.Total(w.rowTotal.sized(j.PartialSize)), w.own.End())
}

// putTotals writes the results from number at on, given their totals of count leaves each.
func (w *worker) putTotals(j *job, at int, totals []byte, count int) {
	s, n := &j.segments, len(totals)/j.PartialSize
	if s.Seeds.Size() > 0 {
		seeds := s.Seeds.Bytes()[at*j.ElemSize:][:n*j.ElemSize]
		j.Merge(totals, j.lifted(&w.partials, seeds, seeds), totals)
	}
	if s.Partials {
		copy(j.dst[at*j.PartialSize:], totals)
		return
	}
	j.Finish(j.dst[at*j.ResultSize:][:n*j.ResultSize], totals, count)
}

// foldSegmentsOfRows takes each segment a strip of columns at a time.
func (w *worker) foldSegmentsOfRows(j *job) {
	s, strip := &j.segments, lenFor(tuning.RowStripBytes, j.PartialSize)
	for segment := w.lo; segment < w.hi; segment++ {
		if segment = w.skipExact(j, segment); segment == w.hi {
			break
		}
		lo, hi := s.start(segment), s.start(segment+1)
		for column := 0; column < s.Width; column += strip {
			at, n := segment*s.Width+column, min(strip, s.Width-column)
			if lo == hi {
				j.Empty(j.dst[at*j.ResultSize:][:n*j.ResultSize])
				continue
			}
			w.putTotals(j, at, w.foldSegmentStrip(j, lo, hi, j.x[column*j.ElemSize:], n), hi-lo)
		}
	}
	clear(w.rows[:cap(w.rows)])
}

// foldSegmentStrip returns the totals of the first n columns of x, over the rows [lo, hi).
func (w *worker) foldSegmentStrip(j *job, lo, hi int, x []byte, n int) []byte {
	s, total := &j.segments, w.rowTotal.sized(n*j.PartialSize)
	w.beginCover(j.Rule(n), 0)
	for lo < hi {
		w.rows = w.rows[:0]
		for range nextLen(&w.own, min(hi-lo, tuning.BlockRows)) {
			w.rows = append(w.rows, x[s.row(lo)*j.stride:][:n*j.ElemSize])
			lo++
		}
		w.own.Push(len(w.rows), w.foldStrip(j.kernels, total, w.rows, 0))
	}
	return w.own.Total(total)
}

func (w *worker) scanSegments(j *job) {
	s := &j.segments
	for segment := w.lo; segment < w.hi; {
		start, batch := s.start(segment), w.shortSegments(j, segment, tuning.ShortScan)
		if batch.count() == 0 {
			w.carry.Reset(j.Rule(1), 0)
			w.scanRun(j, start, s.start(segment+1))
			segment++
			continue
		}
		rows := batch.rows()
		dst, x := j.dst[start*j.ElemSize:][:rows*j.ElemSize], j.x[start*j.ElemSize:][:rows*j.ElemSize]
		partials := w.partials.sized(rows * j.PartialSize)
		j.Lift(partials, x)
		j.segmentPrefixes(partials, batch)
		if j.exclusive {
			w.finishExclusive(j, dst, partials, batch)
		} else {
			j.Finish(dst, partials, 0)
		}
		segment += batch.count()
	}
}

// finishExclusive writes each prefix one place further on, and the empty value where a segment starts.
func (w *worker) finishExclusive(j *job, dst, prefixes []byte, batch bounds) {
	if len(dst) == 0 {
		return
	}
	j.Finish(dst[j.ResultSize:], prefixes[:len(prefixes)-j.PartialSize], 0)
	for i := range batch.count() {
		if length := batch.length(i); length > 0 {
			copy(dst, j.empty)
			dst = dst[length*j.ResultSize:]
		}
	}
}
