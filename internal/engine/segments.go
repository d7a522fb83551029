package engine

import (
	"context"

	"github.com/rankfold/rankfold/internal/arith/op"
	"github.com/rankfold/rankfold/internal/device"
	"github.com/rankfold/rankfold/internal/engine/signature"
	"github.com/rankfold/rankfold/internal/fault"
	"github.com/rankfold/rankfold/internal/memory/layout"
	"github.com/rankfold/rankfold/internal/tuning"
)

// Segments say how an array is cut. The zero value is invalid.
type Segments struct {
	isGiven bool
	length  int
	offsets *Array
}

// EqualSegments returns segments of one length.
func EqualSegments(length int) Segments { return Segments{isGiven: true, length: length} }

// SegmentsAt returns the segments between offsets. If those are nil, it is invalid.
func SegmentsAt(offsets *Array) Segments { return Segments{isGiven: offsets != nil, offsets: offsets} }

// count returns how many segments there are of src.
func (s Segments) count(src *Array) (int, error) {
	switch {
	case !s.isGiven:
		return 0, fault.Invalid("the segments were not made by EqualSegments, or by SegmentsAt of an array")
	case s.offsets == nil && s.length < 1:
		return 0, fault.Invalid("the segments' length is %d, and must be at least 1", s.length)
	case s.offsets == nil && src.Len()%s.length != 0:
		return 0, fault.Invalid("src has %d elements, which is not a multiple of the segments' length, %d", src.Len(), s.length)
	case s.offsets == nil:
		return src.Len() / s.length, nil
	case s.offsets.team != src.team:
		return 0, fault.Invalid("the arrays belong to different teams")
	case s.offsets.Len() == 0:
		return 0, fault.Invalid("there are no offsets; n segments have n+1")
	}
	return s.offsets.Len() - 1, s.offsets.checkLive()
}

func (s Segments) sign(sig *signature.Signature) {
	sig.Root = signature.KeyedRoot(0, s.length)
	if s.offsets != nil {
		sig.Options &^= signature.InMySync.Sent() // a put must not change them once they are checked
		sig.Root = signature.KeyedRoot(s.offsets.elem.Type, 0)
		sig.Fields = signature.NewID(s.offsets.ID, uint64(s.offsets.layout.Offset()), uint64(s.offsets.Len()))
	}
}

// A segmented is a fold or a prefix of each segment of an array, in which each rank holds one run.
//
// A segment belongs to the rank in whose run it starts. Those that also end there are one call of the
// device. At most one straddles each boundary between ranks, and is put together from covers.
type segmented struct {
	site
	op       *op.Op
	segments Segments // whose offsets, if any, lie in one run on each rank
	dst, src *Array   // each lies in one run on each rank
	count    int

	owned offsets // of the segments that belong to each rank
	straddlers
}

// ReduceSegments writes the fold of each segment of src to dst.
func ReduceSegments(ctx context.Context, o Operator, dst, src *Array, segments Segments, options signature.Options) error {
	return runSegmented(ctx, signature.ReduceSegments, o, dst, src, segments, options)
}

// PrefixSegments writes the prefixes within each segment of src to dst.
func PrefixSegments(ctx context.Context, o Operator, dst, src *Array, segments Segments, options signature.Options) error {
	return runSegmented(ctx, signature.PrefixReduceSegments, o, dst, src, segments, options)
}

func runSegmented(ctx context.Context, kind signature.Kind, o Operator, dst, src *Array, segments Segments, options signature.Options) error {
	a := either(src, dst)
	if a == nil {
		return errNoArray
	}
	sig, prefix := a.signature(kind, dst), kind == signature.PrefixReduceSegments
	sig.Op, sig.Options = o.kind, options.Sent()
	segments.sign(&sig)
	g := segmented{segments: segments}
	var invalid error
	g.op, invalid = o.resolve(sig.Kind, op.Plain, op.Tree, options)
	if invalid == nil {
		invalid = g.checkArguments(dst, src, prefix)
	}
	return a.team.run(ctx, &sig, invalid, func(c *call) error {
		if err := c.traceSegments(dst, src, segments); err != nil {
			return err
		}
		return c.inSteps(src.GPU, func(s site) {
			g.site = s
			if segments.offsets != nil {
				g.segments.offsets = g.checkedOffsets(segments.offsets, src.Len())
			}
			if prefix {
				g.scan(dst, src)
			} else {
				g.fold(dst, src)
			}
		})
	})
}

func (g *segmented) checkArguments(dst, src *Array, prefix bool) (err error) {
	if dst == nil || src == nil {
		return errNoArray
	}
	if g.count, err = g.segments.count(src); err != nil {
		return err
	}
	switch {
	case g.segments.offsets != nil && dst.overlaps(g.segments.offsets):
		return fault.Invalid("dst overlaps the offsets")
	case prefix:
		return checkWritable(dst, src)
	case dst.team != src.team:
		return fault.Invalid("the arrays belong to different teams")
	case dst.Len() != g.count:
		return fault.Invalid("dst has %d elements, and there are %d segments", dst.Len(), g.count)
	case dst.overlaps(src):
		return fault.Invalid("dst overlaps src")
	}
	return firstError(dst.checkLive(), src.checkLive())
}

