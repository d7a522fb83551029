package engine_test

import (
	"github.com/rankfold/rankfold/internal/arith/op"
	"github.com/rankfold/rankfold/internal/device"
)

func (d *standInDevice) Histogram(key op.Type, keys device.Span, bins device.Bins, counts []int) error {
	return d.askOwnMemory(func(s []device.Span) error { return d.host.Histogram(key, s[0], bins, counts) }, keys)
}

func (d *standInDevice) Sift(key op.Type, dst, keys device.Span, ranges []device.Range) (found int, err error) {
	err = d.askOwnMemory(func(s []device.Span) (err error) {
		found, err = d.host.Sift(key, s[0], s[1], ranges)
		return err
	}, dst, keys)
	return found, err
}
