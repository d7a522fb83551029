package shareddata

import (
	"fmt"
	"strings"
	"testing"

	"github.com/rankfold/rankfold/internal/arith/op"
	"github.com/rankfold/rankfold/internal/testing/vectors"
)

// Vectors returns the reductions that WebAssembly, RISC-V and TC39 publish. Where they
// allow any NaN the cases expect the canonical one, and TC39's empty sum is +0, not -0.
func Vectors(t testing.TB) []vectors.Case {
	t.Helper()
	var cases []vectors.Case
	for _, source := range []struct {
		file  string
		kinds map[string]op.Kind
	}{
		{"wasm_addmul", map[string]op.Kind{"add": op.Sum, "mul": op.Prod}},
		{"wasm_minmax", map[string]op.Kind{"min": op.Min, "max": op.Max}},
		{"riscv_minmax_number", map[string]op.Kind{"min": op.MinIgnoreNaN, "max": op.MaxIgnoreNaN}},
		{"tc39_sumprecise", map[string]op.Kind{"": op.ExactSum}},
	} {
		for i, c := range Cases[publicCase](t, "vectors/"+source.file+".json") {
			name := fmt.Sprintf("%s case %d", source.file, i+1)
			converted, err := c.convert(name, source.kinds[c.Op])
			if err != nil {
				t.Fatalf("%s: %v", name, err)
			}
			cases = append(cases, converted)
		}
	}
	return cases
}

// A publicCase has either the operands A and B or, as float64, the list X.
type publicCase struct {
	Type, Op, Want string
	A, B           vectors.Value
	X              []vectors.Value
}

func (c publicCase) convert(name string, kind op.Kind) (vectors.Case, error) {
	t, nan := op.Float64, "7ff8000000000000"
	if c.Type == "f32" {
		t, nan = op.Float32, "7fc00000"
	}
	input := vectors.Join(append(c.X, c.A, c.B)...)
	switch {
	case strings.HasPrefix(c.Want, "nan"):
		c.Want = nan
	case len(input) == 0:
		c.Want = "0000000000000000"
	}
	var want vectors.Value
	err := want.UnmarshalText([]byte(c.Want))
	return vectors.Reduction(name, kind, t, input, want), err
}
