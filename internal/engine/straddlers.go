package engine

import (
	"slices"

	"github.com/rankfold/rankfold/internal/arith/op"
	"github.com/rankfold/rankfold/internal/arith/tree"
	"github.com/rankfold/rankfold/internal/device"
	"github.com/rankfold/rankfold/internal/engine/exchange"
	"github.com/rankfold/rankfold/internal/tuning"
)

// straddlers are the segments that span ranks, each of which holds one run of rows. A run's head is
// its part of a segment that has started before it. Its tail is its part of one that starts in it, and
// ends after it. The covers of heads and tails are all that the ranks have to tell each other.
type straddlers struct {
	at       site
	operator *op.Op
	rowLen   int
	columns  extent   // those that the covers are of
	runs     offsets  // of each rank's rows
	across   []extent // for each rank, the rows of the segment that straddles the start of its run, if one does
	covers   []byte   // for each rank, the totals of its head and then of its tail
}

// newStraddlers returns none so far, for ranks that hold so many rows each.
func newStraddlers(s site, o *op.Op, width int, rows []int) straddlers {
	all := straddlers{at: s, operator: o, rowLen: width, columns: extent{0, width}, across: make([]extent, s.size+1)}
	all.runs.lay(rows)
	return all
}

// noteSegment is told of the segment that starts last before a rank's run.
func (s *straddlers) noteSegment(rank int, segment extent) {
	if start := s.runs[rank]; segment.at < start && start < segment.end() {
		s.across[rank] = segment
	}
}

// headOf returns the rows of a rank's head, counting from the start of their segment.
func (s *straddlers) headOf(rank int) extent {
	run, segment := s.runs.extent(rank), s.across[rank]
	if segment.size == 0 {
		return extent{}
	}
	return extent{run.at - segment.at, min(run.size, segment.end()-run.at)}
}

// tailOf is headOf for a tail.
func (s *straddlers) tailOf(rank int) extent {
	run, segment := s.runs.extent(rank), s.across[rank+1]
	if segment.size == 0 || segment.at < run.at {
		return extent{}
	}
	return extent{0, run.end() - segment.at}
}

// head returns the rows of this rank's head, counting from the start of its run.
func (s *straddlers) head() extent { return extent{0, s.headOf(s.at.rank).size} }

// tail is head for its tail.
func (s *straddlers) tail() extent {
	size := s.tailOf(s.at.rank).size
	return extent{s.runs.extent(s.at.rank).size - size, size}
}

func (s *straddlers) coverBytes(rows extent) int {
	rule := s.operator.Rule(s.columns.size)
	return rule.Count(rows.at, rows.end()) * rule.Size
}

func (s *straddlers) allCoverBytes() (total int) {
	for rank := range s.at.size {
		total += s.coverBytes(s.headOf(rank)) + s.coverBytes(s.tailOf(rank))
	}
	return total
}

// fold is collective. It writes a row of results for this rank's tail, if it has one, and is given its
// run. seeds are as in a device.SegmentFold. Wide rows are taken a few columns at a time.
func (s *straddlers) fold(results, seeds, run device.Span) {
	s.columns = extent{0, 1}
	columnBytes := s.allCoverBytes()
	if columnBytes == 0 {
		return
	}
	step, size := max(tuning.StraddlerBytes/columnBytes, 1), s.operator.ElemSize
	for k := 0; k < chunksIn(s.rowLen, step) && s.at.ok(); k++ {
		s.exchangeCovers(run, extent{0, s.rowLen}.chunk(k, step))
		if s.tail().size > 0 {
			s.finishTail(s.columns.of(results, size), s.columns.of(seeds, min(size, seeds.Size())))
		}
	}
}

// exchangeCovers is collective, and is given this rank's run.
func (s *straddlers) exchangeCovers(run device.Span, columns extent) {
	s.columns = columns
	rank, total := s.at.rank, s.allCoverBytes()
	if total == 0 {
		return
	}
	mine := slices.Concat(s.totalsOf(run, s.head(), s.headOf(rank).at), s.totalsOf(run, s.tail(), 0))
	s.at.do(func() error {
		all, f, err := s.at.concat(0, mine, total)
		if err == nil && f.Has(exchange.Deferred) {
			return exchange.ErrProtocol
		}
		s.covers = slices.Clone(all)
		return err
	})
}

// totalsOf returns the cover of some rows of a run, of which the first is that leaf of its segment.
func (s *straddlers) totalsOf(run device.Span, rows extent, leaf int) []byte {
	if rows.size == 0 {
		return nil
	}
	var cover tree.Cover
	cover.Reset(s.operator.Rule(s.columns.size), leaf)
	stride := s.rowLen * s.operator.ElemSize
	s.at.do(func() error {
		x := rows.of(run, stride)
		if s.rowLen == 1 {
			return s.at.dev.Fold(s.operator, &cover, x, device.Span{})
		}
		return s.at.dev.FoldRows(s.operator, &cover, x.Slice(s.columns.at*s.operator.ElemSize, x.Size()), rows.size, stride)
	})
	return cover.Totals()
}

// coverOf returns the cover of a straddling segment, as far as the ranks below end hold it.
func (s *straddlers) coverOf(segment extent, end int) *tree.Cover {
	cover := new(tree.Cover)
	cover.Reset(s.operator.Rule(s.columns.size), 0)
	totals := s.covers
	for rank := range end {
		for side, rows := range [2]extent{s.headOf(rank), s.tailOf(rank)} {
			size := s.coverBytes(rows)
			if s.across[rank+side] == segment {
				cover.Extend(rows.at, rows.end(), totals[:size])
			}
			totals = totals[size:]
		}
	}
	return cover
}

// finishTail writes the results of the segment that this rank's tail starts. seeds are as in a device.SegmentFold.
func (s *straddlers) finishTail(results, seeds device.Span) {
	if !s.at.ok() {
		return
	}
	cover := s.coverOf(s.across[s.at.rank+1], s.at.size)
	row := make([]byte, results.Size())
	s.at.download(row[:seeds.Size()], seeds)
	finishSeeded(s.operator, cover, row, row[:seeds.Size()], make([]byte, 2*cover.Rule().Size))
	s.at.upload(results, row)
}

// finishSeeded writes the results of a whole cover, with seeds, if there are any, merged onto its left.
// scratch has room for two totals.
func finishSeeded(o *op.Op, cover *tree.Cover, results, seeds, scratch []byte) {
	size := cover.Rule().Size
	total := cover.Total(scratch[:size])
	if len(seeds) > 0 {
		lifted := scratch[size:]
		o.Lift(lifted, seeds)
		o.Merge(lifted, lifted, total)
		total = lifted
	}
	o.Finish(results, total, cover.End())
}

// scanEnds writes the prefixes of this rank's head and tail.
func (s *straddlers) scanEnds(dst, src device.Span, exclusive bool) {
	scan := func(rows extent, before *tree.Cover) {
		size := s.operator.ElemSize
		s.at.do(func() error {
			return s.at.dev.Scan(s.operator, before, rows.of(dst, size), rows.of(src, size), exclusive)
		})
	}
	if s.at.ok() && s.head().size > 0 {
		scan(s.head(), s.coverOf(s.across[s.at.rank], s.at.rank))
	}
	if s.at.ok() && s.tail().size > 0 {
		scan(s.tail(), s.coverOf(extent{}, 0))
	}
}
