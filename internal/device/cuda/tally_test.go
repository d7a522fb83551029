package cuda

import (
	"bytes"
	"fmt"
	"math"
	"math/rand/v2"
	"os"
	"testing"

	"github.com/rankfold/rankfold/datagen"
	"github.com/rankfold/rankfold/internal/arith/op"
	"github.com/rankfold/rankfold/internal/device"
	"github.com/rankfold/rankfold/internal/memory/view"
	"github.com/rankfold/rankfold/kernels/cpu"
)

// tallying returns a call that reduces pairs into dst on d, as one rank does. room is for the table.
func tallying(d device.Device, o *op.Op, width int, dst, room, index, values device.Span) func() error {
	return func() error {
		t, table := &device.Tally{Op: o, Width: width}, dst
		if o.Kind == op.ExactSum {
			seen := new(device.Exponents)
			if err := d.Survey(o.Type, seen, values); err != nil {
				return err
			}
			t.Scale = device.ScaleFor(o.Type, seen)
			table = room.Slice(0, dst.Size()/o.ElemSize*t.CellSize())
		}
		if err := d.Fill(table, t.Blank()); err != nil {
			return err
		}
		if inRange, err := d.Tally(t, table, device.Words{Type: op.Int32, Span: index}, values); !inRange {
			return fmt.Errorf("the tally failed: %w", err)
		}
		if o.Kind == op.ExactSum {
			if err := d.Round(t, dst, table, false); err != nil {
				return err
			}
		}
		return d.Wait()
	}
}

// randomIndices returns n below bins, of which a share are 0.
func randomIndices(n, bins int, share float64) []byte {
	random, index := rand.New(rand.NewPCG(3, 4)), make([]int32, n)
	for i := range index {
		if share == 0 || random.Float64() >= share {
			index[i] = random.Int32N(int32(bins))
		}
	}
	return view.Bytes(index)
}

// Rules: INDEX-1, INDEX-2.
func TestWindowsAndLaunchesChangeNoTally(t *testing.T) {
	const bins, pairs = 10_007, 100_003
	for i, o := range []*op.Op{builtinOp(op.ExactSum, op.Float32), builtinOp(op.ExactSum, op.Float64), builtinOp(op.Sum, op.Int16), builtinOp(op.Max, op.Float32)} {
		width := 1 + i%2
		index, values := randomIndices(pairs, bins, 0.3), randomFloats(op.Float32, pairs*width*8)[:pairs*width*o.ElemSize]
		if o.Type == op.Float64 {
			values = randomFloats(op.Float64, len(values))
		}
		want, room := make([]byte, bins*width*o.ElemSize), bins*width*64
		must(t, tallying(cpu.New(1), o, width, device.HostSpan(want), device.HostSpan(make([]byte, room)), device.HostSpan(index), device.HostSpan(values))())
		for _, scale := range []int{1, 5, 100} {
			r := newRig(t)
			r.shapes.tallyWindow, r.shapes.tallyWindows, r.shapes.tallyLaunch, r.shapes.tallyMost = 7001*scale, 1000, 30_001*scale, 999*scale
			r.shapes.tallyReach = scale / 5 // so both sizes of cache
			dst := r.alloc(len(want)+4).Slice(0, len(want))
			must(t, tallying(r, o, width, dst, r.alloc(room), r.filled(len(index), index), r.filled(len(values), values))())
			if !bytes.Equal(r.download(dst), want) {
				t.Errorf("%v of %v: launches at scale %d differ from the CPU", o.Kind, o.Type, scale)
			}
		}
	}
}

