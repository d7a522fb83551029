package engine

import (
	"github.com/rankfold/rankfold/internal/arith/op"
	"github.com/rankfold/rankfold/internal/device"
	"github.com/rankfold/rankfold/internal/engine/trace"
)

// What the calls on segments, indices and keys put in a trace. All of it is the same on any rank count.

func (s site) tracedArray(a *Array) trace.Operand { return a.tracedBy(s.on(a.GPU).dev) }

// traceSegments comes before the call opens.
func (c *call) traceSegments(dst, src *Array, segments Segments) (err error) {
	if c.recorder == nil {
		return nil
	}
	s := site{call: c, err: &err}
	c.recorder.InputArray(s.tracedArray(src))
	if segments.offsets != nil {
		c.recorder.InputArray(s.tracedArray(segments.offsets))
	} else if c.rank == 0 {
		c.recorder.AddInput(uint64(segments.length))
	}
	c.recorder.Result(s.tracedArray(dst))
	return err
}

// traceOld digests the array that a call accumulates into.
func (s site) traceOld(dst *Array) {
	if s.record != nil && s.ok() {
		s.record.Input(s.tracedArray(dst))
	}
}

// traceWritten notes the call's result.
func (s site) traceWritten(dst *Array) {
	if s.record != nil && s.ok() {
		s.record.Result(s.tracedArray(dst))
	}
}

// traceGroups notes the result of a call that returns keys too.
func (s site) traceGroups(keys, results *Array) {
	if s.record != nil && s.ok() {
		s.record.Result(s.tracedArray(keys), s.tracedArray(results))
	}
}

// trace is collective, and digests the pairs. Their places among all ranks' count only if the operator minds.
func (k keyed) trace() {
	if !k.traced {
		return
	}
	end := []int{k.keys.Len()}
	k.sumsUpTo(end)
	if k.record == nil {
		return
	}
	host := k.on(nil)
	host.scoped(func() {
		keys := device.Words{Type: k.keys.Type, Span: host.bring(k.buffer(k.keys.Span))}
		values := host.bring(k.buffer(k.values))
		var digest trace.Digest
		for i := 0; k.ok() && i < keys.Len(); i++ {
			place := 0
			if k.op.Order == op.Tree {
				place = end[0] - keys.Len() + i
			}
			digest.AddPair(place, keys.At(i), extent{i, 1}.of(values, values.Size()/keys.Len()).Bytes())
		}
		k.record.AddInput(digest.Sum)
	})
}
