package engine

import (
	"context"

	"github.com/rankfold/rankfold/internal/arith/op"
	"github.com/rankfold/rankfold/internal/arith/tree"
	"github.com/rankfold/rankfold/internal/device"
	"github.com/rankfold/rankfold/internal/engine/exchange"
	"github.com/rankfold/rankfold/internal/engine/signature"
)

// A scan is a prefix over a shared array. A run of elements needs only the cover of all that comes
// before it, its carry. So each rank folds its run, an exchange hands it the carry, and it scans the
// run: two passes, or one for the last run.
type scan struct {
	fold
	*scanSpace
	dst       *Array
	exclusive bool
}

// A scanSpace is the scratch of prefixes.
type scanSpace struct {
	carry     tree.Cover
	lastCarry tree.Cover // the carry before scanOn moved it
	adopted   tree.Cover // what this rank has folded of its left neighbour's run
}

// Prefix writes the prefixes of src to dst.
func Prefix(ctx context.Context, o Operator, dst, src *Array, options signature.Options) error {
	a := either(src, dst)
	if a == nil {
		return errNoArray
	}
	sig, order := a.signature(signature.PrefixReduce, dst), op.Tree
	sig.Op, sig.Options = o.kind, options.Sent()
	if o.user != nil && options.Level() != signature.AnyLayout {
		order = op.Sequential
	}
	resolved, err := o.resolve(sig.Kind, op.Plain, order, options)
	if o.user != nil && a.Len() == 0 {
		err = firstError(err, errEmptyFunc)
	}
	return a.team.run(ctx, &sig, firstError(checkWritable(dst, src), err), func(c *call) error {
		s := scan{scanSpace: workspaceOf[scanSpace](c), dst: dst, exclusive: options.Has(signature.Exclusive)}
		if err := s.prepare(c, resolved, dst, src, src); err != nil {
			return err
		}
		return s.run(0)
	})
}

func (s *scan) run(flags exchange.Flags) (err error) {
	switch chooseForArray(s.shape(s.dst, s.x), flags) {
	case gpuShared:
		if shared, err := s.gpuShared(); shared || err != nil {
			return err
		}
		return s.run(exchange.OnHost)
	case redistributed:
		err = s.redistributed()
	default:
		err = s.byRows()
	}
	if err != nil {
		return err
	}
	return s.closingBarrier()
}

func (s *scan) byRows() error {
	if !s.dst.layout.Matches(&s.x.layout) {
		if err := s.copyArray(s.dev, s.dst, s.x); err != nil {
			return err
		}
		s.x, s.y = s.dst, s.dst
	}
	if s.mayBalance() {
		if balanced, err := s.balanced(); balanced || err != nil {
			return err
		}
	}
	s.rowsDone.Reset(s.op.Rule(1), 0)
	for row := range s.x.layout.Rows() {
		lo, hi := s.x.layout.Run(s.rank, row)
		needed := hi
		if hi == s.x.Len() {
			needed = lo // nothing follows
		}
		if err := s.foldAndExchange(func() error { return s.ownRun(lo, needed, true) }); err != nil {
			return err
		}
		if err := s.scanAfter(&s.rowsDone, &s.covers.Before, lo, hi); err != nil {
			return err
		}
		s.rowsDone.Append(&s.covers.All)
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
		return exchange.ErrProtocol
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
		if err := s.peers.Interrupted(); err != nil {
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
	s.lastCarry.Set(&s.carry)
	if more {
		if err := dev.Fold(s.op, &s.carry, src, src); err != nil {
			return err
		}
	}
	return dev.Scan(s.op, &s.lastCarry, dst, src, s.exclusive)
}

func (s *scan) redistributed() error {
	g := s.redistribute(s.dev, s.dst, s.x, s.op.ElemSize)
	if err := s.foldRegion(&g, true); err != nil {
		return err
	}
	if err := s.merge(&s.covers); err != nil {
		return err
	}
	s.carry.Reset(s.op.Rule(1), 0)
	s.carry.Append(&s.covers.Before)
	return g.stream([]*Array{s.x}, s.dst, func(window, _ device.Span) error { return s.scanOn(s.devices.host, window, window, true) })
}
