package engine

import (
	"context"

	"github.com/rankfold/rankfold/internal/arith/number"
	"github.com/rankfold/rankfold/internal/arith/op"
	"github.com/rankfold/rankfold/internal/device"
	"github.com/rankfold/rankfold/internal/engine/signature"
	"github.com/rankfold/rankfold/internal/fault"
)

// Keys are a rank's indices or keys.
type Keys struct {
	Type op.Type
	*Buffer
}

func (k Keys) len() int { return k.Size() / k.Type.Size() }

// siteOr returns the GPU that the keys are on, or nil for the host. A rank that has none works on other.
func (k Keys) siteOr(other device.GPU) device.GPU {
	if k.len() == 0 {
		return other
	}
	return k.GPU
}

// A byIndex is a reduction of the ranks' pairs into the rows of an array, its bins. Few bins under
// an exact operator are tallied in a table (index_tally.go). Otherwise the pairs are grouped by
// sorting, and each group is folded as a segment (index_grouped.go).
type byIndex struct {
	site
	op         *op.Op
	dst        *Array
	index      device.Words
	values     device.Span // empty in a count, whose values are all 1
	isCount    bool
	width      int
	bins       int
	accumulate bool
	pairs      []int // how many each rank has
}

// ReduceByIndex folds into each row of dst the values whose index is its number.
func ReduceByIndex(ctx context.Context, o Operator, dst *Array, index Keys, values *Buffer, options Option) error {
	return reduceByIndex(ctx, signature.ReduceByIndex, o, dst, index, values, options)
}

// CountByIndex is ReduceByIndex for the sum of ones.
func CountByIndex(ctx context.Context, sum Operator, dst *Array, index Keys, options Option) error {
	return reduceByIndex(ctx, signature.CountByIndex, sum, dst, index, new(Buffer), options)
}

func reduceByIndex(ctx context.Context, kind signature.Kind, o Operator, dst *Array, index Keys, values *Buffer, options Option) error {
	if dst == nil {
		return errNoArray
	}
	sig := dst.signature(kind, nil)
	sig.Op, sig.Options, sig.Root = o.kind, options.options.Sent(), signature.KeyedRoot(index.Type, options.width)
	b := byIndex{dst: dst, isCount: kind == signature.CountByIndex, width: options.width, accumulate: options.options.Has(signature.Accumulate)}
	var invalid error
	b.op, invalid = o.resolve(kind, op.Plain, op.Tree, options.options)
	if invalid == nil {
		invalid = b.checkArguments(index, values)
	}
	return dst.team.run(ctx, &sig, invalid, func(c *call) error {
		return c.inSteps(index.siteOr(dst.GPU), func(s site) {
			b.site, b.bins = s, dst.Len()/b.width
			b.index, b.values = device.Words{Type: index.Type, Span: s.bring(index.Buffer)}, s.bring(values)
			if b.accumulate {
				s.traceOld(dst)
			}
			b.keyed().trace()
			s.traceWritten(dst)
			b.pairs = gatherAll(s, index.len())
			if s.ok() && !b.tallied() {
				b.grouped()
			}
		})
	})
}

func (b *byIndex) checkArguments(index Keys, values *Buffer) error {
	local := b.dst.Local()
	switch {
	case b.accumulate && (b.op.Kind == op.Mean || b.op.Kind == op.MeanIgnoreNaN):
		return fault.Invalid("%v cannot Accumulate, since dst does not hold its counts", b.op.Kind)
	case index.Overlaps(local.Span) || values.Overlaps(local.Span):
		return fault.Invalid("dst overlaps the indices or the values")
	case b.isCount:
		return firstError(local.Err, index.Err)
	}
	if err := firstError(local.Err, checkPairs(index, values, b.width, b.op.ElemSize)); err != nil {
		return err
	}
	if b.dst.Len()%b.width != 0 {
		return fault.Invalid("dst has %d elements, which is not a multiple of the width, %d", b.dst.Len(), b.width)
	}
	return nil
}

// checkPairs requires a row of values for each key.
func checkPairs(keys Keys, values *Buffer, width, elemSize int) error {
	n := values.Size() / elemSize
	switch {
	case keys.Err != nil || values.Err != nil:
		return firstError(keys.Err, values.Err)
	case width < 1 || width > maxCount/elemSize:
		return fault.Invalid("the width is %d", width)
	case n%width != 0 || n/width != keys.len():
		return fault.Invalid("there are %d values for %d indices or keys, and the width is %d", n, keys.len(), width)
	}
	return nil
}

// refuseBadIndex fails the call if one of this rank's indices names no bin. The other ranks learn of
// that in their next step, so one must follow before any writes to dst.
func (b *byIndex) refuseBadIndex() {
	b.do(func() error {
		at, err := b.dev.FirstOutside(b.index, b.bins)
		if err != nil || at < 0 {
			return err
		}
		return fault.Invalid("index[%d] is %s, which is not from 0 to below %d", at, b.spell(b.index, at), b.bins)
	})
}

// spell returns one of some words, in decimal.
func (s site) spell(w device.Words, at int) string {
	word := make([]byte, w.Type.Size())
	s.download(word, w.Part(at, at+1).Span)
	return number.Format(w.Type, word)
}