func (g *segmented) fold(dst, src *Array) {
	g.src, g.dst = g.inRuns(src), g.roomInRuns(dst)
	if !g.survey() {
		return
	}
	g.exchangeCovers(g.src.Local().Span, extent{0, 1})
	g.inWindows(func(windows func(rank int) extent) {
		own := windows(g.rank)
		segments, elements := g.fetch(windows)
		results := g.roomFor(g.dst, own)
		if !g.ok() {
			return
		}
		whole := results
		if g.endsElsewhere(own) {
			whole = results.Slice(0, results.Size()-g.op.ResultSize)
			g.finishTail(results.Slice(whole.Size(), results.Size()), device.Span{})
		}
		if whole.Size() > 0 {
			g.do(func() error {
				return g.dev.FoldSegments(g.op, whole, elements.of(g.src.Local().Span, g.op.ElemSize), &device.SegmentFold{Segments: segments, Width: 1})
			})
		}
		g.storeRanges(g.dst, results, windows)
	})
	g.assign(dst, g.dst)
}

func (g *segmented) scan(dst, src *Array) {
	g.src, g.dst = src, g.roomInRuns(dst)
	if !g.dst.layout.Matches(&src.layout) {
		g.assign(g.dst, src)
		g.src = g.dst
	}
	if !g.ok() {
		return
	}
	// The work is done where the results go.
	g.site = g.on(g.dst.GPU)
	to, from, exclusive := g.dst.Local().Span, g.src.Local().Span, g.sig.Options.Has(signature.Exclusive)
	if g.src.GPU != g.gpu {
		g.copy(g.buffer(to), new(g.src.Local()))
		from = to
	}
	if !g.survey() {
		return
	}
	g.exchangeCovers(from, extent{0, 1})
	g.scanEnds(to, from, exclusive)
	g.inWindows(func(windows func(rank int) extent) {
		if segments, elements := g.fetch(windows); elements.size > 0 {
			g.do(func() error {
				return g.dev.ScanSegments(g.op, elements.of(to, g.op.ElemSize), elements.of(from, g.op.ElemSize), &segments, exclusive)
			})
		}
	})
	g.assign(dst, g.dst)
}

// inWindows has the ranks work through the segments that belong to them, all at the same time. A part
// takes several windows only where empty segments are so many that their offsets would dwarf a rank's data.
func (g *segmented) inWindows(work func(windows func(rank int) extent)) {
	if !g.ok() {
		return
	}
	sizeOn := func(rank int) int {
		own := g.src.layout.Count(rank, 0, g.src.Len()) + g.dst.layout.Count(rank, 0, g.dst.Len())
		return min(max(own, tuning.LeastSegmentWindow), tuning.MostSegmentWindow)
	}
	for part := range g.partsOf(g.rank) {
		rounds := 0
		for rank := range g.size {
			rounds = max(rounds, chunksIn(g.partsOf(rank)[part].size, sizeOn(rank)))
		}
		for k := 0; k < rounds && g.ok(); k++ {
			g.scoped(func() {
				work(func(rank int) extent { return g.partsOf(rank)[part].chunk(k, sizeOn(rank)) })
			})
		}
	}
}

// partsOf cuts the segments that belong to a rank in three. If it holds the offsets and the results of
// many of them, those are the middle part, which then needs no copy of either.
func (g *segmented) partsOf(rank int) [3]extent {
	owned := g.owned.extent(rank)
	lo, hi := owned.at, owned.end()
	if g.segments.offsets != nil {
		run := runOf(&g.segments.offsets.layout, rank)
		lo, hi = max(lo, run.at), min(hi, run.end()-1)
	}
	if g.sig.Kind == signature.ReduceSegments {
		run := runOf(&g.dst.layout, rank)
		lo, hi = max(lo, run.at), min(hi, run.end())
	}
	if hi-lo < tuning.LeastSegmentsInPlace {
		lo, hi = owned.at, owned.end()
	}
	return [3]extent{{owned.at, lo - owned.at}, {lo, hi - lo}, {hi, owned.end() - hi}}
}

// endsElsewhere reports whether the last segment of one of this rank's windows straddles the end of its run.
func (g *segmented) endsElsewhere(window extent) bool {
	return window.size > 0 && window.end() == g.owned[g.rank+1] && g.tail().size > 0
}

// fetch is collective. It returns those segments of this rank's window that lie within its run, and
// their elements, counting from the run's start.
func (g *segmented) fetch(windows func(rank int) extent) (segments device.Segments, elements extent) {
	own, run := windows(g.rank), runOf(&g.src.layout, g.rank)
	whole := own.size
	if g.endsElsewhere(own) {
		whole--
	}
	if length := g.segments.length; length > 0 {
		return device.Segments{Length: length}, extent{own.at*length - run.at, whole * length}
	}
	all := g.segments.offsets
	offsets := device.Words{Type: all.elem.Type, Span: g.loadRanges(all, func(rank int) extent {
		window := windows(rank)
		return extent{window.at, window.size + min(window.size, 1)}
	})}
	if whole == 0 || !g.ok() {
		return segments, elements
	}
	// The ends of all that belongs to a rank are known, which spares a GPU two waits.
	first, end := run.at+g.head().size, run.end()-g.tail().size
	if own.at > g.owned[g.rank] {
		first = g.wordAt(offsets, 0)
	}
	if own.end() < g.owned[g.rank+1] {
		end = g.wordAt(offsets, whole)
	}
	return device.Segments{Offsets: offsets.Part(0, whole+1), First: first}, extent{first - run.at, end - first}
}

// runOf returns the elements that a rank holds of a layout with one row.
func runOf(l *layout.Layout, rank int) extent {
	lo, hi := l.Run(rank, 0)
	return extent{lo, hi - lo}
}
