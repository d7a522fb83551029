package engine_test

import (
	"cmp"
	"errors"
	"sync/atomic"

	"github.com/rankfold/rankfold/internal/arith/op"
	"github.com/rankfold/rankfold/internal/arith/tree"
	"github.com/rankfold/rankfold/internal/device"
)

// A tripwire is a GPU that calls trip before one of its operations, and fails that with
// trip's error. An operation that gives something back does so even then.
type tripwire struct {
	device.GPU
	left atomic.Int64 // operations until it trips; it never does from 0 or below
	trip func() error
}

func (w *tripwire) step() error {
	if w.left.Add(-1) == 0 {
		return w.trip()
	}
	return nil
}

func (w *tripwire) do(operation func() error) error {
	if err := w.step(); err != nil {
		return err
	}
	return operation()
}

func (w *tripwire) undoing(undo func() error) func() error {
	return func() error { return cmp.Or(w.step(), undo()) }
}

func (w *tripwire) NewDevice(host device.Device) (device.Device, error) {
	if err := w.step(); err != nil {
		return nil, err
	}
	dev, err := w.GPU.NewDevice(host)
	streamer, _ := dev.(device.Streamer)
	return wiredDevice{streamer, w}, err
}

func (w *tripwire) Alloc(size int) (device.Span, func() error, error) {
	if err := w.step(); err != nil {
		return device.Span{}, nil, err
	}
	s, free, err := w.GPU.Alloc(size)
	return s, w.undoing(free), err
}

func (w *tripwire) Export(s device.Span) (device.Handle, device.Loan, error) {
	if err := w.step(); err != nil {
		return device.Handle{}, nil, err
	}
	h, loan, err := w.GPU.Export(s)
	return h, wiredLoan{loan, w}, err
}

func (w *tripwire) Import(a device.Allocation) (device.Span, func() error, error) {
	if err := w.step(); err != nil {
		return device.Span{}, nil, err
	}
	s, unmap, err := w.GPU.Import(a)
	return s, w.undoing(unmap), err
}

type wiredLoan struct {
	device.Loan
	wire *tripwire
}

func (l wiredLoan) End() error { return l.wire.undoing(l.Loan.End)() }

type wiredDevice struct {
	dev  device.Streamer
	wire *tripwire
}

func (d wiredDevice) Wait() error { return d.wire.do(d.dev.Wait) }

func (d wiredDevice) Close() error { return errors.Join(d.wire.step(), d.dev.Close()) }

func (d wiredDevice) Fold(o *op.Op, into *tree.Cover, x, y device.Span) error {
	return d.wire.do(func() error { return d.dev.Fold(o, into, x, y) })
}

func (d wiredDevice) FoldRows(o *op.Op, into *tree.Cover, rows device.Span, count, stride int) error {
	return d.wire.do(func() error { return d.dev.FoldRows(o, into, rows, count, stride) })
}

func (d wiredDevice) Scan(o *op.Op, before *tree.Cover, dst, src device.Span, exclusive bool) error {
	return d.wire.do(func() error { return d.dev.Scan(o, before, dst, src, exclusive) })
}

func (d wiredDevice) Combine(o *op.Op, dsts, srcs []device.Span) error {
	return d.wire.do(func() error { return d.dev.Combine(o, dsts, srcs) })
}

func (d wiredDevice) CombinePrefixes(o *op.Op, dsts, srcs []device.Span, exclusive bool) error {
	return d.wire.do(func() error { return d.dev.CombinePrefixes(o, dsts, srcs, exclusive) })
}

func (d wiredDevice) Copy(dst, src device.Span) error {
	return d.wire.do(func() error { return d.dev.Copy(dst, src) })
}

func (d wiredDevice) CopyBlocks(dst device.Span, dstStride int, src device.Span, srcStride, size, count int) error {
	return d.wire.do(func() error { return d.dev.CopyBlocks(dst, dstStride, src, srcStride, size, count) })
}

func (d wiredDevice) Pinned(size int) ([]byte, error) {
	if err := d.wire.step(); err != nil {
		return nil, err
	}
	return d.dev.Pinned(size)
}

func (d wiredDevice) Queue(dst, src device.Span) error {
	return d.wire.do(func() error { return d.dev.Queue(dst, src) })
}

func (d wiredDevice) Mark(number int) error {
	return d.wire.do(func() error { return d.dev.Mark(number) })
}

func (d wiredDevice) Await(number int) error {
	return d.wire.do(func() error { return d.dev.Await(number) })
}

func (d wiredDevice) FoldSegments(o *op.Op, dst, src device.Span, f *device.SegmentFold) error {
	return d.wire.do(func() error { return d.dev.FoldSegments(o, dst, src, f) })
}

func (d wiredDevice) ScanSegments(o *op.Op, dst, src device.Span, s *device.Segments, exclusive bool) error {
	return d.wire.do(func() error { return d.dev.ScanSegments(o, dst, src, s, exclusive) })
}
