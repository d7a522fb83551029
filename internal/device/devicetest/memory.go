package devicetest

import (
	"fmt"
	"runtime"
	"sync"
	"testing"

	"github.com/rankfold/rankfold/internal/arith/op"
	"github.com/rankfold/rankfold/internal/arith/tree"
	"github.com/rankfold/rankfold/internal/device"
)

// noise returns size bytes with no pattern, signalling NaNs among them.
func noise(size int) []byte {
	return recipe{t: op.Uint64, size: 8, flavour: ordinary, n: size/8 + 1}.cook()[:size]
}

func testCopy(r *rig) {
	r.must(r.dev.Copy(device.Span{}, device.Span{}))
	for _, size := range []int{0, 1, 7, 64, 1000, 4097, 70_001, pick(9<<20+3, 1<<20+3)} {
		for route := range 4 {
			r.begin("copy of %d bytes", size)
			r.place = placement{fixed: true, onHost: route&1 != 0, shift: r.random.IntN(64)}
			src := r.upload(noise(size), 1)
			r.place = placement{fixed: true, onHost: route&2 != 0, shift: r.random.IntN(64)}
			dst := r.blank(size, 1)
			r.must(r.dev.Copy(dst.Span, src.Span))
			r.must(r.dev.Copy(dst.Span, dst.Span))
			reuse(src)
			r.expect(fmt.Sprint("the copy of ", src), dst, noise(size), 1)
		}
	}
}

// testInOrder feeds each call the one before it, and waits only at the end.
func testInOrder(r *rig) {
	for _, o := range []operator{r.builtin(op.Sum, op.Float32, op.Plain, op.Tree), {r.Func(scramble, op.Tree)}} {
		for range pick(16, 4) {
			r.begin("%s, a chain of calls", o)
			x := o.values(ordinary, 3001).x
			src := r.upload(x, o.align())
			a, b, c := r.blank(len(x), o.align()), r.blank(len(x), o.align()), r.blank(len(x), o.align())
			total := newCover(o, 1, 0)
			r.must(r.dev.Copy(a.Span, src.Span))
			r.must(r.dev.Scan(o.Op, total, b.Span, a.Span, false))
			r.must(r.dev.Combine(o.Op, spans(c), spans(b, src)))
			r.must(r.dev.Copy(a.Span, c.Span))
			r.must(r.dev.Fold(o.Op, total, a.Span, device.Span{}))

			want := o.columns([][]byte{o.prefix(x), x})
			r.equal("the fold", o.result(total), o.reduce(input{x: want}, 0), o.ResultSize)
			r.expect("the last copy", a, want, o.ElemSize)
		}
	}
}

// testConcurrent runs several devices at once on the same operators.
func testConcurrent(r *rig) {
	operators := []operator{
		r.builtin(op.Sum, op.Float32, op.Plain, op.Tree), r.builtin(op.Sum, op.Float16, op.Dot, op.Tree),
		r.builtin(op.Max, op.Int64, op.Located, op.Tree), r.builtin(op.ExactSum, op.Float64, op.Plain, op.Tree),
		{r.Func(scramble, op.Tree)},
	}
	var group sync.WaitGroup
	for i := range 3 {
		group.Go(func() {
			r.Run(fmt.Sprint(i), func(t *testing.T) {
				own := newRig(t, r.Subject)
				for round := range pick(6, 2) * len(operators) {
					o := operators[(i+round)%len(operators)]
					own.begin("%s", o)
					own.checkWhole(o, o.values(ordinary, pick(30_000, 5000)+i))
				}
			})
		})
	}
	group.Wait()
}

