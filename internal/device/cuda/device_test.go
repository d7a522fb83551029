package cuda

import (
	"bytes"
	"fmt"
	"math"
	"runtime/debug"
	"slices"
	"testing"

	"github.com/rankfold/rankfold/internal/arith/op"
	"github.com/rankfold/rankfold/internal/device"
	"github.com/rankfold/rankfold/internal/device/cuda/kernels"
	"github.com/rankfold/rankfold/internal/device/devicetest"
	"github.com/rankfold/rankfold/internal/memory/view"
	"github.com/rankfold/rankfold/kernels/cpu"
)

func TestConformance(t *testing.T) {
	devicetest.Run(t, devicetest.Subject{
		Host:     func() device.Device { return cpu.New(1) },
		GPU:      openGPU(t),
		Builtin:  cpu.Builtin,
		Counted:  cpu.Counted,
		Centered: cpu.Centered,
		Func:     cpu.Func[devicetest.Record],
	})
}

// outcome returns the cover of x's leaves from `at` on, then x's prefixes after the first
// `at`, then the columns' totals if x were rows of 3. x and dst have one size.
func outcome(t testing.TB, d device.Device, o *op.Op, at int, dst, x device.Span) []byte {
	skipped := at * o.ElemSize
	before, rest := coverAt(o, 0), coverAt(o, at)
	must(t, d.Fold(o, before, x.Slice(0, skipped), device.Span{}))
	dst, x = dst.Slice(skipped, dst.Size()), x.Slice(skipped, x.Size())
	must(t, d.Fold(o, rest, x, device.Span{}))
	must(t, d.Scan(o, before, dst, x, at%2 == 1))
	prefixes := make([]byte, dst.Size())
	must(t, d.Copy(device.HostSpan(prefixes), dst))
	columns := coverAt(o, 0)
	columns.Reset(o.Rule(3), at)
	must(t, d.FoldRows(o, columns, x, x.Size()/(3*o.ElemSize), 3*o.ElemSize))
	must(t, d.Wait())
	return slices.Concat(rest.Totals(), prefixes, columns.Totals())
}

func outcomeOnCPU(t testing.TB, o *op.Op, at int, x []byte) []byte {
	return outcome(t, cpu.New(1), o, at, device.HostSpan(make([]byte, len(x))), device.HostSpan(x))
}

func TestGridSizesChangeNoBit(t *testing.T) {
	o := builtinOp(op.Sum, op.Float32)
	x := randomFloats(op.Float32, 4*1_300_003)
	for _, at := range []int{0, 5, 270_001} {
		want := outcomeOnCPU(t, o, at, x)
		for i, scale := range []int{1, 4, 32, 1024} {
			r := newRig(t)
			r.shapes.minPart, r.shapes.maxPart = 256*scale, 256*scale
			r.shapes.partBits, r.shapes.foldLaunch = (i+at)%6, 2*scale
			r.shapes.scanLaunch, r.shapes.rowsBlocks, r.shapes.rowsPerThread = 3*scale, scale, scale
			r.shapes.chunk, r.shapes.spin = 4096*scale, 0
			if got := outcome(t, r, o, at, r.alloc(len(x)), r.filled(len(x), x)); !bytes.Equal(got, want) {
				t.Errorf("from leaf %d, launches at scale %d differ from the CPU", at, scale)
			}
		}
	}
}

func TestTotalRowsInSeveralLaunches(t *testing.T) {
	const count, width = 64, 1001
	o, r := builtinOp(op.Sum, op.BFloat16), newRig(t)
	x, want := randomFloats(o.Type, count*width*o.ElemSize), make([]byte, width*o.PartialSize)
	must(t, cpu.New(1).TotalRows(o, device.HostSpan(want), device.HostSpan(x)))
	src := r.filled(len(x), x)
	for _, columns := range []int{1, 300, width} {
		r.shapes.rowsLaunch = columns
		dst := r.alloc(len(want))
		must(t, r.TotalRows(o, dst, src))
		if !bytes.Equal(r.download(dst), want) {
			t.Errorf("launches of %d columns differ from the CPU", columns)
		}
	}
}

