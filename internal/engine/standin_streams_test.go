package engine_test

import (
	"github.com/rankfold/rankfold/internal/arith/op"
	"github.com/rankfold/rankfold/internal/device"
)

func (d *standInDevice) Convert(dst, src device.Span, c device.Conversion) error {
	return d.inOwnMemory(func(spans []device.Span) error { return d.host.Convert(spans[0], spans[1], c) }, dst, src)
}

func (d *standInDevice) TotalRows(o *op.Op, dst, rows device.Span) error {
	return d.inOwnMemory(func(spans []device.Span) error { return d.host.TotalRows(o, spans[0], spans[1]) }, dst, rows)
}

func (d wiredDevice) Convert(dst, src device.Span, c device.Conversion) error {
	return d.wire.do(func() error { return d.dev.Convert(dst, src, c) })
}

func (d wiredDevice) TotalRows(o *op.Op, dst, rows device.Span) error {
	return d.wire.do(func() error { return d.dev.TotalRows(o, dst, rows) })
}