// testScratch works on the pieces of a buffer so large that writes may bypass the cache,
// and then on all of it, which must not cost memory in proportion.
func testScratch(r *rig) {
	if testing.Short() {
		r.Skip("needs 64 MiB")
	}
	const size, piece = 64 << 20, 40_000
	o := r.builtin(op.Sum, op.Float64, op.Plain, op.Tree)
	r.begin("%s, in a large buffer", o)
	large := r.alloc(size, r.GPU == nil)
	x := o.values(ordinary, piece/8).x
	src := r.upload(x, 8)
	for _, at := range []int{0, 8, 4096 + 40} {
		for _, call := range []struct {
			name string
			run  func(dst device.Span) error
			want []byte
		}{
			{"Copy", func(dst device.Span) error { return r.dev.Copy(dst, src.Span) }, x},
			{"Scan", func(dst device.Span) error { return r.dev.Scan(o.Op, newCover(o, 1, 0), dst, src.Span, false) }, o.prefix(x)},
			{"Combine", func(dst device.Span) error {
				return r.dev.Combine(o.Op, []device.Span{dst}, spans(src, src, src))
			}, o.columns([][]byte{x, x, x})},
		} {
			guarded := large.Slice(at, at+piece+2*guardSize)
			dst := buffer{guarded.Slice(guardSize, guardSize+piece), guarded, guardSize}
			r.must(r.dev.Copy(guarded, r.blank(guarded.Size(), 8).Span))
			r.must(call.run(dst.Span))
			r.expect(call.name, dst, call.want, 8)
		}
	}

	small, all := r.allocatedBy(o, large.Slice(0, size/4)), r.allocatedBy(o, large)
	if all > small+size/16 {
		r.fail("calls on %d bytes allocate %d, and on a quarter of them %d", size, all, small)
	}
}

// allocatedBy returns the bytes that every method together takes from Go's heap.
func (r *rig) allocatedBy(o operator, s device.Span) uint64 {
	var before, after runtime.MemStats
	var c tree.Cover
	halves := []device.Span{s.Slice(0, s.Size()/2), s.Slice(s.Size()/2, s.Size())}
	runtime.ReadMemStats(&before)
	c.Reset(o.Rule(1), 0)
	r.must(r.dev.Scan(o.Op, &c, s, s, true))
	r.must(r.dev.Fold(o.Op, &c, s, device.Span{}))
	c.Reset(o.Rule(512), 0)
	r.must(r.dev.FoldRows(o.Op, &c, s, s.Size()/(512*o.ElemSize), 512*o.ElemSize))
	r.must(r.dev.Combine(o.Op, halves, halves))
	r.must(r.dev.CombinePrefixes(o.Op, halves, halves, false))
	r.must(r.dev.Wait())
	runtime.ReadMemStats(&after)
	return after.TotalAlloc - before.TotalAlloc
}

// testGPUMemory follows an allocation that is freed while it is lent.
func testGPUMemory(r *rig) {
	if r.GPU == nil {
		r.Skip("not a GPU")
	}
	if r.GPU.UUID() == [16]byte{} {
		r.fail("the GPU has no UUID")
	}
	const size = 5000
	seen := map[device.Allocation]bool{}
	for range 3 { // the driver is likely to hand out the same, now dirty, memory again
		r.begin("a lent allocation")
		s, free, err := r.GPU.Alloc(size)
		r.must(err)
		r.expect("new memory", buffer{s, s, 0}, make([]byte, size), 1)
		r.must(r.dev.Copy(s, device.HostSpan(noise(size))))
		r.must(r.dev.Wait())

		all, loan, err := r.GPU.Export(s)
		r.must(err)
		part, sameLoan, err := r.GPU.Export(s.Slice(100, 300))
		r.must(err)
		if loan != sameLoan || part.Allocation != all.Allocation || part.Offset != all.Offset+100 || part.Length != 200 {
			r.fail("two exports disagree: %+v and %+v", all, part)
		}
		if seen[all.Allocation] || loan.Recalled() {
			r.fail("the allocation has an earlier one's name, or is recalled before it is freed")
		}
		seen[all.Allocation] = true

		_, unmapFirst, err := r.GPU.Import(all.Allocation)
		r.must(err)
		mapped, unmap, err := r.GPU.Import(all.Allocation)
		r.must(err)
		r.must(unmapFirst())
		r.must(free())
		r.must(loan.End())
		if !loan.Recalled() {
			r.fail("the loan is not recalled after its allocation is freed")
		}
		mapped = mapped.Slice(int(all.Offset), int(all.Offset+all.Length))
		r.expect("freed memory that is still lent", buffer{mapped, mapped, 0}, noise(size), 1)
		r.must(unmap())
		r.must(loan.End())
	}
}
