package engine

import (
	"cmp"
	"context"

	"github.com/rankfold/rankfold/internal/arith/op"
	"github.com/rankfold/rankfold/internal/arith/tree"
	"github.com/rankfold/rankfold/internal/device"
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
		err = cmp.Or(err, errEmptyFunc)
	}
	return a.team.run(ctx, &sig, cmp.Or(checkWritable(dst, src), err), func(c *call) (err error) {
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

func (s *scan) run() (err error) {
	if s.dst.pooled && s.x.pooled && s.op.Kind != op.Func {
		if pooled, err := s.pooled(); err != nil || pooled {
			return err
		}
	}
	switch {
	case !s.dst.suitsRows():
		err = s.regrouped()
	case s.dst.layout.Matches(&s.x.layout):
		err = s.byRows()
	default:
		if err = s.copyArray(s.dev, s.dst, s.x); err == nil {
			s.x, s.y = s.dst, s.dst
			err = s.byRows()
		}
	}
	if err != nil {
		return err
	}
	return s.closingBarrier()
}

func (s *scan) byRows() error {
	if s.mayHelp() {
		if helped, err := s.helping(); err != nil || helped {
			return err
		}
	}
	earlier := &s.local // the cover of the rows so far
	earlier.Reset(s.op.Rule(1), 0)
	for row := range s.x.layout.Rows() {
		lo, hi := s.x.layout.Run(s.rank, row)
		needed := hi
		if hi == s.x.Len() {
			needed = lo // nothing follows
		}
		if err := s.foldAndExchange(func() error { return s.ownRun(lo, needed, true) }); err != nil {
			return err
		}
		if err := s.scanAfter(earlier, &s.covers.before, lo, hi); err != nil {
			return err
		}
		earlier.Append(&s.covers.all)
	}
	return s.dev.Wait()
}

// scanAfter scans this rank's run [lo, hi), given two covers that make up all before it.
func (s *scan) scanAfter(first, second *tree.Cover, lo, hi int) error {
	if lo == hi {
		return nil
	}
	s.carry.Set(first)
	s.carry.Append(second)
	if s.carry.Start() != 0 || s.carry.End() != lo {
		return errProtocol
	}
	return s.scanRun(s.dst.held(lo, hi), s.x.held(lo, hi))
}

// scanRun scans in one piece, since moving the carry costs another pass. Only a user's function
// is slow enough to be worth that.
func (s *scan) scanRun(dst, src device.Span) error {
	if s.op.Kind != op.Func {
		return s.dev.Scan(s.op, &s.carry, dst, src, s.exclusive)
	}
	whole := extent{0, src.Size()}
	for k := range chunksIn(whole.size, s.pieceSize()) {
		piece := whole.chunk(k, s.pieceSize())
		if err := s.interrupted(); err != nil {
			return err
		}
		if err := s.scanOn(s.dev, piece.of(dst, 1), piece.of(src, 1), piece.end() < whole.size); err != nil {
			return err
		}
	}
	return nil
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
