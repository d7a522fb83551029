package cuda

import (
	"errors"
	"fmt"
	"slices"
	"testing"
	"time"

	"github.com/rankfold/rankfold/internal/arith/op"
	"github.com/rankfold/rankfold/internal/device"
	"github.com/rankfold/rankfold/kernels/cpu"
)

// timeCalls reports the median of whole calls, as bench/peers/cub.cu does.
func timeCalls(b *testing.B, name string, call func() error) {
	b.Run(name, func(b *testing.B) {
		for range 5 {
			must(b, call())
		}
		var times []time.Duration
		for b.Loop() {
			start := time.Now()
			err := call()
			times = append(times, time.Since(start))
			must(b, err)
		}
		slices.Sort(times)
		b.ReportMetric(float64(times[len(times)/2])/1e3, "median-µs")
	})
}

func (r rig) random(t op.Type, size int) device.Span {
	return r.filled(size, randomFloats(t, 1<<20+48))
}

// folding returns a call that folds x from leaf `at`; for a dot product, its two halves.
func (r rig) folding(o *op.Op, at int, x device.Span) func() error {
	c, y := coverAt(o, at), device.Span{}
	if o.Form == op.Dot {
		x, y = x.Slice(0, x.Size()/2), x.Slice(x.Size()/2, x.Size())
	}
	return func() error {
		c.Reset(o.Rule(1), at)
		return r.Fold(o, c, x, y)
	}
}

func (r rig) scanning(o *op.Op, dst, src device.Span) func() error {
	before := coverAt(o, 0)
	return func() error { return errors.Join(r.Scan(o, before, dst, src, false), r.Wait()) }
}

func BenchmarkFold(b *testing.B) {
	for _, t := range []op.Type{op.Float32, op.Float64, op.Float16, op.BFloat16} {
		b.Run(t.String(), func(b *testing.B) {
			r, sum := newRig(b), builtinOp(op.Sum, t)
			x := r.random(t, 1<<30)
			timeCalls(b, "4MiB/sum", r.folding(sum, 0, x.Slice(0, 4<<20)))
			timeCalls(b, "1GiB/sum", r.folding(sum, 0, x))
			timeCalls(b, "1GiB/sum-unaligned", r.folding(sum, 1, x))
			timeCalls(b, "1GiB/dot", r.folding(cpu.Builtin(op.Sum, t, op.Dot, op.Tree), 0, x))
			for _, kind := range []op.Kind{op.Min, op.Max, op.MinIgnoreNaN, op.MaxIgnoreNaN, op.ExactSum} {
				timeCalls(b, fmt.Sprint("1GiB/", kind), r.folding(builtinOp(kind, t), 0, x))
			}
			timeCalls(b, "1GiB/min-located", r.folding(cpu.Builtin(op.Min, t, op.Located, op.Any), 0, x))
		})
	}
}

func BenchmarkScan(b *testing.B) {
	for _, t := range []op.Type{op.Float32, op.Float64, op.BFloat16} {
		b.Run(t.String(), func(b *testing.B) {
			r, sum := newRig(b), builtinOp(op.Sum, t)
			dst, src := r.alloc(1<<30), r.random(t, 1<<30+8)
			timeCalls(b, "4MiB/sum", r.scanning(sum, dst.Slice(0, 4<<20), src.Slice(0, 4<<20)))
			timeCalls(b, "1GiB/sum", r.scanning(sum, dst, src.Slice(0, 1<<30)))
			timeCalls(b, "1GiB/sum-unaligned", r.scanning(sum, dst, src.Slice(8, src.Size())))
			timeCalls(b, "1GiB/max", r.scanning(builtinOp(op.Max, t), dst, src.Slice(0, 1<<30)))
		})
	}
}

func BenchmarkCombine(b *testing.B) {
	r, sum := newRig(b), builtinOp(op.Sum, op.Float32)
	for _, size := range []int{1 << 10, 1 << 20, 256 << 20} {
		srcs := []device.Span{r.random(op.Float32, size), r.random(op.Float32, size)}
		dsts := []device.Span{r.alloc(size), r.alloc(size)}
		timeCalls(b, fmt.Sprintf("%dKiB", size>>10), func() error { return errors.Join(r.Combine(sum, dsts, srcs), r.Wait()) })
	}
}

func BenchmarkRows(b *testing.B) {
	r, sum := newRig(b), builtinOp(op.Sum, op.Float32)
	x, c := r.random(op.Float32, 64<<20), coverAt(sum, 0)
	for _, width := range []int{4, 4096, 1 << 20} {
		timeCalls(b, fmt.Sprint("64MiB/width-", width), func() error {
			c.Reset(sum.Rule(width), 0)
			return r.FoldRows(sum, c, x, x.Size()/(4*width), 4*width)
		})
	}
}

// BenchmarkCopyBlocks interleaves the packed parts of several ranks into a window, and back.
func BenchmarkCopyBlocks(b *testing.B) {
	const window = 16 << 20
	r := newRig(b)
	interleaved, parts := r.alloc(window), r.random(op.Float32, window)
	timeCalls(b, "plain-copy", func() error { return errors.Join(r.Copy(interleaved, parts), r.Wait()) })
	for _, ranks := range []int{2, 16} {
		for _, size := range []int{1, 4, 8, 64, 1 << 20} {
			for _, way := range []string{"gather", "scatter"} {
				timeCalls(b, fmt.Sprintf("ranks-%d/size-%d/%s", ranks, size, way), func() (err error) {
					for rank := range ranks {
						dst, dstStride := interleaved.Slice(rank*size, window), ranks*size
						src, srcStride := parts.Slice(rank*window/ranks, window), size
						if way == "scatter" {
							dst, dstStride, src, srcStride = src, srcStride, dst, dstStride
						}
						err = errors.Join(err, r.CopyBlocks(dst, dstStride, src, srcStride, size, window/ranks/size))
					}
					return errors.Join(err, r.Wait())
				})
			}
		}
	}
}

// BenchmarkStaged moves host memory: frames, as to and from a transport, and a large span.
func BenchmarkStaged(b *testing.B) {
	r, sum := newRig(b), builtinOp(op.Sum, op.Float32)
	for _, size := range []int{16 << 10, 256 << 10, 64 << 20} {
		x, host := r.random(op.Float32, size), device.HostSpan(randomFloats(op.Float32, size))
		both, name := []device.Span{x, host}, fmt.Sprintf("%dKiB/", size>>10)
		timeCalls(b, name+"upload", func() error { return errors.Join(r.Copy(x, host), r.Wait()) })
		timeCalls(b, name+"download", func() error { return errors.Join(r.Copy(host, x), r.Wait()) })
		timeCalls(b, name+"combine", func() error { return errors.Join(r.Combine(sum, both, both), r.Wait()) })
	}
}
