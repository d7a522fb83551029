//go:build unix

package cpu

import (
	"bytes"
	"fmt"
	"math"
	"math/rand/v2"
	"os"
	"slices"
	"testing"

	"golang.org/x/sys/unix"

	"github.com/rankfold/rankfold/internal/arith/op"
	"github.com/rankfold/rankfold/internal/arith/tree"
	"github.com/rankfold/rankfold/internal/device"
	"github.com/rankfold/rankfold/internal/memory/view"
	"github.com/rankfold/rankfold/internal/tuning"
)

// guarded returns memory between two pages that fault when touched. It is large enough
// for stores to stream.
func guarded(t *testing.T) []byte {
	page := os.Getpagesize()
	all, err := unix.Mmap(-1, 0, tuning.StreamBytes+2*page, unix.PROT_NONE, unix.MAP_ANON|unix.MAP_PRIVATE)
	must(t, err)
	t.Cleanup(func() { must(t, unix.Munmap(all)) })
	memory := all[page:][:tuning.StreamBytes:tuning.StreamBytes]
	must(t, unix.Mprotect(memory, unix.PROT_READ|unix.PROT_WRITE))
	return memory
}

// A trial is a call's inputs. Its spans touch the guard at one end of their memory.
type trial struct {
	memory               *[5][]byte
	data                 [3][]byte
	at, width            int
	atEnd, stream, shift bool
}

func (tr *trial) span(i, size int) device.Span {
	lo := 0
	if tr.atEnd {
		lo = tuning.StreamBytes - size
	}
	s := device.HostSpan(tr.memory[i]).Slice(lo, lo+size)
	if !tr.stream {
		return device.HostSpan(s.Bytes())
	}
	return s
}

// segments cuts rows at random, into lengths below four times the width.
func (tr *trial) segments(rows int) device.Segments {
	random, offsets := rand.New(rand.NewPCG(uint64(tr.at), 0)), []int{0}
	for last := 0; last < rows; {
		last = min(last+random.IntN(4*tr.width), rows)
		offsets = append(offsets, last)
	}
	return device.Segments{Offsets: device.Words{Type: op.Int64, Span: device.HostSpan(view.Bytes(offsets))}}
}

// run makes every call that o has, and returns the outputs by name.
func (tr *trial) run(t *testing.T, dev device.Device, o *op.Op) map[string][]byte {
	size := len(tr.data[0])
	var srcs []device.Span
	for i, data := range tr.data {
		srcs = append(srcs, tr.span(i, size))
		copy(srcs[i].Bytes(), data)
	}
	dsts := []device.Span{tr.span(3, size), tr.span(4, size)}
	outputs, cover := map[string][]byte{}, new(tree.Cover)
	record := func(name string, err error, output func() []byte) {
		must(t, err)
		outputs[name] = slices.Clone(output())
	}
	totals := func() []byte { return finished(o, cover) }

	cover.Reset(o.Rule(1), tr.at)
	record("Fold", dev.Fold(o, cover, srcs[0], srcs[1]), totals)
	if o.Form != op.Plain || o.Order == op.Fixed {
		return outputs
	}
	cover.Reset(o.Rule(tr.width), tr.at)
	row := tr.width * o.ElemSize
	record("FoldRows", dev.FoldRows(o, cover, srcs[0].Slice(size%row, size), size/row, row), totals)
	cut := tr.segments(size / o.ElemSize)
	results := tr.span(3, cut.Count(0)*o.ResultSize)
	record("FoldSegments", dev.FoldSegments(o, results, srcs[0], &device.SegmentFold{Segments: cut, Width: 1}), results.Bytes)
	if o.Kind == op.ExactSum { // whose elementwise assembly is all in this order
		o = Builtin(o.Kind, o.Type, o.Form, op.Short)
		cover.Reset(o.Rule(tr.width), tr.at)
		record("FoldRows, short", dev.FoldRows(o, cover, srcs[0].Slice(size%row, size), size/row, row), totals)
	}
	const wide = tuning.PairedBytes/4 + 16 // too wide for pairs, and whole cache lines
	cover.Reset(o.Rule(wide), tr.at)
	row = wide * o.ElemSize
	record("FoldRows, wide", dev.FoldRows(o, cover, srcs[0].Slice(size%row, size), size/row, row), totals)
	record("Combine", dev.Combine(o, dsts, srcs), dsts[1].Bytes)
	if o.Kind.HasPrefix() {
		cover.Reset(o.Rule(1), 0)
		must(t, dev.Fold(o, cover, srcs[1].Slice(0, tr.at%(size/o.ElemSize+1)*o.ElemSize), device.Span{}))
		record("Scan", dev.Scan(o, cover, dsts[0], srcs[0], tr.shift), dsts[0].Bytes)
	}
	return outputs
}

