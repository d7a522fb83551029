package engine

import (
	"github.com/rankfold/rankfold/internal/arith/op"
	"github.com/rankfold/rankfold/internal/device"
	"github.com/rankfold/rankfold/internal/engine/exchange"
	"github.com/rankfold/rankfold/internal/engine/signature"
	"github.com/rankfold/rankfold/internal/tuning"
)

// A prefix never needs the total of its last run, whose rank would idle while the others fold.
// So where the ranks of a contiguous array can read each other's parts, they share the folding
// evenly: each takes over the end of its left neighbour's run.

// mayBalance is the same on all ranks. It wants the closing barrier, because a neighbour whose call
// has failed may already be changing its part.
func (s *scan) mayBalance() bool {
	l := &s.x.layout
	if !s.x.mappable || l.Rows() > 1 || s.op.Kind == op.Func || s.sig.Options.Has(signature.OutMySync) {
		return false
	}
	lo, hi := l.Run(s.size-1, 0)
	return lo < hi && lo*s.op.ElemSize >= tuning.LeastBalanced*s.size*(s.size-1)
}

// shareStart returns where a rank's share of the folding starts.
func (s *scan) shareStart(rank int) int {
	const grain = 1 << 10 // so that the shares are made of large blocks
	needed, _ := s.x.layout.Run(s.size-1, 0)
	switch rank {
	case 0:
		return 0
	case s.size:
		return needed
	}
	lo, hi := s.x.layout.Run(rank-1, 0)
	return min(max(needed/s.size*rank&^(grain-1), lo), hi)
}

// balanced reports false, having only opened the call, if some rank cannot reach its neighbour's part.
func (s *scan) balanced() (bool, error) {
	lo, hi := s.x.layout.Run(s.rank, 0)
	from, to := s.shareStart(s.rank), s.shareStart(s.rank+1)
	theirs, ok, err := s.leftNeighbours(from, lo)
	if err != nil {
		return false, err
	}
	var f exchange.Flags
	if !ok {
		f = exchange.Failed
	}
	if f, err = s.exchange(f, nil); err != nil || f.Has(exchange.Failed) {
		return false, err
	}

	s.covers.Reset(s.op, 1, from, true)
	if err := s.foldInto(&s.covers.All, theirs, theirs); err != nil {
		return false, err
	}
	s.adopted.Set(&s.covers.All)
	if err := s.foldInto(&s.covers.All, s.x.held(lo, to), s.x.held(lo, to)); err != nil {
		return false, err
	}
	if err := s.merge(&s.covers); err != nil {
		return false, err
	}
	return true, s.scanAfter(&s.covers.Before, &s.adopted, lo, hi)
}

// leftNeighbours returns the elements [lo, hi) where they lie, if this rank can fold them there.
func (s *scan) leftNeighbours(lo, hi int) (theirs device.Span, ok bool, err error) {
	if s.dev != s.devices.host || lo == hi {
		return device.Span{}, s.dev == s.devices.host, nil
	}
	memory, err := s.x.Memory(s.context(), s.rank-1)
	if memory == nil {
		return device.Span{}, false, err
	}
	return device.HostSpan(memory[s.x.layout.Stored(s.rank-1, lo)*s.x.ElemSize:][:(hi-lo)*s.x.ElemSize]), true, nil
}
