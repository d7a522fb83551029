package engine_test

import (
	"github.com/rankfold/rankfold/internal/arith/op"
	"github.com/rankfold/rankfold/internal/device"
)

func (d wiredDevice) Survey(t op.Type, seen *device.Exponents, values device.Span) error {
	return d.wire.do(func() error { return d.dev.Survey(t, seen, values) })
}

func (d wiredDevice) Tally(t *device.Tally, table device.Span, index device.Words, values device.Span) (bool, error) {
	if err := d.wire.step(); err != nil {
		return false, err
	}
	return d.dev.Tally(t, table, index, values)
}

func (d wiredDevice) Round(t *device.Tally, dst, tables device.Span, accumulate bool) error {
	return d.wire.do(func() error { return d.dev.Round(t, dst, tables, accumulate) })
}
