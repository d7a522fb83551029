package engine

import (
	"context"
	"errors"
	"fmt"
	"math/bits"
	"slices"

	"github.com/rankfold/rankfold/internal/arith/op"
	"github.com/rankfold/rankfold/internal/device"
	"github.com/rankfold/rankfold/internal/engine/exchange"
	"github.com/rankfold/rankfold/internal/engine/signature"
	"github.com/rankfold/rankfold/internal/engine/trace"
	"github.com/rankfold/rankfold/internal/fault"
	"github.com/rankfold/rankfold/internal/memory/layout"
	"github.com/rankfold/rankfold/internal/memory/view"
)

// A Plan says which items of an array each rank fetches from which. An item is a row or, if the layout
// splits rows, an element. It travels once to a rank, however often that names it.
type Plan struct {
	team      *Team
	id        uint64
	layout    layout.Layout
	itemBytes int
	items     int // in dst

	sends, receives planSide
	transfers       []exchange.Transfer // one for each peer that either side names
	freed           bool
}

// A planSide is what a rank sends, or what it receives.
type planSide struct {
	// extents are by rank, and in bytes. They lie in the rank's part, or in dst, if each is one run
	// there. Otherwise they lie end to end in scratch.
	extents []extent
	packed  int // the size of that scratch, or 0
	// picks has, for each item of the scratch that is sent, its place in the part. For each item of
	// dst, it has its place in the scratch that is received.
	picks picks
}

// picks are positions, with a copy on each GPU that has used them.
type picks struct {
	host   []int
	copies map[device.GPU]device.Span
	frees  []func() error
}

// TypedPlan is a Plan that remembers its element type, for the public packages to name.
type TypedPlan[T any] struct {
	_    [0]*T
	plan *Plan
}

// TypedPlanAs returns p with the element type T, or nil for nil.
func TypedPlanAs[T any](p *Plan) *TypedPlan[T] {
	if p == nil {
		return nil
	}
	return &TypedPlan[T]{plan: p}
}

// Erased returns the plan, or nil if there is none.
func (t *TypedPlan[T]) Erased() *Plan {
	if t == nil {
		return nil
	}
	return t.plan
}

var (
	errNoPlan    = fault.Invalid("the plan is nil or was not made by this package")
	errPlanFreed = fmt.Errorf("%w: the plan has been freed (%w)", fault.ErrInvalid, fault.ErrClosed)
)

// NewPlan returns the plan by which this rank fetches the given rows of arrays that are laid out as a is.
func NewPlan(ctx context.Context, a *Array, index []int, options Option) (plan *Plan, err error) {
	if a == nil {
		return nil, errNoArray
	}
	sig := a.signature(signature.NewPlan, nil)
	sig.Options, sig.Root = options.options.Sent(), signature.KeyedRoot(0, options.width)
	err = a.team.run(ctx, &sig, firstError(sig.Kind.Check(options.options), checkPlanned(a, index, options.width)), func(c *call) error {
		if c.recorder != nil {
			c.recorder.Input(trace.Operand{Device: c.devices.host, Span: bufferOf(index).Span, ElemSize: view.SizeOf[int](), Scope: trace.PerRank})
		}
		p := &Plan{team: a.team, id: c.newID(0), layout: a.layout}
		if err := c.inSteps(nil, func(s site) { p.make(s, index, options.width, a.ElemSize) }); err != nil {
			return err
		}
		plan = p
		return nil
	})
	return plan, err
}

func checkPlanned(a *Array, index []int, width int) error {
	switch {
	case width < 1 || width > maxCount/a.ElemSize:
		return fault.Invalid("the width is %d", width)
	case a.Len()%width != 0:
		return fault.Invalid("the array has %d elements, which is not a multiple of the width, %d", a.Len(), width)
	case len(index) > maxCount/a.ElemSize/width:
		return fault.Invalid("%d rows of %d elements are more than the %d bytes that a buffer may have", len(index), width, maxCount)
	}
	return firstError(a.checkLive(), checkIndices(index, a.Len()/width))
}

// checkIndices requires each index to be from 0 to below limit.
func checkIndices(index []int, limit int) error {
	for at, i := range index {
		if uint(i) >= uint(limit) {
			return fault.Invalid("index[%d] is %d, which is not from 0 to below %d", at, i, limit)
		}
	}
	return nil
}

