package engine

import (
	"context"
	"errors"
	"fmt"

	"github.com/rankfold/rankfold/internal/arith/op"
	"github.com/rankfold/rankfold/internal/arith/tree"
	"github.com/rankfold/rankfold/internal/device"
	"github.com/rankfold/rankfold/internal/engine/exchange"
	"github.com/rankfold/rankfold/internal/engine/signature"
	"github.com/rankfold/rankfold/internal/engine/trace"
	"github.com/rankfold/rankfold/internal/fault"
	"github.com/rankfold/rankfold/internal/memory/view"
	"github.com/rankfold/rankfold/kernels/cpu"
)

// An Accumulator is AllReduceRows for rows that come a few at a time. It keeps their cover, which
// is all that the algorithms of that call ask of a rank's rows.
type Accumulator struct {
	team     *Team
	operator Operator
	options  signature.Options
	op       *op.Op
	width    int
	rows     extent // those added so far
	totals   totals
	err      error // why it can no longer be used

	// It has a device and a recorder of its own, since Add may run beside the team's calls.
	gpu      device.GPU
	dev      device.Device
	recorder *trace.Recorder // nil unless this rank is tracing
	digest   trace.Digest
}

// totals are the cover of an accumulator's rows.
type totals interface {
	// add folds the next count rows.
	add(rows device.Span, count int) error
	// extend adds the cover, in some columns, to one of partials of o that ends where it starts.
	extend(o *op.Op, into *tree.Cover, part extent) error
	// reset forgets all rows, and keeps the memory.
	reset()
	free() error
}

var (
	errNoAccumulator    = fault.Invalid("the accumulator is nil or was not made by NewAccumulator")
	errFreedAccumulator = fault.Invalid("the accumulator has been freed")
)

// NewAccumulator returns an accumulator for rows on a GPU, or if that is nil on the host. It is not collective.
func (t *Team) NewAccumulator(o Operator, gpu device.GPU, width, firstRow int, options signature.Options) (*Accumulator, error) {
	resolved, err := o.resolve(signature.AllReduceAccumulator, op.Plain, op.Tree, options)
	switch {
	case t.isNone():
		return nil, errNoTeam
	case err != nil:
		return nil, err
	case width < 1 || width > maxCount:
		return nil, fault.Invalid("the width is %d; it must be from 1 to 2^46", width)
	case firstRow < 0 || firstRow > maxCount:
		return nil, fault.Invalid("the first row is %d; it must be from 0 to 2^46", firstRow)
	}
	a := &Accumulator{
		team: t, operator: o, options: options, op: resolved, width: width, rows: extent{at: firstRow},
		gpu: gpu, dev: cpu.New(t.world.topology.Threads),
		recorder: trace.NewRecorder(t.world.trace, t.id, t.Rank(), t.Size()),
	}
	if gpu != nil {
		if a.dev, err = gpu.NewDevice(a.dev); err != nil {
			return nil, err
		}
	}
	if gpu != nil && canReside(resolved, width) {
		a.totals = newResident(a)
	} else {
		a.totals = newStrips(a)
	}
	a.reset()
	return a, nil
}

func (a *Accumulator) isNone() bool { return a == nil || a.team == nil }

func (a *Accumulator) rowBytes() int { return a.width * a.op.ElemSize }

func (a *Accumulator) reset() {
	a.rows.size = 0
	a.digest = trace.Digest{Scope: trace.Shared}
	a.totals.reset()
}

// check returns what keeps a from working on b.
func (a *Accumulator) check(b *Buffer) error {
	if b.GPU != nil && a.gpu != nil && b.GPU != a.gpu {
		return errTwoGPUs
	}
	return firstError(a.err, b.Err)
}

// Add folds the next rows, which the caller may then reuse. Rows that it refuses change nothing.
func (a *Accumulator) Add(rows *Buffer) error {
	if a.isNone() {
		return errNoAccumulator
	}
	if err := a.check(rows); err != nil {
		return err
	}
	count := rows.Size() / a.rowBytes()
	switch {
	case count*a.rowBytes() != rows.Size():
		return fault.Invalid("rows has %d elements, which is not a multiple of the width, %d", a.operator.count(rows), a.width)
	case a.rows.end()+count > maxCount:
		return fault.Invalid("%d rows from row %d on would end past row 2^46", count, a.rows.end())
	case count == 0:
		return nil
	}
	if err := a.add(rows.Span, count); err != nil {
		a.err = fmt.Errorf("an Add has failed, and the accumulator has lost rows: %w", err)
	}
	return a.err
}

