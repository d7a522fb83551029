package engine

import (
	"time"

	"github.com/rankfold/rankfold/internal/arith/op"
	"github.com/rankfold/rankfold/internal/device"
	"github.com/rankfold/rankfold/internal/engine/trace"
	"github.com/rankfold/rankfold/internal/memory/layout"
)

// tracing is what a call notes for the trace. With tracing off, only traced is touched.
type tracing struct {
	tracer *trace.Writer
	traced bool // on some rank, so all add the barriers that keep digests free of races
	record trace.Call
	inputs []operand // arrays, which are read once all puts have landed
	output operand
}

// An operand is memory to digest.
type operand struct {
	dev    device.Device
	span   device.Span
	scope  trace.Scope
	layout *layout.Layout // of an array
	first  int            // otherwise, the global index of the first element
}

func (c *call) traceBegin() {
	s := &c.sig
	c.record = trace.Call{Team: c.team.id, Rank: c.rank, Size: c.size, Number: s.call, Kind: s.kind.String(), Count: s.count}
	if s.elemSize > 0 {
		c.record.Type = s.typeName()
	}
	if callAllReduce <= s.kind && s.kind <= callAllReduceRows {
		c.record.Op = s.op.String()
		if s.options != 0 {
			c.record.Options = s.options.String()
		}
	}
	c.inputs, c.output = c.inputs[:0], operand{}
	c.tracer.Begin(&c.record)
}

func (c *call) traceWait(since time.Time) { c.record.Waited += time.Since(since) }

func (c *call) traceEnd(err error) { c.tracer.End(&c.record, err) }

func (c *call) traceArrays(dev device.Device, dst, x, y *Array) {
	of := func(a *Array) operand {
		return operand{dev: dev, span: a.Local().Span, scope: trace.Shared, layout: &a.layout}
	}
	if c.inputs = append(c.inputs, of(x)); y != x {
		c.inputs = append(c.inputs, of(y))
	}
	if dst != nil {
		c.output = of(dst)
	}
}

// traceCommon notes a result that is the same on all ranks.
func (c *call) traceCommon(dev device.Device, result device.Span) {
	if c.tracer != nil {
		c.output = operand{dev: dev, span: result, scope: trace.Common}
	}
}

func (r *columns) traceColumns() {
	in := operand{dev: r.dev, span: r.src, scope: trace.PerRank}
	if r.rows != nil {
		in.scope, in.first = trace.Shared, r.rows[r.rank]*r.width
	}
	r.record.Input = r.digestOf(in)
	r.output = operand{dev: r.dev, span: r.dst, scope: trace.Common}
	if kind := r.sig.kind; kind == callPrefixReduceEach || kind == callReduceEach || kind == callReduceScatter {
		r.output.scope = trace.PerRank
	}
}

func (c *call) traceMove(dev device.Device, dst, src *Buffer) {
	in, out := operand{dev: dev, span: src.Span, scope: trace.PerRank}, operand{dev: dev, span: dst.Span, scope: trace.PerRank}
	switch c.sig.kind {
	case callBroadcast:
		if in.scope, out.scope = trace.Shared, trace.Common; c.rank != c.sig.root {
			in.span = device.Span{}
		}
	case callAllGather, callAllGatherV:
		in.scope, in.first, out.scope = trace.Shared, c.plan.receives[c.rank].at/int(c.sig.elemSize), trace.Common
	}
	c.record.Input, c.output = c.digestOf(in), out
}

// traceInputs runs after the opening exchange. No rank goes on to write before all have read.
func (c *call) traceInputs() error {
	for i := 0; c.tracer != nil && i < len(c.inputs); i++ {
		digest := c.digestOf(c.inputs[i])
		digest.Sum = c.record.Input.Sum*3 + digest.Sum // still a sum over ranks, and the order counts
		c.record.Input = digest
	}
	if c.sig.src.array == 0 || c.sig.kind == callFree {
		return nil
	}
	return c.sync()
}

// traceResults runs at a call's end. No rank goes on to write before all have read.
func (c *call) traceResults() error {
	if c.tracer != nil && c.output.dev != nil {
		c.record.Result = c.digestOf(c.output)
	}
	if c.sig.kind != callPrefixReduce && c.sig.kind != callCopy {
		return nil
	}
	return c.sync()
}

// digestOf leaves a failed copy for the call itself to report, as it meets the same device.
func (c *call) digestOf(o operand) trace.Digest {
	digest, size := trace.Digest{Scope: o.scope}, int(c.sig.elemSize)
	if c.sig.kind == callAllReduceLoc && o.scope == trace.Common {
		size = op.Int64.Size()
	}
	whole, step := extent{0, o.span.Size() / size}, max((1<<20)/size, 1)
	for k := range chunksIn(whole.size, step) {
		part := whole.chunk(k, step)
		data, err := c.onHost(o.dev, part.of(o.span, size), scratchTraced)
		switch {
		case err != nil:
		case o.layout == nil:
			digest.Add(o.first+part.at, data, size)
		default:
			for index, run := range o.layout.Runs(c.rank, part.at, part.size) {
				digest.Add(index, data[:run*size], size)
				data = data[run*size:]
			}
		}
	}
	return digest
}