// make is collective. Each rank tells the owners which of their items it wants.
func (p *Plan) make(s site, index []int, width, elemSize int) {
	l := p.layout
	p.itemBytes = elemSize
	if ofRows, isWhole := l.InRowsOf(width); isWhole {
		l, p.itemBytes, width = ofRows, width*elemSize, 1
	}
	p.items = len(index) * width
	wanted, counts, slots := s.distinctItems(&l, index, width)
	asked := s.swapCounts(counts)
	held := l.Count(s.rank, 0, l.Len())
	if slices.Max(asked) > held {
		s.check(exchange.ErrProtocol)
	}
	given := view.As[int](s.take(sum(asked) * view.SizeOf[int]()).Bytes())
	s.moveCounts(bufferOf(given), bufferOf(wanted), asked, counts, view.SizeOf[int]())
	if s.ok() && checkIndices(given, held) != nil {
		s.check(exchange.ErrProtocol)
	}
	if !s.ok() {
		return
	}
	p.sends, p.receives = p.sideOf(asked, given, given), p.sideOf(counts, inverseOf(slots, len(wanted)), slots)
	for i := 1; i < s.size; i++ {
		if peer := (s.rank + i) % s.size; asked[peer] > 0 || counts[peer] > 0 {
			p.transfers = append(p.transfers, exchange.Transfer{Peer: peer})
		}
	}
}

// distinctItems returns the items of some rows, without repeats: rank after rank, where each lies in its
// rank's part, and how many each rank holds. slots says which of those each item of the rows is.
func (s site) distinctItems(l *layout.Layout, rows []int, width int) (places, counts, slots []int) {
	stride := largestPart(l)
	numbers := s.takeWords(op.Uint64, len(rows)*width)
	s.do(func() error {
		return s.dev.Locate(numbers.Span, device.Words{Type: op.Int64, Span: bufferOf(rows).Span}, width, l, stride)
	})
	sorted, positions := s.sortPositions(numbers, bits.Len(uint(s.size*stride)))
	counts = make([]int, s.size)
	if !s.ok() {
		return nil, counts, nil
	}
	slots = view.As[int](numbers.Bytes()) // which are of no more use
	ascending := view.As[int](sorted.Bytes())
	places, previous := ascending[:0], -1
	for k, number := range ascending {
		if number != previous {
			places = append(places, number%stride)
			counts[number/stride]++
		}
		slots[positions.At(k)], previous = len(places)-1, number
	}
	return places, counts, slots
}

// largestPart returns the most elements that a rank holds, or 1.
func largestPart(l *layout.Layout) int {
	largest := 1
	for rank := range l.Ranks() {
		largest = max(largest, l.Count(rank, 0, l.Len()))
	}
	return largest
}

// inverseOf returns where each of so many distinct numbers stands in a list, or nil if it repeats any.
func inverseOf(list []int, distinct int) []int {
	if len(list) > distinct {
		return nil
	}
	inverse := make([]int, distinct)
	for at, number := range list {
		inverse[number] = at
	}
	return inverse
}

// sideOf returns the side that moves so many items with each rank. places says where they lie, rank
// after rank, or is nil if some lie in several places. picked serves if they are not in runs.
func (p *Plan) sideOf(counts, places, picked []int) planSide {
	var starts offsets
	starts.lay(counts)
	extents := make([]extent, len(counts))
	inRuns := len(places) == starts.total()
	for rank := 0; inRuns && rank < len(counts); rank++ {
		if run := places[starts[rank]:starts[rank+1]]; len(run) > 0 {
			extents[rank], inRuns = extent{run[0], len(run)}.times(p.itemBytes), isRun(run)
		}
	}
	if inRuns {
		return planSide{extents: extents}
	}
	for rank := range extents {
		extents[rank] = starts.extent(rank).times(p.itemBytes)
	}
	return planSide{extents: extents, packed: starts.total() * p.itemBytes, picks: picks{host: slices.Clone(picked)}}
}

func isRun(places []int) bool {
	for k, place := range places {
		if place != places[0]+k {
			return false
		}
	}
	return true
}

// at returns the positions in the memory of a site.
func (p *picks) at(s site, plan *Plan) device.Words {
	words := device.Words{Type: op.Int64, Span: bufferOf(p.host).Span}
	if s.gpu == nil {
		return words
	}
	if _, isThere := p.copies[s.gpu]; !isThere {
		s.do(func() error {
			there, free, err := s.gpu.Alloc(words.Size())
			if err != nil {
				return err
			}
			if p.copies == nil {
				p.copies = make(map[device.GPU]device.Span)
			}
			p.copies[s.gpu] = there
			p.frees = append(p.frees, free)
			s.team.onGPUs[plan] = true
			return s.dev.Copy(there, words.Span)
		})
	}
	words.Span = p.copies[s.gpu]
	return words
}

// Free frees the plan on all ranks.
func (p *Plan) Free(ctx context.Context) error {
	if p == nil {
		return errNoPlan
	}
	if p.freed { // on all ranks, so there is nobody to tell
		return firstError(p.team.Err(), errPlanFreed)
	}
	sig := signature.Signature{Kind: signature.FreePlan, Dst: signature.View{Array: p.id}}
	return p.team.run(ctx, &sig, nil, func(c *call) error {
		if err := c.sync(); err != nil {
			return err
		}
		delete(p.team.onGPUs, p)
		p.freed = true
		return p.release()
	})
}

func (p *Plan) release() (err error) {
	for _, free := range slices.Concat(p.sends.picks.frees, p.receives.picks.frees) {
		err = errors.Join(err, free())
	}
	p.sends, p.receives = planSide{}, planSide{}
	return err
}
