package cpu

import (
	"fmt"
	"math/bits"
	"sort"

	"github.com/rankfold/rankfold/internal/arith/op"
	"github.com/rankfold/rankfold/internal/device"
	"github.com/rankfold/rankfold/internal/memory/view"
	"github.com/rankfold/rankfold/internal/tuning"
)

// Short segments are taken a batch at a time, by one loop of the algebra. A long one is worked on as a
// whole span would be, by assembly.

// A segmentJob is the part of a job that concerns segments.
type segmentJob struct {
	device.SegmentFold
	offsets, order words
}

// words are a device.Words in host memory.
type words struct {
	narrow []uint32
	wide   []uint64
}

func wordsOf(w device.Words) words {
	if w.Type.Size() == 4 {
		return words{narrow: view.As[uint32](w.Bytes())}
	}
	return words{wide: view.As[uint64](w.Bytes())}
}

func (w *words) at(i int) int {
	if w.narrow != nil {
		return int(w.narrow[i])
	}
	return int(w.wide[i])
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
	if s.Order.Size() > 0 {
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
	p.job.segments = segmentJob{*f, wordsOf(f.Offsets), wordsOf(f.Order)}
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
	p.job.segments = segmentJob{SegmentFold: device.SegmentFold{Segments: *s, Width: 1}, offsets: wordsOf(s.Offsets)}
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

// shortLengths returns the lengths of a batch of short segments from first on, and their sum. There are
// none if that segment is long.
func (w *worker) shortLengths(j *job, first, longest int) (lengths []uint16, rows int) {
	s := &j.segments
	if j.segmentTotals == nil || s.Length > longest {
		return nil, 0
	}
	most := min(w.hi-first, j.tileLen)
	if s.Length > 0 {
		most = min(most, max(j.tileLen/s.Length, 1))
		if len(w.lengths) < most || int(w.lengths[0]) != s.Length || w.lo == first {
			w.lengths = w.lengths[:0]
			for range most {
				w.lengths = append(w.lengths, uint16(s.Length))
			}
		}
		return w.lengths[:most], most * s.Length
	}
	w.lengths = w.lengths[:0]
	for start := s.offsets.at(first); len(w.lengths) < most && rows < j.tileLen; {
		length := s.offsets.at(first+len(w.lengths)+1) - start
		if length > longest {
			break
		}
		w.lengths = append(w.lengths, uint16(length))
		start, rows = start+length, rows+length
	}
	return w.lengths, rows
}

func (w *worker) foldSegments(j *job) {
	s, longest := &j.segments, tuning.ShortFold
	if j.Kind == op.Sum && j.Order == op.Tree && j.Type.IsFloat() {
		longest = tuning.ShortSum
	}
	for segment := w.foldEvenSegments(j); segment < w.hi; {
		if segment = w.skipExact(j, segment); segment == w.hi {
			return
		}
		start := s.start(segment)
		lengths, rows := w.shortLengths(j, segment, longest)
		if len(lengths) == 0 {
			w.foldLongSegment(j, segment, j.x[start*j.ElemSize:s.start(segment+1)*j.ElemSize])
			segment++
			continue
		}
		x := j.x[start*j.ElemSize:][:rows*j.ElemSize]
		totals := w.rowTotal.sized(len(lengths) * j.PartialSize)
		w.totalSegments(j, totals, x, lengths)
		if s.Length > 0 || j.Kind != op.Mean {
			w.putTotals(j, segment, totals, int(lengths[0]))
		}
		for i := 0; s.Length == 0 && i < len(lengths); i++ {
			if length := int(lengths[i]); length == 0 {
				j.Empty(j.dst[(segment+i)*j.ResultSize:][:j.ResultSize])
			} else if j.Kind == op.Mean { // whose finish divides by the length
				w.putTotals(j, segment+i, totals[i*j.PartialSize:][:j.PartialSize], length)
			}
		}
		segment += len(lengths)
	}
}

// foldEvenSegments folds most of the worker's segments if they are short and have one even length, and
// returns the next. The lowest levels of their trees are those of the whole span's, which assembly can climb.
func (w *worker) foldEvenSegments(j *job) (next int) {
	const group = 8 // segments that fill whole cache lines at every level
	length := j.segments.Length
	if j.vector.neighbours == nil || length == 0 || length%2 == 1 || length > tuning.ShortSum {
		return w.lo
	}
	odd, most := length>>bits.TrailingZeros(uint(length)), max(tuning.SegmentPrefetchBytes/(length*j.ElemSize)&^(group-1), group)
	lengths := w.lengths[:0]
	for range most {
		lengths = append(lengths, uint16(odd))
	}
	w.lengths = lengths[:0]
	for next = w.lo; w.hi-next >= group; {
		count := min(most, (w.hi-next)&^(group-1))
		x := j.x[next*length*j.ElemSize:][:count*length*j.ElemSize]
		partials := j.lifted(&w.partials, x, x)
		for left := length; left > odd; left /= 2 {
			sums := w.results.sized(len(partials) / 2)
			j.vector.neighbours(sums, partials, nil)
			partials = sums
		}
		if odd > 1 {
			totals := w.rowTotal.sized(count * j.PartialSize)
			j.segmentTotals(totals, partials, lengths[:count])
			partials = totals
		}
		w.putTotals(j, next, partials, length)
		next += count
	}
	return next
}

// totalSegments takes a few at a time, and asks for the memory ahead of them. The processor's own
// prefetcher does not keep up with a loop that is this quick.
func (w *worker) totalSegments(j *job, totals, x []byte, lengths []uint16) {
	partials := j.lifted(&w.partials, x, x)
	if active.prefetch == nil {
		j.segmentTotals(totals, partials, lengths)
		return
	}
	step := max(len(lengths)*tuning.SegmentPrefetchBytes/max(len(x), 1), 1)
	for first, row := 0, 0; first < len(lengths); first += step {
		few, start := lengths[first:min(first+step, len(lengths))], row
		if row += len(few) * j.segments.Length; row == start {
			for _, length := range few {
				row += int(length)
			}
		}
		active.prefetch(nil, x[start*j.ElemSize:min(row*j.ElemSize+lineBytes-1, len(x))], nil)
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
		start := s.start(segment)
		lengths, rows := w.shortLengths(j, segment, tuning.ShortScan)
		if len(lengths) == 0 {
			w.carry.Reset(j.Rule(1), 0)
			w.scanRun(j, start, s.start(segment+1))
			segment++
			continue
		}
		dst, x := j.dst[start*j.ElemSize:][:rows*j.ElemSize], j.x[start*j.ElemSize:][:rows*j.ElemSize]
		partials := w.partials.sized(rows * j.PartialSize)
		j.Lift(partials, x)
		j.segmentPrefixes(partials, lengths)
		if j.exclusive {
			w.finishExclusive(j, dst, partials, lengths)
		} else {
			j.Finish(dst, partials, 0)
		}
		segment += len(lengths)
	}
}

// finishExclusive writes each prefix one place further on, and the empty value where a segment starts.
func (w *worker) finishExclusive(j *job, dst, prefixes []byte, lengths []uint16) {
	if len(dst) == 0 {
		return
	}
	j.Finish(dst[j.ResultSize:], prefixes[:len(prefixes)-j.PartialSize], 0)
	for _, length := range lengths {
		if length > 0 {
			copy(dst, j.empty)
			dst = dst[int(length)*j.ResultSize:]
		}
	}
}
