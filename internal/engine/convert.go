package engine

import (
	"sync"

	"github.com/rankfold/rankfold/internal/arith/elem"
	"github.com/rankfold/rankfold/internal/device"
	"github.com/rankfold/rankfold/kernels/cpu"
)

// hostConverters are devices for conversions, which have no team to lend one.
var hostConverters = sync.Pool{New: func() any { return cpu.New(1) }}

// ConvertOnHost is Convert for slices.
func ConvertOnHost[To, From any](dst, src *Buffer) error {
	dev := hostConverters.Get().(device.Device)
	defer hostConverters.Put(dev)
	return Convert[To, From](dev, dst, src)
}

// Convert checks its operands, and rounds the floats of src to the type of dst on a device.
func Convert[To, From any](on device.Converter, dst, src *Buffer) error {
	c := device.Conversion{To: elem.Of[To]().Type, From: elem.Of[From]().Type}
	count := src.Size() / c.From.Size()
	err := firstError(dst.Err, src.Err, checkLen("dst", dst, count*c.To.Size(), c.To.Size()))
	switch {
	case err != nil || count == 0:
		return err
	case dst.GPU != src.GPU:
		return errTwoGPUs
	case dst.Overlaps(src.Span) && !dst.Same(src.Span):
		return errOverlap
	}
	return on.Convert(dst.Span, src.Span, c)
}