// One bin gets more than 2^32 values, each of which nearly fills its part of a limb.
//
// Rules: INDEX-1, INDEX-4.
func TestTallyPast32Bits(t *testing.T) {
	if g := openGPU(t); os.Getenv("RANKFOLD_TEST_LONG") != "1" || g.Memory() < 56<<30 {
		t.Skip("needs 54 GiB of GPU memory; set RANKFOLD_TEST_LONG=1")
	}
	const period, cycles = 17, 1<<28 + 3 // all but one index of a period are 0
	const n, inFirst = period * cycles, (period - 1) * cycles
	r, pattern := newRig(t), [period]int32{5: 1}
	index, values, dst, room := r.filled(4*n, view.Of(&pattern)), r.alloc(8*n), r.alloc(16), r.alloc(1024)

	must(t, tallying(r, builtinOp(op.Sum, op.Int64), 1, dst, room, index, device.Span{})())
	if got := view.As[int](r.download(dst)); got[0] != inFirst || got[1] != cycles {
		t.Errorf("the counts are %v", got)
	}

	// A product of two float64s is rounded once, as the sum is. That of a float32 and a count is exact.
	wide, narrow := math.Nextafter(-2, 0), math.Nextafter32(2, 0)
	must(t, r.Fill(values, view.Of(&wide)))
	must(t, tallying(r, builtinOp(op.ExactSum, op.Float64), 1, dst, room, index, values)())
	if got, want := r.download(dst), view.Bytes([]float64{wide * inFirst, wide * cycles}); !bytes.Equal(got, want) {
		t.Errorf("the sums of float64 are %x, want %x", got, want)
	}
	must(t, r.Fill(values, view.Of(&narrow)))
	must(t, tallying(r, builtinOp(op.ExactSum, op.Float32), 1, dst.Slice(0, 8), room, index, values.Slice(0, 4*n))())
	if got, want := r.download(dst)[:8], view.Bytes([]float32{float32(float64(narrow) * inFirst), float32(float64(narrow) * cycles)}); !bytes.Equal(got, want) {
		t.Errorf("the sums of float32 are %x, want %x", got, want)
	}
}

// BenchmarkTally times 2^28 values of 30 binary orders, with the shapes that the tuning table speaks of.
func BenchmarkTally(b *testing.B) {
	for _, bins := range []int{1, 256, 4096, 1 << 16, 1 << 20, 1 << 21, 1 << 22, 1 << 24} {
		b.Run(fmt.Sprint(bins), func(b *testing.B) { benchmarkTally(b, bins) })
	}
}

func wideFloats[T float32 | float64]() []byte {
	values, at := make([]T, 100_003), datagen.Wide[T](1)
	for i := range values {
		values[i] = at(i)
	}
	return view.Bytes(values)
}

func benchmarkTally(b *testing.B, bins int) {
	const n = 1 << 28
	r, exact, period := newRig(b), builtinOp(op.ExactSum, op.Float32), max(4*bins, 1<<22)-5
	index, values := r.filled(4*n, randomIndices(period, bins, 0)), r.filled(4*n, wideFloats[float32]())
	dst, room := r.alloc(8*bins), r.alloc(64*bins)
	time := func(name string, o *op.Op, index, values device.Span) {
		timeCalls(b, name, tallying(r, o, 1, dst.Slice(0, bins*o.ElemSize), room, index, values))
	}
	time("exact", exact, index, values)
	time("exact float64", builtinOp(op.ExactSum, op.Float64), index, r.filled(8*n, wideFloats[float64]()))
	time("count", builtinOp(op.Sum, op.Int32), index, device.Span{})
	time("max", builtinOp(op.Max, op.Float32), index, values)
	time("half in one bin", exact, r.filled(4*n, randomIndices(period, bins, 0.5)), values)
	for _, window := range []int{16, 24, 44, 1024} {
		r.shapes.tallyWindow, r.shapes.tallyWindows = window<<20, 100
		if bins > 1<<20 {
			time(fmt.Sprint("windows of ", window, " MiB"), exact, index, values)
		}
	}
	r.shapes = tuned
	for _, most := range []int{32, 64, 128, 256, 512} {
		r.shapes.tallyMost = most << 10
		time(fmt.Sprint("blocks of ", most, " Ki"), exact, index, values)
	}
	r.shapes = tuned
	must(b, r.Copy(values.Slice(0, 8), device.HostSpan(view.Bytes([]float32{1e-40, float32(math.NaN())}))))
	time("a subnormal and a NaN", exact, index, values)
}
