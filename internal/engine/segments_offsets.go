package engine

import (
	"fmt"
	"slices"

	"github.com/rankfold/rankfold/internal/device"
	"github.com/rankfold/rankfold/internal/engine/exchange"
	"github.com/rankfold/rankfold/internal/fault"
	"github.com/rankfold/rankfold/internal/memory/view"
)

// wordAt returns one of some words at this site, as Words.At does.
func (s site) wordAt(w device.Words, at int) int {
	word := view.Of(new(uint64))[:w.Type.Size()]
	if s.ok() {
		s.download(word, w.Part(at, at+1).Span)
	}
	return device.Words{Type: w.Type, Span: device.HostSpan(word)}.At(0)
}

// wordsOf returns this rank's part of an array of words, and the site where it is.
func (s site) wordsOf(a *Array) (site, device.Words) {
	return s.on(a.GPU), device.Words{Type: a.elem.Type, Span: a.Local().Span}
}

// checkedOffsets is collective. It returns the offsets in one run on each rank, if they go from 0 to
// n and never decrease. Otherwise the call fails on the rank that holds the first that is wrong.
func (g *segmented) checkedOffsets(given *Array, n int) *Array {
	runs := g.inRuns(given)
	if !g.ok() {
		return nil
	}
	s, words := g.wordsOf(runs)
	mine := offsetsSummary{descent: -1, outside: -1}
	if words.Len() > 0 {
		s.do(func() (err error) {
			mine.descent, err = s.dev.FirstDescent(words)
			return err
		})
		if mine.descent >= 0 {
			s.do(func() (err error) {
				mine.outside, err = s.dev.FirstOutside(words.Part(0, mine.descent), n+1)
				return err
			})
		}
		mine.first, mine.last = s.wordAt(words, 0), s.wordAt(words, words.Len()-1)
	}
	at, problem := firstBadOffset(gatherAll(s, mine), runs, n)
	if at < 0 || !g.ok() {
		return runs
	}
	if holder, _, _ := given.layout.Locate(at); holder == g.rank {
		s, words = g.wordsOf(given)
		g.check(fault.Invalid("offsets[%d] is %s, %s", at, s.spell(words, given.layout.Count(g.rank, 0, at)), problem))
	}
	g.do(g.sync) // which the holder's failure ends
	g.check(exchange.ErrProtocol)
	return nil
}

// An offsetsSummary describes one rank's run of the offsets.
type offsetsSummary struct {
	first, last      int
	descent, outside int // the first that is less than the one before, and the first before that to exceed src; or -1
}

// firstBadOffset returns a position and what is wrong there, or -1.
func firstBadOffset(all []offsetsSummary, offsets *Array, n int) (at int, problem string) {
	const descends = "which is less than the one before"
	exceeds, before := fmt.Sprintf("which is more than the length of src, %d", n), 0
	for rank, summary := range all {
		run := runOf(&offsets.layout, rank)
		switch {
		case run.size == 0:
			continue
		case run.at == 0 && summary.first != 0:
			return 0, "but the first must be 0"
		case summary.first < before:
			return run.at, descends
		case summary.outside >= 0:
			return run.at + min(summary.outside, run.size-1), exceeds
		case summary.descent >= 0:
			return run.at + min(summary.descent, run.size-1), descends
		case summary.last > n:
			return run.end() - 1, exceeds
		}
		before = summary.last
	}
	if before != n {
		return offsets.Len() - 1, fmt.Sprintf("but the last must be the length of src, %d", n)
	}
	return -1, ""
}

// survey is collective, and finds which segments belong to each rank, and which straddle. It reports
// whether all has gone well so far.
func (g *segmented) survey() bool {
	if !g.ok() {
		return false
	}
	g.owned = make(offsets, g.size+1)
	g.owned[g.size] = g.count
	rows := make([]int, g.size)
	for rank := range rows {
		rows[rank] = runOf(&g.src.layout, rank).size
	}
	g.straddlers = newStraddlers(g.site, g.op, 1, rows)
	if length := g.segments.length; length > 0 {
		for rank := 1; rank < g.size; rank++ {
			g.owned[rank] = chunksIn(g.runs[rank], length)
			g.noteSegment(rank, extent{g.runs[rank] / length * length, length})
		}
	} else if g.size > 1 {
		g.surveyOffsets()
	}
	return g.ok()
}

func (g *segmented) surveyOffsets() {
	s, words := g.wordsOf(g.segments.offsets)
	starts := g.owned[1:g.size] // each is how many offsets lie below a rank's run
	ordinals := make([]uint64, len(starts))
	for i := range ordinals {
		ordinals[i] = device.Ordinal(words.Type, uint64(g.runs[i+1]))
	}
	s.do(func() error { return s.dev.Search(words.Type, words.Span, ordinals, starts) })
	s.sumsOfAll(starts)
	if !slices.IsSorted(g.owned) {
		g.check(exchange.ErrProtocol)
	}
	g.scoped(func() {
		var before extent // the segment that starts last before this rank's run
		around := device.Words{Type: words.Type, Span: g.loadRanges(g.segments.offsets, func(rank int) extent {
			return extent{max(g.owned[rank]-1, 0), 2 * min(g.owned[rank], 1)}
		})}
		if around.Size() > 0 {
			before.at = g.wordAt(around, 0)
			before.size = g.wordAt(around, 1) - before.at
		}
		for rank, segment := range gatherAll(g.site, before) {
			g.noteSegment(rank, segment)
		}
	})
}