func TestSmallGridsCopyEveryBlock(t *testing.T) {
	r, x := newRig(t), randomFloats(op.Float32, 300_000)
	src := r.filled(len(x), x)
	for _, size := range []int{1, 3, 6, 12, 40, 48, 257, 768, 70_001} {
		count := len(x) / size
		want := make([]byte, 3*size*count)
		must(t, cpu.New(1).CopyBlocks(device.HostSpan(want), 3*size, device.HostSpan(x), size, size, count))
		for _, grid := range []int{1, 3} {
			r.shapes.copyGrid = grid
			dst := r.alloc(len(want))
			must(t, r.CopyBlocks(dst, 3*size, src, size, size, count))
			if !bytes.Equal(r.download(dst), want) {
				t.Errorf("blocks of %d bytes on a grid of %d differ from the CPU's", size, grid)
			}
		}
	}
}

func TestUnalignedViews(t *testing.T) {
	r := newRig(t)
	for _, typ := range []op.Type{op.BFloat16, op.Float32, op.Float64} {
		o := builtinOp(op.Sum, typ)
		x := randomFloats(typ, 70_001*o.ElemSize)
		src, dst := r.alloc(len(x)+16), r.alloc(len(x)+16)
		for at := range 4 {
			want := outcomeOnCPU(t, o, at, x)
			for shift := 0; shift < 16; shift += o.ElemSize {
				from, other := src.Slice(shift, shift+len(x)), shift*at%16
				must(t, r.Copy(from, device.HostSpan(x)))
				if got := outcome(t, r, o, at, dst.Slice(other, other+len(x)), from); !bytes.Equal(got, want) {
					t.Errorf("%v from leaf %d, %d bytes past a boundary, differs from the CPU", typ, at, shift)
				}
			}
		}
	}
}

// Scans on many streams compete for the GPU, so their tiles start late and out of step.
func TestConcurrentStreams(t *testing.T) {
	openGPU(t)
	o := builtinOp(op.Sum, op.Float64)
	x := randomFloats(op.Float64, 8*3_000_001)
	want := outcomeOnCPU(t, o, 7, x)
	for i := range 8 {
		t.Run(fmt.Sprint(i), func(t *testing.T) {
			t.Parallel()
			r := newRig(t)
			dst, src := r.alloc(len(x)), r.filled(len(x), x)
			for range 5 {
				for range 20 {
					must(t, r.Scan(o, coverAt(o, 0), dst, src, false))
				}
				if !bytes.Equal(outcome(t, r, o, 7, dst, src), want) {
					t.Fatal("the results differ from the CPU's")
				}
			}
		})
	}
}

func TestScanRepeats(t *testing.T) {
	r, o := newRig(t), builtinOp(op.Sum, op.Float64)
	x := view.Bytes(slices.Repeat([]float64{0.1}, 250_000))
	want := make([]byte, len(x))
	must(t, cpu.New(1).Scan(o, coverAt(o, 0), device.HostSpan(want), device.HostSpan(x), false))
	dst, src, zeros := r.alloc(len(x)), r.filled(len(x), x), r.alloc(len(x))
	for run := range 100 {
		must(t, r.Copy(dst, zeros))
		must(t, r.Scan(o, coverAt(o, 0), dst, src, false))
		if !bytes.Equal(r.download(dst), want) {
			t.Fatalf("run %d differs from the CPU", run)
		}
	}
}

func TestTagsWrap(t *testing.T) {
	r, o := newRig(t), builtinOp(op.Sum, op.Float32)
	x := randomFloats(op.Float32, 4*100_000)
	dst, src := r.alloc(len(x)), r.filled(len(x), x)
	for at := range 6 {
		if !bytes.Equal(outcome(t, r, o, at, dst, src), outcomeOnCPU(t, o, at, x)) {
			t.Fatalf("call %d differs from the CPU", at)
		}
		if at == 0 {
			r.slots.tag = math.MaxUint32 - 4
		}
	}
}

