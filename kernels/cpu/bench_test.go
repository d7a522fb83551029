package cpu

import (
	"fmt"
	"math"
	"math/rand/v2"
	"slices"
	"testing"

	"github.com/rankfold/rankfold/internal/arith/op"
	"github.com/rankfold/rankfold/internal/arith/tree"
	"github.com/rankfold/rankfold/internal/device"
	"github.com/rankfold/rankfold/internal/memory/view"
)

// The benchmarks run on the path in use; RANKFOLD_CPU picks another. Speeds count the
// bytes that are read.

const inCache, inMemory = 512 << 10, 256 << 20

// sample returns size bytes of values of t. Floats have both signs and span 30 binary orders.
func sample(t op.Type, size int) []byte {
	random, page := rand.New(rand.NewPCG(1, 2)), make([]byte, min(size, 1<<16))
	for i := range len(page) / t.Size() {
		v := math.Ldexp(1+random.Float64(), random.IntN(30)-15) * float64(1-2*random.IntN(2))
		switch t {
		case op.Float64:
			view.As[float64](page)[i] = v
		case op.Float16, op.BFloat16:
			view.As[uint16](page)[i] = halfFormat(t).narrow(float32(v))
		default:
			view.As[float32](page[:len(page)&^3])[i*t.Size()/4] = float32(v)
		}
	}
	return slices.Repeat(page, (size+len(page)-1)/len(page))[:size]
}

func samples(count, size int) []device.Span {
	spans := make([]device.Span, count)
	for i := range spans {
		spans[i] = device.HostSpan(sample(op.Float32, size))
	}
	return spans
}

func measure(b *testing.B, bytes int, call func() error) {
	b.SetBytes(int64(bytes))
	for b.Loop() {
		if err := call(); err != nil {
			b.Fatal(err)
		}
	}
}

// BenchmarkFold sets every fold beside "fixed", the free-order sum.
func BenchmarkFold(b *testing.B) {
	for _, size := range []int{inCache, inMemory} {
		for _, t := range []op.Type{op.Float32, op.Float64, op.Int32, op.Uint64, op.Float16, op.BFloat16} {
			b.Run(fmt.Sprintf("%dKiB/%v", size>>10, t), func(b *testing.B) {
				x := device.HostSpan(sample(t, size))
				fold := func(name string, o *op.Op, x, y device.Span) {
					if o == nil {
						return
					}
					b.Run(name, func(b *testing.B) {
						dev, cover := New(1), new(tree.Cover)
						measure(b, size, func() error {
							cover.Reset(o.Rule(1), 0)
							return dev.Fold(o, cover, x, y)
						})
					})
				}
				fold("fixed", Builtin(op.Sum, t, op.Plain, op.Fixed), x, x)
				for _, kind := range []op.Kind{op.Sum, op.Min, op.Max, op.MinIgnoreNaN, op.MaxIgnoreNaN, op.SumIgnoreNaN, op.MeanIgnoreNaN, op.ExactSum} {
					fold(kind.String(), Builtin(kind, t, op.Plain, op.Tree), x, x)
				}
				fold("located", Builtin(op.MaxIgnoreNaN, t, op.Located, op.Tree), x, x)
				fold("dot", Builtin(op.Sum, t, op.Dot, op.Tree), x.Slice(0, size/2), x.Slice(size/2, size))
			})
		}
	}
}

// BenchmarkScan scans as the second of two ranks, and with a long carry and nothing aligned.
func BenchmarkScan(b *testing.B) {
	for _, size := range []int{inCache, inMemory} {
		benchmarkScan[float32](b, op.Float32, size)
		benchmarkScan[float64](b, op.Float64, size)
	}
}

func benchmarkScan[T float](b *testing.B, t op.Type, size int) {
	b.Run(fmt.Sprintf("%dKiB/%v", size>>10, t), func(b *testing.B) {
		src, dst := sample(t, size), sample(t, size+t.Size())
		b.Run("serial", func(b *testing.B) {
			measure(b, size, func() error {
				serialScan(view.As[T](dst), view.As[T](src))
				return nil
			})
		})
		scan := func(name string, at int, dst []byte, exclusive bool) {
			b.Run(name, func(b *testing.B) {
				o, dev, before := Builtin(op.Sum, t, op.Plain, op.Tree), New(1), new(tree.Cover)
				before.Reset(o.Rule(1), 0)
				before.Extend(0, at, sample(t, o.Rule(1).Count(0, at)*t.Size()))
				measure(b, size, func() error {
					return dev.Scan(o, before, device.HostSpan(dst), device.HostSpan(src), exclusive)
				})
			})
		}
		scan("tree", size/t.Size(), dst[:size], false)
		scan("ragged", 0x3ff<<28+12345, dst[t.Size():], true)
	})
}

