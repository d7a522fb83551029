package engine_test

import (
	"github.com/rankfold/rankfold/internal/arith/op"
	"github.com/rankfold/rankfold/internal/device"
)

func (d wiredDevice) Histogram(key op.Type, keys device.Span, bins device.Bins, counts []int) error {
	return d.wire.do(func() error { return d.dev.Histogram(key, keys, bins, counts) })
}

func (d wiredDevice) Sift(key op.Type, dst, keys device.Span, ranges []device.Range) (int, error) {
	if err := d.wire.step(); err != nil {
		return 0, err
	}
	return d.dev.Sift(key, dst, keys, ranges)
}