// Tiles either side of the end of the slots' ring must not be taken for each other.
func TestScanAcrossTheRing(t *testing.T) {
	r, o := newRig(t), builtinOp(op.Sum, op.Float32)
	k, err := r.builtin(kernels.Scan, o)
	must(t, err)
	x := randomFloats(op.Float32, 4*100*k.tile)
	dst, src, want := r.alloc(len(x)), r.filled(len(x), x), make([]byte, len(x))
	for _, laps := range []int{1, 2, 32, 1 << 20} {
		before, at := coverAt(o, 0), (laps*kernels.ScanRing-40)*k.tile-3
		before.Extend(0, at, x[:o.Rule(1).Count(0, at)*o.PartialSize])
		must(t, cpu.New(1).Scan(o, before, device.HostSpan(want), device.HostSpan(x), false))
		must(t, r.Scan(o, before, dst, src, false))
		if !bytes.Equal(r.download(dst), want) {
			t.Errorf("the scan from leaf %d differs from the CPU's", at)
		}
	}
}

func TestPast32Bits(t *testing.T) {
	if g := openGPU(t); testing.Short() || g.Memory() < 6<<30 {
		t.Skip("needs 4 GiB of GPU memory")
	}
	for _, n := range []int{1<<31 + 1, 1<<32 + 1} {
		t.Run(fmt.Sprint(n), func(t *testing.T) {
			// The period is prime and its sum odd, so a misplaced block shows.
			const period = 251
			pattern, sums := make([]byte, period), make([]byte, period+1)
			for i := range pattern {
				pattern[i] = byte(i*i%200) | 1
				sums[i+1] = sums[i] + pattern[i]
			}
			sumOf := func(n int) byte { return byte(n/period)*sums[period] + sums[n%period] }
			r, o := newRig(t), builtinOp(op.Sum, op.Uint8)
			x, total := r.filled(n, pattern), coverAt(o, 0)
			must(t, r.Fold(o, total, x, device.Span{}))
			if got := total.Totals()[0]; got != sumOf(n) {
				t.Errorf("the sum is %d, want %d", got, sumOf(n))
			}

			largest := cpu.Builtin(op.Max, op.Uint8, op.Located, op.Any)
			last, where := x.Slice(n-1, n), coverAt(largest, 0)
			must(t, r.Copy(last, device.HostSpan([]byte{255})))
			must(t, r.Fold(largest, where, x, device.Span{}))
			if got := view.As[int](where.Totals()); got[0] != 255 || got[1] != n-1 {
				t.Errorf("the maximum and its index are %v, want 255 at %d", got, n-1)
			}
			must(t, r.Copy(last, device.HostSpan(pattern[(n-1)%period:][:1])))

			must(t, r.Scan(o, coverAt(o, 0), x, x, false))
			const window = 20_000
			for end := n; end > window; end -= 1<<26 - 1000 {
				for i, got := range r.download(x.Slice(end-window, end)) {
					if count := end - window + i + 1; got != sumOf(count) {
						t.Fatalf("prefix %d is %d, want %d", count-1, got, sumOf(count))
					}
				}
			}
		})
	}
}