//go:noinline
func serialScan[T float](dst, src []T) {
	var total T
	dst = dst[:len(src)]
	for i, v := range src {
		total += v
		dst[i] = total
	}
}

func BenchmarkCombine(b *testing.B) {
	o, dev := Builtin(op.Sum, op.Float32, op.Plain, op.Tree), New(1)
	for _, size := range []int{4 << 10, 64 << 10} {
		for _, c := range []struct{ srcs, dsts int }{{2, 1}, {2, 2}, {8, 8}} {
			b.Run(fmt.Sprintf("%dKiB/%dto%d", size>>10, c.srcs, c.dsts), func(b *testing.B) {
				dsts, srcs := samples(c.dsts, size), samples(c.srcs, size)
				measure(b, c.srcs*size, func() error { return dev.Combine(o, dsts, srcs) })
			})
		}
	}
	b.Run("streaming", func(b *testing.B) {
		const slot = 64 << 10
		large, dsts, srcs := samples(2, inMemory/2), samples(2, slot), samples(2, slot)
		measure(b, inMemory/2, func() (err error) {
			for lo := 0; lo < inMemory/2 && err == nil; lo += slot {
				dsts[0], srcs[0] = large[0].Slice(lo, lo+slot), large[1].Slice(lo, lo+slot)
				err = dev.Combine(o, dsts, srcs)
			}
			return err
		})
	})
}

func BenchmarkCopy(b *testing.B) {
	for _, size := range []int{4 << 20, 8 << 20, 16 << 20, inMemory} {
		spans, dev := samples(2, size), New(1)
		b.Run(fmt.Sprintf("%dMiB/device", size>>20), func(b *testing.B) {
			measure(b, size, func() error { return dev.Copy(spans[0], spans[1]) })
		})
		b.Run(fmt.Sprintf("%dMiB/builtin", size>>20), func(b *testing.B) {
			measure(b, size, func() error {
				for lo := 0; lo < size; lo += 64 << 10 {
					copy(spans[0].Bytes()[lo:][:64<<10], spans[1].Bytes()[lo:])
				}
				return nil
			})
		})
	}
}

func BenchmarkFoldRows(b *testing.B) {
	o, dev, cover := Builtin(op.Sum, op.Float32, op.Plain, op.Tree), New(1), new(tree.Cover)
	for _, c := range []struct{ rows, width, piece int }{{16, 1 << 20, 8 << 10}, {1 << 22, 3, 3}, {1 << 20, 16, 16}, {1 << 19, 33, 33}} {
		b.Run(fmt.Sprintf("%dx%d", c.rows, c.width), func(b *testing.B) {
			rows := samples(1, 4*c.rows*c.width)[0]
			measure(b, rows.Size(), func() (err error) {
				for lo := 0; lo < c.width && err == nil; lo += c.piece {
					cover.Reset(o.Rule(c.piece), 0)
					err = dev.FoldRows(o, cover, rows.Slice(4*lo, rows.Size()), c.rows, 4*c.width)
				}
				return err
			})
		})
	}
}

// BenchmarkArithmetic times a lift, a merge and a finish together.
func BenchmarkArithmetic(b *testing.B) {
	for _, t := range []op.Type{op.Float32, op.BFloat16} {
		for _, n := range []int{1, 2, 15, 256} {
			b.Run(fmt.Sprintf("%v/%d", t, n), func(b *testing.B) {
				o := Builtin(op.Sum, t, op.Plain, op.Tree)
				elems, results, left, right := sample(t, n*t.Size()), make([]byte, n*t.Size()), make([]byte, 4*n), make([]byte, 4*n)
				for b.Loop() {
					o.Lift(left, elems)
					o.Merge(left, left, right)
					o.Finish(results, left, 2)
				}
			})
		}
	}
}

func BenchmarkInterleave(b *testing.B) {
	const size = 96 << 10
	interleaved, memory := make([]byte, size), make([]byte, size)
	b.Run("copy", func(b *testing.B) { measure(b, size, func() error { copy(interleaved, memory); return nil }) })
	for _, c := range []struct{ parts, block int }{{2, 4}, {2, 8}, {3, 4}, {4, 8}, {2, 24}} {
		parts := slices.Collect(slices.Chunk(memory, size/c.parts))
		b.Run(fmt.Sprintf("%dx%d/in", c.parts, c.block), func(b *testing.B) {
			measure(b, size, func() error { new(processor).Interleave(interleaved, parts, c.block); return nil })
		})
		b.Run(fmt.Sprintf("%dx%d/out", c.parts, c.block), func(b *testing.B) {
			measure(b, size, func() error { new(processor).Deinterleave(parts, interleaved, c.block); return nil })
		})
	}
}
