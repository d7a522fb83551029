package engine

import (
	"iter"

	"github.com/rankfold/rankfold/internal/arith/op"
	"github.com/rankfold/rankfold/internal/arith/tree"
	"github.com/rankfold/rankfold/internal/device"
	"github.com/rankfold/rankfold/internal/tuning"
	"github.com/rankfold/rankfold/kernels/cpu"
)

// strips are totals on the host, with a cover for each strip of the columns. A new row and all the
// totals that it completes then meet in the cache, where a cover of whole rows would take a pass
// over memory for each. Rows on a GPU are folded there, and only their totals come down.
//
// ExactSum starts in its short order, as in columns_exact.go. The rows will not come again, so a
// strip in which a sum fails goes back a step, and carries on in long partials.
type strips struct {
	*Accumulator
	initial *op.Op // of each strip
	step    int    // the columns in a strip
	all     []strip

	before tree.Cover // the strip at hand, without the rows being added
	spare  tree.Cover
	row    device.Scratch
}

type strip struct {
	tree.Cover
	op *op.Op
}

func newStrips(a *Accumulator) *strips {
	stripBytes := tuning.AccumulatorStrip
	if a.gpu != nil {
		stripBytes = tuning.GPUAccumulatorStrip
	}
	initial := cpu.Builtin(a.op.Kind, a.op.Type, op.Plain, op.Short)
	return &strips{Accumulator: a, initial: initial, step: stripBytes / initial.PartialSize}
}

func (s *strips) columnsOf(i int) extent { return extent{0, s.width}.chunk(i, s.step) }

func (s *strips) reset() {
	for i := range s.all {
		s.all[i].op = s.initial
		s.all[i].Reset(s.initial.Rule(s.columnsOf(i).size), s.rows.at)
	}
}

func (s *strips) free() error {
	s.all = nil
	return nil
}

func (s *strips) add(rows device.Span, count int) error {
	if s.all == nil {
		s.all = make([]strip, chunksIn(s.width, s.step))
		s.reset()
	}
	for i := range s.all {
		part := rows.Slice(s.columnsOf(i).at*s.op.ElemSize, rows.Size())
		if err := s.addTo(&s.all[i], part, count); err != nil {
			return err
		}
	}
	return nil
}

func (s *strips) addTo(t *strip, rows device.Span, count int) error {
	if t.op.Order != op.Short {
		return s.dev.FoldRows(t.op, &t.Cover, rows, count, s.rowBytes())
	}
	s.before.Set(&t.Cover)
	err := s.dev.FoldRows(t.op, &t.Cover, rows, count, s.rowBytes())
	if err != nil || !hasNaN(s.dev, &s.spare, op.Float64, t.Totals()) {
		return err
	}
	s.goBackLong(t)
	return s.addTo(t, rows, count)
}

// goBackLong gives t the sums that it had before the last rows, in long partials.
func (s *strips) goBackLong(t *strip) {
	rule := s.op.Rule(t.Rule().Size / t.op.PartialSize)
	t.op = s.op
	t.Reset(rule, s.rows.at)
	if !s.before.Empty() {
		long := s.row.Sized(rule.Size)
		s.lengthen(long, s.before.Totals())
		t.Push(s.rows.size, long)
	}
}

func (s *strips) lengthen(long, short []byte) {
	s.initial.Arithmetic.(op.Lengthener).Lengthen(long, short)
}

func (s *strips) extend(o *op.Op, into *tree.Cover, part extent) error {
	row := device.HostSpan(s.row.Sized(part.size * o.PartialSize))
	for block, leaves := range blocksOf(into.Rule(), s.rows) {
		for at := part.at; at < part.end(); {
			t, columns := &s.all[at/s.step], s.columnsOf(at/s.step)
			n := min(columns.end(), part.end()) - at
			dst := extent{at - part.at, n}.of(row, o.PartialSize).Bytes()
			src := extent{block*columns.size + at - columns.at, n}.of(device.HostSpan(t.Totals()), t.op.PartialSize).Bytes()
			switch {
			case t.op == o:
				copy(dst, src)
			case o.Order == op.Short:
				failShort(dst)
			default:
				s.lengthen(dst, src)
			}
			at += n
		}
		into.Push(leaves, row.Bytes())
	}
	return nil
}

// failShort makes short partials NaNs, so that all ranks ask for the long ones.
func failShort(partials []byte) {
	for i := range partials {
		partials[i] = 0xff
	}
}

// blocksOf yields the number and the length of each block in the cover of some leaves.
func blocksOf(rule tree.Rule, leaves extent) iter.Seq2[int, int] {
	return func(yield func(int, int) bool) {
		for i, at := 0, leaves.at; at < leaves.end(); i++ {
			n := leaves.size
			if !rule.Flat {
				n = tree.BlockLen(at, leaves.end())
			}
			if !yield(i, n) {
				return
			}
			at += n
		}
	}
}