// values returns n values of t that round when added, among them oddities if asked.
func values(random *rand.Rand, t op.Type, n int, odd bool) []byte {
	b := make([]byte, n*t.Size())
	oddities := []float64{0, math.Copysign(0, -1), math.Inf(1), math.Inf(-1), math.Float64frombits(0xfff4 << 48), 0x1p-140, 0x1p-1070}
	rarity, kinds := 1+random.IntN(2)*n/2, 2+random.IntN(len(oddities)-1)
	for i := range n {
		v := math.Ldexp(random.NormFloat64(), random.IntN(12)-6)
		if odd && random.IntN(rarity) == 0 {
			v = oddities[random.IntN(kinds)]
		}
		switch t {
		case op.Float16, op.BFloat16:
			view.As[uint16](b)[i] = halfFormat(t).narrow(float32(v))
		case op.Float32:
			view.As[float32](b)[i] = float32(v)
		case op.Float64:
			view.As[float64](b)[i] = v
		default:
			copy(b[i*t.Size():], view.Bytes([]uint64{random.Uint64()}))
		}
	}
	return b
}

// TestTwins also holds the Fixed order to one grouping on every path.
func TestTwins(t *testing.T) {
	plain, memory, dev := newPath(plainGo), new([5][]byte), New(1)
	for i := range memory {
		memory[i] = guarded(t)
	}
	lengths := []int{1, 15, 16, 33, 64, 100, 257, 1024, 2500, 9001}
	if testing.Short() {
		lengths = []int{16, 100, 2500}
	}
	onVectorPaths(t, func(t *testing.T) {
		fast, random := active, rand.New(rand.NewPCG(3, 4))
		for o := range allOperators() {
			if o.ElemSize == 1 || o.Type.IsComplex() {
				continue
			}
			for i, n := range slices.Repeat(lengths, 2) {
				flip := func() bool { return random.IntN(2) == 0 }
				tr := &trial{memory: memory, at: random.IntN(3) * random.IntN(5000), width: 1 + random.IntN(min(n, 1<<random.IntN(10)))}
				tr.atEnd, tr.stream, tr.shift = i < len(lengths), flip(), flip()
				for d := range tr.data {
					tr.data[d] = values(random, o.Type, n, flip())
				}
				got := tr.run(t, dev, o)
				active = plain
				want := tr.run(t, dev, Builtin(o.Kind, o.Type, o.Form, o.Order))
				active = fast
				for call := range want {
					if !bytes.Equal(got[call], want[call]) {
						t.Fatalf("%s of %s differs from plain Go at %d values, trial %d", call, describe(o), n, i)
					}
				}
			}
		}
	})
}

