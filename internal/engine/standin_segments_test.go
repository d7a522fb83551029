package engine_test

import (
	"errors"

	"github.com/rankfold/rankfold/internal/arith/op"
	"github.com/rankfold/rankfold/internal/device"
)

// launchOnOwn is launch for the methods that take only the device's own memory.
func (d *standInDevice) launchOnOwn(spans []device.Span, f func(spans []device.Span) error) error {
	for _, s := range spans {
		if s.Size() > 0 && s.OnHost() {
			return errors.New("a kernel was given host memory")
		}
	}
	return d.launch(spans, nil, func(spans, _ []device.Span) error { return f(spans) })
}

func (d *standInDevice) FoldSegments(o *op.Op, dst, src device.Span, given *device.SegmentFold) error {
	f := *given
	return d.launchOnOwn([]device.Span{dst, src, f.Offsets.Span, f.Order.Span, f.Seeds}, func(spans []device.Span) error {
		f.Offsets.Span, f.Order.Span, f.Seeds = spans[2], spans[3], spans[4]
		return d.host.FoldSegments(o, spans[0], spans[1], &f)
	})
}

func (d *standInDevice) ScanSegments(o *op.Op, dst, src device.Span, given *device.Segments, exclusive bool) error {
	s := *given
	return d.launchOnOwn([]device.Span{dst, src, s.Offsets.Span}, func(spans []device.Span) error {
		s.Offsets.Span = spans[2]
		return d.host.ScanSegments(o, spans[0], spans[1], &s, exclusive)
	})
}
