package summary

import (
	"cmp"
	"errors"
	"slices"

	"github.com/rankfold/rankfold/collective"
	"github.com/rankfold/rankfold/gpu"
	"github.com/rankfold/rankfold/internal/arith/number"
	"github.com/rankfold/rankfold/internal/arith/op"
	"github.com/rankfold/rankfold/internal/arith/tree"
	"github.com/rankfold/rankfold/internal/device"
	"github.com/rankfold/rankfold/internal/device/cuda"
	"github.com/rankfold/rankfold/internal/engine"
	"github.com/rankfold/rankfold/kernels/cpu"
)

const (
	// convertedCount is how many values are widened at a time, so that they are folded from the cache.
	convertedCount = 1 << 15

	// Pieces go to a GPU in chunks of gpuBytes, unless they are too small to be worth a launch.
	gpuBytes, leastGPUBytes = 16 << 20, 64 << 10
)

// A folder does one rank's arithmetic on pieces of host memory.
type folder struct {
	host   device.Device
	gpu    device.Device // or nil
	staged device.Span   // on the GPU
	free   func() error

	converted, partial, result device.Scratch
}

func newFolder(team *collective.Team, dev *gpu.Device) (f *folder, err error) {
	f = &folder{host: cpu.New((*engine.Team)(team).Threads())}
	if dev == nil {
		return f, nil
	}
	if f.gpu, err = (*cuda.GPU)(dev).NewDevice(f.host); err != nil {
		return nil, err
	}
	if f.staged, f.free, err = (*cuda.GPU)(dev).Alloc(gpuBytes); err != nil {
		return nil, errors.Join(err, f.gpu.Close())
	}
	return f, nil
}

func (f *folder) close() {
	if f != nil && f.gpu != nil {
		_ = errors.Join(f.gpu.Close(), f.free()) // all results have come back
	}
}

// each gives use the values of data, converted from one type to another, on the device that suits them.
func (f *folder) each(data []byte, from, to op.Type, use func(device.Device, device.Span) error) error {
	step := len(data)
	onGPU := f.gpu != nil && len(data) >= leastGPUBytes
	if onGPU {
		step = gpuBytes / to.Size() * from.Size()
	} else if to != from {
		step = convertedCount * from.Size()
	}
	for chunk := range slices.Chunk(data, max(step, 1)) {
		if to != from {
			converted := f.converted.Sized(len(chunk) / from.Size() * to.Size())
			if err := number.Convert(converted, to, chunk, from); err != nil {
				return err
			}
			chunk = converted
		}
		dev, span := f.host, device.HostSpan(chunk)
		if onGPU {
			dev, span = f.gpu, f.staged.Slice(0, len(chunk))
			if err := dev.Copy(span, device.HostSpan(chunk)); err != nil {
				return err
			}
		}
		if err := use(dev, span); err != nil {
			return err
		}
	}
	return nil
}

// fold adds values of type from to a cover.
func (f *folder) fold(o *op.Op, into *tree.Cover, data []byte, from op.Type) error {
	return f.each(data, from, o.Type, func(dev device.Device, x device.Span) error { return dev.Fold(o, into, x, x) })
}

// scan is fold that also writes the values' prefixes to dst. before starts at 0.
func (f *folder) scan(o *op.Op, before *tree.Cover, dst, data []byte, from op.Type, exclusive bool) error {
	return f.each(data, from, o.Type, func(dev device.Device, x device.Span) error {
		out := device.HostSpan(dst[:x.Size()])
		dst = dst[x.Size():]
		return cmp.Or(dev.Scan(o, before, out, x, exclusive), dev.Fold(o, before, x, x), dev.Wait())
	})
}

// finish returns the result of a cover, which lasts until the next call. If the cover does not start at 0,
// that is only a fold of the same values in another grouping.
func (f *folder) finish(o *op.Op, c *tree.Cover) []byte {
	result := f.result.Sized(o.ResultSize)
	if c.Empty() {
		o.Empty(result)
	} else {
		o.Finish(result, c.Total(f.partial.Sized(o.PartialSize)), c.End()-c.Start())
	}
	return result
}
