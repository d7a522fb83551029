package engine_test

import (
	"github.com/rankfold/rankfold/internal/arith/op"
	"github.com/rankfold/rankfold/internal/device"
)

func (d *standInDevice) Survey(t op.Type, seen *device.Exponents, values device.Span) error {
	return d.askOwnMemory(func(spans []device.Span) error { return d.host.Survey(t, seen, spans[0]) }, values)
}

func (d *standInDevice) Tally(t *device.Tally, table device.Span, index device.Words, values device.Span) (inRange bool, err error) {
	err = d.askOwnMemory(func(spans []device.Span) (err error) {
		inRange, err = d.host.Tally(t, spans[0], wordsIn(spans[1], index), spans[2])
		return err
	}, table, index.Span, values)
	return inRange, err
}

func (d *standInDevice) Round(given *device.Tally, dst, tables device.Span, accumulate bool) error {
	t := *given
	return d.inOwnMemory(func(spans []device.Span) error { return d.host.Round(&t, spans[0], spans[1], accumulate) }, dst, tables)
}
