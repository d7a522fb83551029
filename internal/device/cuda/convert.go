package cuda

import (
	"cmp"

	"github.com/rankfold/rankfold/internal/device"
	"github.com/rankfold/rankfold/internal/device/cuda/kernels"
	"github.com/rankfold/rankfold/internal/memory/view"
)

func (q *queue) Convert(dst, src device.Span, c device.Conversion) error {
	if err := cmp.Or(c.Check(dst, src), checkOnGPU(dst, src)); err != nil || src.Size() == 0 {
		return err
	}
	n := src.Size() / c.From.Size()
	args := kernels.ConvertArgs{Dst: dst.Addr(), Src: src.Addr(), Len: uint64(n), Count: float64(c.Count), To: uint32(c.To), From: uint32(c.From)}
	k, err := q.named(kernels.ConvertFile, kernels.Converter)
	if err != nil {
		return q.gpu.explain(err)
	}
	return q.gpu.explain(q.launch(k, ceilDiv(n, k.tile), 1, view.Of(&args)))
}

// Convert is that of a device, on the default stream. It returns once dst is written.
func (g *GPU) Convert(dst, src device.Span, c device.Conversion) error {
	q := queue{gpu: g, stream: g.driver.DefaultStream()}
	return cmp.Or(q.Convert(dst, src, c), g.explain(q.stream.Wait()))
}