func TestCombineManySources(t *testing.T) {
	const size = 4 * 1028
	r, o := newRig(t), builtinOp(op.Sum, op.Float32)
	for _, count := range []int{31, 32, 1000, 1024} {
		x, want := randomFloats(op.Float32, count*size), make([]byte, size)
		all := r.filled(len(x), x)
		var onHost, onGPU, mixed []device.Span
		for at := 0; at < len(x); at += size {
			onHost, onGPU = append(onHost, device.HostSpan(x[at:at+size])), append(onGPU, all.Slice(at, at+size))
			mixed = append(mixed, [][]device.Span{onHost, onGPU}[len(mixed)%2][len(mixed)])
		}
		must(t, cpu.New(1).Combine(o, []device.Span{device.HostSpan(want)}, onHost))
		dst := r.alloc(size)
		must(t, r.Combine(o, []device.Span{dst}, mixed))
		must(t, r.Combine(o, onGPU, onGPU))
		if !bytes.Equal(r.download(dst), want) || !bytes.Equal(r.download(all), bytes.Repeat(want, count)) {
			t.Errorf("%d sources differ from the CPU", count)
		}
	}
}

func TestRowsWiderThanTheScratch(t *testing.T) {
	const count, width = 3, workSize/4 + 1000
	r, o := newRig(t), builtinOp(op.Sum, op.Float32)
	x := randomFloats(op.Float32, 4*count*width)
	got, want := coverAt(o, 0), coverAt(o, 0)
	got.Reset(o.Rule(width), 0)
	want.Reset(o.Rule(width), 0)
	must(t, r.FoldRows(o, got, r.filled(len(x), x), count, 4*width))
	must(t, cpu.New(1).FoldRows(o, want, device.HostSpan(x), count, 4*width))
	if !bytes.Equal(got.Totals(), want.Totals()) {
		t.Error("the totals differ from the CPU's")
	}
}

func TestUserFunctionInManyChunks(t *testing.T) {
	r := newRig(t)
	r.shapes.chunk = 4096
	o := cpu.Func(func(left, right uint32) uint32 { return left*31 + right ^ right>>7 }, op.Tree)
	x := randomFloats(op.Float32, 4*20_001)
	inPlace := r.filled(len(x), x)
	if !bytes.Equal(outcome(t, r, o, 9, r.alloc(len(x)), inPlace), outcomeOnCPU(t, o, 9, x)) {
		t.Error("the results differ from the CPU's")
	}
	must(t, r.Scan(o, coverAt(o, 0), inPlace, inPlace, false))
	must(t, cpu.New(1).Scan(o, coverAt(o, 0), device.HostSpan(x), device.HostSpan(x), false))
	if !bytes.Equal(r.download(inPlace), x) {
		t.Error("the scan in place differs from the CPU's")
	}
}

func TestSteadyCallsDoNotAllocate(t *testing.T) {
	if info, _ := debug.ReadBuildInfo(); slices.Contains(info.Settings, debug.BuildSetting{Key: "-race", Value: "true"}) {
		t.Skip("the race detector empties pools at random")
	}
	r, o := newRig(t), builtinOp(op.Sum, op.Float32)
	x, c := r.alloc(1<<16), coverAt(o, 0)
	frame := device.HostSpan(make([]byte, x.Size()))
	spans := []device.Span{x, frame}
	allocs := testing.AllocsPerRun(100, func() {
		c.Reset(o.Rule(1), 0)
		must(t, r.Scan(o, c, x, x, true))
		must(t, r.Fold(o, c, x, device.Span{}))
		must(t, r.Combine(o, spans[:1], spans[:1]))
		must(t, r.Combine(o, spans, spans))
		must(t, r.Copy(frame, x))
		must(t, r.Wait())
	})
	if allocs > 0 {
		t.Errorf("the calls allocate %v times", allocs)
	}
}

// The queue has no driver here, so touching the GPU would panic.
func TestIdleWaitAndHostCallsLeaveTheGPUAlone(t *testing.T) {
	q, o := &queue{gpu: new(GPU), host: cpu.New(1)}, builtinOp(op.Sum, op.Float32)
	x := randomFloats(op.Float32, 4000)
	got := outcome(t, q, o, 3, device.HostSpan(make([]byte, len(x))), device.HostSpan(x))
	if !bytes.Equal(got, outcomeOnCPU(t, o, 3, x)) {
		t.Error("the results differ from the CPU's")
	}
}
