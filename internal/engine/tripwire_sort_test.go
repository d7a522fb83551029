package engine_test

import (
	"github.com/rankfold/rankfold/internal/arith/op"
	"github.com/rankfold/rankfold/internal/device"
	"github.com/rankfold/rankfold/internal/memory/layout"
)

func (d wiredDevice) Sort(key op.Type, dst, src, spare device.Pairs, bits int) error {
	return d.wire.do(func() error { return d.dev.Sort(key, dst, src, spare, bits) })
}

func (d wiredDevice) Merge(key op.Type, dst, src device.Pairs, runs []int, bits int) error {
	return d.wire.do(func() error { return d.dev.Merge(key, dst, src, runs, bits) })
}

func (d wiredDevice) Search(key op.Type, sorted device.Span, ordinals []uint64, counts []int) error {
	return d.wire.do(func() error { return d.dev.Search(key, sorted, ordinals, counts) })
}

func (d wiredDevice) FirstOutside(w device.Words, limit int) (int, error) {
	if err := d.wire.step(); err != nil {
		return 0, err
	}
	return d.dev.FirstOutside(w, limit)
}

func (d wiredDevice) FirstDescent(w device.Words) (int, error) {
	if err := d.wire.step(); err != nil {
		return 0, err
	}
	return d.dev.FirstDescent(w)
}

func (d wiredDevice) Count(dst device.Words) error {
	return d.wire.do(func() error { return d.dev.Count(dst) })
}

func (d wiredDevice) Fill(dst device.Span, pattern []byte) error {
	return d.wire.do(func() error { return d.dev.Fill(dst, pattern) })
}

func (d wiredDevice) Gather(dst, src device.Span, index device.Words, first, rowBytes int) error {
	return d.wire.do(func() error { return d.dev.Gather(dst, src, index, first, rowBytes) })
}

func (d wiredDevice) Scatter(dst, src device.Span, index device.Words, first, rowBytes int) error {
	return d.wire.do(func() error { return d.dev.Scatter(dst, src, index, first, rowBytes) })
}

func (d wiredDevice) Distinct(keys, offsets, w device.Words) (int, error) {
	if err := d.wire.step(); err != nil {
		return 0, err
	}
	return d.dev.Distinct(keys, offsets, w)
}

func (d wiredDevice) Locate(dst device.Span, rows device.Words, width int, l *layout.Layout, stride int) error {
	return d.wire.do(func() error { return d.dev.Locate(dst, rows, width, l, stride) })
}

func (d wiredDevice) Transpose(dst, src device.Span, t device.Transposition) error {
	return d.wire.do(func() error { return d.dev.Transpose(dst, src, t) })
}