func TestInterleave(t *testing.T) {
	memory := [5][]byte{guarded(t), guarded(t), guarded(t), guarded(t), guarded(t)}
	onEveryPath(t, func(t *testing.T) {
		random := rand.New(rand.NewPCG(5, 6))
		noise := values(random, op.Uint64, 10000, false)
		for _, block := range []int{1, 2, 3, 4, 8, 16, 24, 500} {
			for _, blocks := range []int{0, 1, 8, 16, 37, 9000/block + 1} {
				for count := 1; count <= 4; count++ {
					tr, name := &trial{memory: &memory, atEnd: random.IntN(4) > 0}, fmt.Sprintf("%d parts of %d blocks of %d", count, blocks, block)
					want := noise[:count*blocks*block]
					interleaved, parts := tr.span(4, len(want)).Bytes(), make([][]byte, count)
					for i := range parts {
						parts[i] = tr.span(i, blocks*block).Bytes()
					}
					copy(interleaved, want)
					new(processor).Deinterleave(parts, interleaved, block)
					for b := range count * blocks {
						if !bytes.Equal(parts[b%count][b/count*block:][:block], want[b*block:][:block]) {
							t.Fatalf("Deinterleave to %s: block %d is wrong", name, b)
						}
					}
					clear(interleaved)
					new(processor).Interleave(interleaved, parts, block)
					if !bytes.Equal(interleaved, want) {
						t.Fatalf("Interleave of %s is wrong", name)
					}
				}
			}
		}
	})
}

// TestSumsFromMemory has the sizes at which the first round changes, and more than one of its largest blocks.
func TestSumsFromMemory(t *testing.T) {
	const most = 2*tuning.FarTreeBytes + 8*1001
	defer func(before bool) { readsQuarters = before }(readsQuarters)
	readsQuarters = true
	plain, memory, dev := newPath(plainGo), guarded(t), New(1)
	last := func(size int) device.Span { return device.HostSpan(memory).Slice(len(memory)-size, len(memory)) }
	sum := func(o *op.Op, size int) []byte {
		var cover tree.Cover
		cover.Reset(o.Rule(1), 0)
		must(t, dev.Fold(o, &cover, last(size), device.Span{}))
		return finished(o, &cover)
	}
	for _, typ := range []op.Type{op.Float32, op.Float64} {
		for name, value := range hardValues(typ) {
			random, data := rand.New(rand.NewPCG(7, 8)), last(most).Bytes()
			for i := range most / typ.Size() {
				if v := value(random); typ == op.Float32 {
					view.As[float32](data)[i] = float32(v)
				} else {
					view.As[float64](data)[i] = v
				}
			}
			onVectorPaths(t, func(t *testing.T) {
				fast, twin := Builtin(op.Sum, typ, op.Plain, op.Tree), plain.operators[op.Sum][typ][op.Plain].tree
				if fast.Arithmetic.(*kernels).fromMemory == nil {
					t.Fatalf("%s has no loop for memory", describe(fast))
				}
				for _, size := range []int{256, 512, 1 << 10, 2 << 10, 4 << 10, 8 << 10, 64<<10 - 8, most} {
					if got, want := sum(fast, size), sum(twin, size); !bytes.Equal(got, want) {
						t.Errorf("%d bytes of %v with %s: got %x, want %x", size, typ, name, got, want)
					}
				}
			})
		}
	}
}

// hardValues returns sources of values whose sums show how they were grouped, or meet the edges of a type.
func hardValues(t op.Type) map[string]func(*rand.Rand) float64 {
	least, most, halfUnit := math.SmallestNonzeroFloat64, math.MaxFloat64, 0x1p-53
	if t == op.Float32 {
		least, most, halfUnit = math.SmallestNonzeroFloat32, math.MaxFloat32, 0x1p-24
	}
	return map[string]func(*rand.Rand) float64{
		"subnormals": func(r *rand.Rand) float64 { return least * float64(r.IntN(9)-4) },
		"ties":       func(r *rand.Rand) float64 { return [...]float64{1, -1, halfUnit, 3 * halfUnit}[r.IntN(4)] },
		"overflow":   func(r *rand.Rand) float64 { return most / 32 * (2*r.Float64() - 1) },
		"NaN payloads": func(r *rand.Rand) float64 {
			if r.IntN(5000) == 0 {
				return math.Float64frombits(r.Uint64() | 0x7ff0000000000001)
			}
			return r.Float64()
		},
	}
}