func (a *Accumulator) add(rows device.Span, count int) error {
	if err := a.dev.Wait(); err != nil {
		return err
	}
	if a.recorder != nil {
		a.recorder.Extend(&a.digest, trace.Operand{
			Device: a.dev, Span: rows, ElemSize: a.op.ElemSize, Scope: trace.Shared, First: a.rows.end() * a.width,
		})
	}
	err := a.totals.add(rows, count)
	a.rows.size += count
	return firstError(err, a.dev.Wait())
}

// AllReduce gives every rank the fold of each column over all ranks' rows, and empties a.
func (a *Accumulator) AllReduce(ctx context.Context, dst *Buffer) error {
	if a.isNone() {
		return errNoAccumulator
	}
	invalid := firstError(a.check(dst), checkLen("dst", dst, a.rowBytes(), a.op.ElemSize))
	sig := a.operator.signature(signature.AllReduceAccumulator, a.width, a.options)
	return a.team.run(ctx, sig, invalid, func(c *call) error { return a.allReduce(c, dst) })
}

// allReduce learns which rows each rank has, and goes on as AllReduceRows does.
func (a *Accumulator) allReduce(c *call, dst *Buffer) error {
	all, _, err := c.gather(0, view.Of(&a.rows))
	if err != nil {
		return err
	}
	var src Buffer
	if onGPU, ok := a.totals.(*resident); ok {
		src = Buffer{Span: onGPU.inUse(), GPU: a.gpu}
	}
	r := columns{folded: a}
	if err := r.prepare(c, a.op, dst, &src); err != nil {
		return err
	}
	if src.GPU == nil {
		r.gpu = nil // a leader cannot reach totals on the host, wherever dst is
	}
	if r.rows, err = c.joinRows(&r.offsets, view.As[extent](all)); err != nil {
		return err
	}
	defer a.reset()
	return r.run()
}

// joinRows lays out the ranks' rows in into, if they lie end to end from row 0.
func (c *call) joinRows(into *offsets, ranks []extent) (offsets, error) {
	*into = append((*into)[:0], 0)
	previous := -1 // the last rank with rows
	for rank, rows := range ranks {
		end := into.total()
		switch {
		case rows.at < 0 || rows.size < 0 || rows.size > maxCount-rows.at:
			return nil, exchange.ErrProtocol
		case rows.size > 0 && rows.at != end:
			return nil, c.misfit(ranks, previous, rank)
		case rows.size > 0:
			previous = rank
		}
		*into = append(*into, end+rows.size)
	}
	return *into, nil
}

// misfit says how a rank's rows fail to follow those of the previous rank with any, which may be -1.
func (c *call) misfit(ranks []extent, previous, rank int) error {
	has := func(rank int) string {
		return fmt.Sprintf("rank %d has rows %d to %d", rank, ranks[rank].at, ranks[rank].end()-1)
	}
	if previous < 0 {
		text := fmt.Sprintf("%v: the rows must start at 0, but %s, and no lower rank has any", &c.sig, has(rank))
		return &signature.Mismatch{Ranks: []int{rank}, Text: text}
	}
	flaw := "a gap"
	if ranks[rank].at < ranks[previous].end() {
		flaw = "an overlap"
	}
	text := fmt.Sprintf("%v: the ranks' rows have %s: %s, and %s", &c.sig, flaw, has(previous), has(rank))
	return &signature.Mismatch{Ranks: []int{previous, rank}, Text: text}
}

// Free gives back the accumulator's memory. It is not collective, and does nothing the second time.
func (a *Accumulator) Free() error {
	if a.isNone() || errors.Is(a.err, errFreedAccumulator) {
		return nil
	}
	a.err = errFreedAccumulator
	return errors.Join(a.dev.Close(), a.totals.free())
}
