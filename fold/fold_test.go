package fold_test

import (
	"bytes"
	"math"
	"math/rand/v2"
	"slices"
	"sync"
	"testing"

	"github.com/rankfold/rankfold/fold"
	"github.com/rankfold/rankfold/internal/arith/op"
	"github.com/rankfold/rankfold/internal/memory/view"
	"github.com/rankfold/rankfold/internal/testing/vectors"
	"github.com/rankfold/rankfold/spec/reference"
)

func check(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Error(err)
	}
}

// runNumber checks a case, and reports whether the package has its operator.
func runNumber[T fold.Number](t *testing.T, c *vectors.Case) bool {
	x := view.As[T](c.Input())
	switch c.Kind {
	case op.Prod:
		check(t, c.CheckReduce(view.Of(new(fold.Prod(x)))))
	case op.Sum:
		check(t, c.CheckReduce(view.Of(new(fold.Sum(x)))))
		apart := make([]T, len(x))
		fold.PrefixSum(apart, x)
		fold.PrefixSum(x, x)
		if c.HasPrefix() {
			check(t, c.CheckPrefix(view.Bytes(apart), false))
			check(t, c.CheckPrefix(view.Bytes(x), false))
		}
	default:
		return false
	}
	return true
}

func runReal[T fold.Real](t *testing.T, c *vectors.Case) bool {
	x := view.As[T](c.Input())
	if c.HasDot() {
		check(t, c.CheckDot(view.Of(new(fold.Dot(x, view.As[T](c.Factors()))))))
	}
	extremum, ok := map[op.Kind]func([]T) T{
		op.Min: fold.Min[T], op.Max: fold.Max[T], op.MinIgnoreNaN: fold.MinIgnoreNaN[T], op.MaxIgnoreNaN: fold.MaxIgnoreNaN[T],
	}[c.Kind]
	if ok {
		check(t, c.CheckReduce(view.Of(new(extremum(x)))))
		return true
	}
	return runNumber[T](t, c)
}

// Rules: LOCAL-1.
func TestVectors(t *testing.T) {
	cases, err := vectors.All()
	check(t, err)
	runners := map[op.Type]func(*testing.T, *vectors.Case) bool{
		op.Int8: runReal[int8], op.Int16: runReal[int16], op.Int32: runReal[int32], op.Int64: runReal[int],
		op.Uint8: runReal[uint8], op.Uint16: runReal[uint16], op.Uint32: runReal[uint32], op.Uint64: runReal[uint64],
		op.Float32: runReal[float32], op.Float64: runReal[float64], op.Complex64: runNumber[complex64], op.Complex128: runNumber[complex128],
	}
	ran := 0
	for i := range cases {
		if run := runners[cases[i].Type]; run != nil && run(t, &cases[i]) {
			ran++
		}
	}
	if ran < 500 {
		t.Errorf("only %d cases ran", ran)
	}
}

func someFloats(seed uint64, n int) []float64 {
	random, x := rand.New(rand.NewPCG(seed, 0)), make([]float64, n)
	for i := range x {
		x[i] = math.Ldexp(random.Float64()-0.5, random.IntN(30))
	}
	return x
}

// Rules: LOCAL-1.
func TestEveryShortLengthFromManyGoroutines(t *testing.T) {
	var group sync.WaitGroup
	for n := range 200 {
		group.Go(func() {
			x, y := someFloats(uint64(n), n), someFloats(uint64(n)+1000, n)
			for name, got := range map[string]float64{"sum": fold.Sum(x), "prod": fold.Prod(x), "min": fold.Min(x), "max-ignore-nan": fold.MaxIgnoreNaN(x)} {
				if want, err := reference.Reduce(name, "float64", view.Bytes(x)); err != nil || !bytes.Equal(view.Of(&got), want) {
					t.Errorf("the %s of %d values is %x, want %s, %v", name, n, got, vectors.Hex(want), err)
				}
			}
			if want, err := reference.Dot("float64", view.Bytes(x), view.Bytes(y)); err != nil || !bytes.Equal(view.Of(new(fold.Dot(x, y))), want) {
				t.Errorf("the dot product of %d values is not %s, %v", n, vectors.Hex(want), err)
			}
		})
	}
	group.Wait()
}

func TestMisfitSlicesPanic(t *testing.T) {
	x := []float64{1, 2, 3}
	for want, call := range map[string]func(){
		"fold: the slices of Dot have 3 and 2 elements":               func() { fold.Dot(x, x[:2]) },
		"fold: the slices of PrefixSum have 0 and 3 elements":         func() { fold.PrefixSum(nil, x) },
		"fold: the slices of PrefixSum overlap, but are not the same": func() { fold.PrefixSum(x[1:], x[:2]) },
	} {
		func() {
			defer func() {
				if got := recover(); got != want || !slices.Equal(x, []float64{1, 2, 3}) {
					t.Errorf("got %v and %v, want the panic %q", got, x, want)
				}
			}()
			call()
		}()
	}
}

func BenchmarkSum(b *testing.B) {
	for name, n := range map[string]int{"10": 10, "64": 64, "100": 100, "1000": 1000, "4096": 4096} {
		x := someFloats(1, n)
		b.Run(name, func(b *testing.B) {
			for b.Loop() {
				fold.Sum(x)
			}
		})
	}
}
