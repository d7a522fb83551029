package cpu

import (
	"bytes"
	"fmt"
	"iter"
	"slices"
	"testing"

	"github.com/rankfold/rankfold/internal/arith/op"
	"github.com/rankfold/rankfold/internal/arith/tree"
	"github.com/rankfold/rankfold/internal/device"
	"github.com/rankfold/rankfold/internal/device/devicetest"
	"github.com/rankfold/rankfold/internal/tuning"
)

// use makes set the active path until the test ends.
func use(tb testing.TB, set instructionSet) {
	before := active
	active = newPath(set)
	tb.Cleanup(func() { active = before })
}

func onEveryPath(t *testing.T, test func(t *testing.T)) {
	onPath(t, "go", test)
	onVectorPaths(t, test)
}

func onVectorPaths(t *testing.T, test func(t *testing.T)) {
	onPath(t, "avx2", test)
	onPath(t, "avx512", test)
}

func onPath(t *testing.T, name string, test func(t *testing.T)) {
	t.Run(name, func(t *testing.T) {
		set := capped(instructionSets(), name)
		if set.name != name {
			t.Skipf("this processor or build has no %s", name)
		}
		use(t, set)
		test(t)
	})
}

func TestConformance(t *testing.T) {
	onEveryPath(t, func(t *testing.T) {
		devicetest.Run(t, devicetest.Subject{
			Host:     func() device.Device { return New(3) },
			Builtin:  Builtin,
			Counted:  Counted,
			Centered: Centered,
			Func:     Func[devicetest.Record],
		})
	})
}

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func allOperators() iter.Seq[*op.Op] {
	var all []*op.Op
	for _, types := range &active.operators {
		for _, forms := range types {
			for _, entry := range forms {
				all = append(all, entry.tree, entry.fixed)
			}
		}
	}
	return slices.Values(slices.DeleteFunc(all, func(o *op.Op) bool { return o == nil }))
}

func describe(o *op.Op) string {
	return fmt.Sprintf("%v on %v in form %d and order %d", o.Kind, o.Type, o.Form, o.Order)
}

// finished returns a cover's totals as results, which unlike partials have only one form.
func finished(o *op.Op, c *tree.Cover) []byte {
	results := make([]byte, len(c.Totals())/o.PartialSize*o.ResultSize)
	o.Finish(results, c.Totals(), 1)
	return results
}

// TestThreads compares three goroutines with one, and counts their allocations.
func TestThreads(t *testing.T) {
	const size = 3*tuning.ThreadBytes + 24*1001
	operators := []*op.Op{Builtin(op.Sum, op.Float64, op.Plain, op.Tree), Builtin(op.Sum, op.Float64, op.Plain, op.Fixed)}
	if !testing.Short() {
		operators = append(operators, Builtin(op.Max, op.Float64, op.Plain, op.Tree), Builtin(op.Min, op.Float64, op.Located, op.Tree))
	}
	data := sample(op.Float64, size+8)
	x, y := device.HostSpan(data[:size]), device.HostSpan(data[8:])
	dst := device.HostSpan(make([]byte, tuning.StreamBytes)).Slice(8, 8+size)
	dsts, srcs, cover := []device.Span{dst}, []device.Span{x, y}, new(tree.Cover)
	for _, o := range operators {
		fold := func(dev device.Device, x device.Span) error {
			cover.Reset(o.Rule(1), 0)
			return dev.Fold(o, cover, x, x)
		}
		calls := map[string]func(device.Device) error{"Fold": func(dev device.Device) error { return fold(dev, x) }}
		if o.Form == op.Plain && o.Order != op.Fixed {
			calls["Combine"] = func(dev device.Device) error { return dev.Combine(o, dsts, srcs) }
			calls["CombinePrefixes"] = func(dev device.Device) error { return dev.CombinePrefixes(o, dsts, srcs[:1], false) }
			calls["Copy"] = func(dev device.Device) error { return dev.Copy(dst, x) }
			calls["CopyBlocks"] = func(dev device.Device) error { return dev.CopyBlocks(dst, 1001, x, 1000, 1000, size/1001) }
			calls["FoldRows"] = func(dev device.Device) error {
				cover.Reset(o.Rule(3), 77)
				return dev.FoldRows(o, cover, x, size/24, 24)
			}
			calls["Scan"] = func(dev device.Device) error {
				must(t, fold(dev, y.Slice(0, 8*77)))
				return dev.Scan(o, cover, dst, x, true)
			}
		}
		for name, call := range calls {
			one, three := New(1), New(3)
			output := func(dev device.Device) []byte {
				clear(dst.Bytes())
				must(t, call(dev))
				return append(finished(o, cover), dst.Bytes()...)
			}
			if !bytes.Equal(output(one), output(three)) {
				t.Errorf("%s of %s depends on the number of threads", name, describe(o))
			}
			// The runtime itself allocates now and then to start or park a goroutine.
			if allocations := testing.AllocsPerRun(3, func() { must(t, call(three)) }); allocations > 0 && o == operators[0] {
				allocations = testing.AllocsPerRun(30, func() { must(t, call(three)) })
				if allocations > 0 {
					t.Errorf("%s allocates %v times", name, allocations)
				}
			}
		}
	}
}

func TestAssemblyCoversWhatMustBeFast(t *testing.T) {
	onVectorPaths(t, func(t *testing.T) {
		for o := range allOperators() {
			k := o.Arithmetic.(*kernels)
			sums := k.Kind == op.Sum || k.Kind == op.SumIgnoreNaN || k.Kind == op.Mean
			wide := k.ElemSize >= 4 && !k.Type.IsComplex()
			if k.Form == op.Located || !wide || !sums && !k.Kind.IsExtremum() {
				continue
			}
			fold := k.vector.lanes
			if k.Order == op.Tree {
				fold = k.vector.firstRound
			}
			if fold == nil || k.vector.merge == nil || k.vector.pairs == nil {
				t.Errorf("%s lacks assembly for %s", Path(), describe(o))
			}
		}
	})
}

func TestCap(t *testing.T) {
	sets := []instructionSet{{name: "go"}, {name: "avx2"}}
	for limit, want := range map[string]string{"": "avx2", "go": "go", "avx2": "avx2", "avx512": "avx2"} {
		if got := capped(sets, limit).name; got != want {
			t.Errorf("the cap %q gives %s, want %s", limit, got, want)
		}
	}
}

func TestBadArguments(t *testing.T) {
	dev, cover := New(1), new(tree.Cover)
	sum, mean := Builtin(op.Sum, op.Float32, op.Plain, op.Tree), Builtin(op.Mean, op.Float32, op.Plain, op.Tree)
	x, gpu := device.HostSpan(make([]byte, 16)), device.GPUSpan(1<<20, 16)
	cover.Reset(sum.Rule(1), 0)
	for name, err := range map[string]error{
		"GPU memory":           dev.Fold(sum, cover, gpu, gpu),
		"part of an element":   dev.Fold(sum, cover, x.Slice(0, 6), x),
		"a foreign operator":   dev.Fold(&op.Op{ElemSize: 4}, cover, x, x),
		"a short destination":  dev.Copy(x.Slice(0, 8), x),
		"rows past the end":    dev.FoldRows(sum, cover, x, 3, 8),
		"no sources":           dev.Combine(sum, []device.Span{x}, nil),
		"the prefix of a mean": dev.Scan(mean, cover, x, x, false),
		"the prefix of a dot":  dev.Scan(Builtin(op.Sum, op.Float32, op.Dot, op.Tree), cover, x, x, false),
	} {
		if err == nil {
			t.Errorf("%s is accepted", name)
		}
	}
}
