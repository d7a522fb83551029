//go:build unix

package cpu

import (
	"bytes"
	"math"
	"math/rand/v2"
	"slices"
	"testing"

	"github.com/rankfold/rankfold/internal/arith/op"
	"github.com/rankfold/rankfold/internal/device"
	"github.com/rankfold/rankfold/internal/memory/view"
)

// batchValues are what assembly must take, and now and then what it must leave. Each makes value i of
// a type whose least positive value is given.
var batchValues = map[string]func(random *rand.Rand, i int, least float64) float64{
	"seventy binary orders": func(r *rand.Rand, _ int, _ float64) float64 { return math.Ldexp(r.NormFloat64(), r.IntN(70)-35) },
	"limbs that wrap":       func(_ *rand.Rand, i int, _ float64) float64 { return []float64{1.99, -1.98, 0x1.fp-32}[i/12000%3] },
	"zeros alone":           func(r *rand.Rand, _ int, _ float64) float64 { return []float64{0, minusZero, minusZero}[r.IntN(3)] },
	"sums that are zero": func(r *rand.Rand, _ int, _ float64) float64 {
		return []float64{0, 1, -1, minusZero, minusZero}[r.IntN(5)]
	},
	"subnormals": func(r *rand.Rand, _ int, least float64) float64 { return least * math.Round(r.NormFloat64()*(1<<24)) },
	"a few outliers": func(r *rand.Rand, i int, least float64) float64 {
		if i%(3*batchLen) == 0 || r.IntN(5000) == 0 {
			return []float64{least, -least, 0x1p120, math.Inf(1), math.NaN()}[r.IntN(5)]
		}
		return r.NormFloat64()
	},
	"the largest, and infinity": func(r *rand.Rand, i int, least float64) float64 {
		if i%2000 == 1999 {
			return math.Inf(-1)
		}
		return map[bool]float64{true: math.MaxFloat64, false: math.MaxFloat32}[least < 1e-300] * (r.Float64() - 0.5)
	},
}

// Rules: INDEX-1.
func TestBatchesAgainstPlainGo(t *testing.T) {
	const n = 70*batchLen + 3
	plain, dev, memory := newPath(plainGo), New(1), guarded(t)
	sums := func(typ op.Type, bins int, index []uint32, x []byte) []byte {
		seen, values := new(device.Exponents), device.HostSpan(x)
		must(t, dev.Survey(typ, seen, values))
		tally := &device.Tally{Op: Builtin(op.ExactSum, typ, op.Plain, op.Tree), Width: 1, Scale: device.ScaleFor(typ, seen)}
		table, results := device.HostSpan(memory[len(memory)-bins*tally.CellSize():]), make([]byte, bins*typ.Size())
		clear(table.Bytes())
		inRange, err := dev.Tally(tally, table, device.Words{Type: op.Uint32, Span: device.HostSpan(view.Bytes(index))}, values)
		if must(t, err); !inRange {
			return nil
		}
		must(t, dev.Round(tally, device.HostSpan(results), table, false))
		return results
	}
	onVectorPaths(t, func(t *testing.T) {
		fast, random := active, rand.New(rand.NewPCG(7, 8))
		for name, value := range batchValues {
			wide, narrow := make([]float64, n), make([]float32, n)
			for i := range n {
				wide[i], narrow[i] = value(random, i, math.SmallestNonzeroFloat64), float32(value(random, i, math.SmallestNonzeroFloat32))
			}
			for _, bins := range []int{2, 20_000} {
				index := make([]uint32, n)
				for i := range index {
					index[i] = uint32(random.IntN(bins))
				}
				bad := slices.Clone(index)
				bad[random.IntN(n)] = uint32(bins)
				for typ, x := range map[op.Type][]byte{op.Float64: view.Bytes(wide), op.Float32: view.Bytes(narrow)} {
					got, refused := sums(typ, bins, index, x), sums(typ, bins, bad, x) == nil
					active = plain
					want := sums(typ, bins, index, x)
					active = fast
					if want == nil || !bytes.Equal(got, want) || !refused {
						t.Errorf("%s, %d bins of %v: the sums differ, or a bad index has passed", name, bins, typ)
					}
				}
			}
		}
	})
}
