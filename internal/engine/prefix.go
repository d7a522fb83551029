package engine

import (
	"context"

	"github.com/rankfold/rankfold/internal/device"
	"github.com/rankfold/rankfold/internal/op"
)

// A scan is a prefix over a shared array. A run of elements needs only the cover of all
// that comes before it. So each rank folds its run, an exchange hands it that cover, and
// it scans the run: two passes, or one for the last run. The ways are those of a fold.
type scan struct {
	fold
	dst       *Array
	exclusive bool
}

// Prefix writes the prefixes of src to dst.
func Prefix(ctx context.Context, o Operator, dst, src *Array, options Options) error {
	a := either(src, dst)
	if a == nil {
		return errNoArray
	}
	sig, order := a.signature(callPrefixReduce, dst), op.Tree
	sig.op, sig.options = o.kind, options
	if o.user != nil && options.level() != AnyLayout {
		order = op.Sequential
	}
	resolved, err := o.resolve(op.Plain, order, options, true)
	if o.user != nil && a.Len() == 0 {
		err = firstOf(err, errEmptyFunc)
	}
	return a.team.run(ctx, &sig, firstOf(checkWritable(dst, src), err), func(c *call) (err error) {
		s := scan{fold{call: c, op: resolved, x: src, y: src}, dst, options&Exclusive != 0}
		if s.dev, err = c.deviceFor(dst.GPU, src.GPU); err != nil {
			return err
		}
		if c.tracer != nil {
			c.traceArrays(s.dev, dst, src, src)
		}
		return s.run()
	})
}

func (s *scan) run() error {
	if !s.dst.suitsRows() {
		if err := s.regrouped(); err != nil {
			return err
		}
		return s.closingBarrier()
	}
	if s.dst != s.x && !s.dst.layout.Matches(&s.x.layout) {
		if err := s.copyArray(s.dev, s.dst, s.x); err != nil {
			return err
		}
		s.x, s.y = s.dst, s.dst
	}
	if s.canPool() && s.dst.pooled {
		if p, err := s.poolArrays(s.dst, s.x); err != nil || p != nil {
			return s.pooled(p, err)
		}
	}
	if err := s.byRows(); err != nil {
		return err
	}
	return s.closingBarrier()
}

func (s *scan) byRows() error {
	s.past.Reset(s.op.Rule(1), 0)
	for row := range s.x.layout.Rows() {
		lo, hi := s.x.layout.Run(s.rank, row)
		needed := hi
		if hi == s.x.Len() {
			needed = lo // nothing follows
		}
		if err := s.foldAndExchange(func() error { return s.ownRun(lo, needed, true) }); err != nil {
			return err
		}
		s.carry.Set(&s.past)
		s.carry.Append(&s.covers.before)
		s.past.Append(&s.covers.all)
		if lo == hi {
			continue
		}
		if s.carry.Start() != 0 || s.carry.End() != lo {
			return errProtocol
		}
		if err := s.dev.Scan(s.op, &s.carry, s.dst.held(lo, hi), s.x.held(lo, hi), s.exclusive); err != nil {
			return err
		}
	}
	return s.dev.Wait()
}

// scanOn scans the next run, and if more follow, moves the carry past it.
func (s *scan) scanOn(dev device.Device, dst, src device.Span, more bool) error {
	s.past.Set(&s.carry)
	if more {
		if err := dev.Fold(s.op, &s.carry, src, src); err != nil {
			return err
		}
	}
	return dev.Scan(s.op, &s.past, dst, src, s.exclusive)
}

func (s *scan) pooled(p *pool, err error) error {
	s.carry.Reset(s.op.Rule(1), 0)
	for rank := 0; err == nil && p.leads() && rank < s.size; rank++ {
		err = s.scanOn(s.dev, p.firsts[rank], p.seconds[rank], rank < s.size-1)
	}
	if err != nil {
		return err
	}
	return s.leavePool(s.dev)
}

func (s *scan) regrouped() error {
	g := s.regroup(s.dev, s.dst, s.x, s.op.ElemSize)
	if err := s.foldRegion(&g, true); err != nil {
		return err
	}
	if _, err := s.exchange(0, &s.covers); err != nil {
		return err
	}
	s.carry.Reset(s.op.Rule(1), 0)
	s.carry.Append(&s.covers.before)
	return g.stream([]*Array{s.x}, s.dst, func(window, _ device.Span) error { return s.scanOn(s.host, window, window, true) })
}

// closingBarrier ends a call that writes to an array, so that any rank may then read it.
func (c *call) closingBarrier() error {
	if c.sig.options&OutMySync != 0 {
		return nil
	}
	return c.sync()
}
