package engine

import (
	"testing"

	"github.com/rankfold/rankfold/internal/arith/op"
	"github.com/rankfold/rankfold/kernels/cpu"
)

func TestWhichOperatorsAreTallied(t *testing.T) {
	for _, c := range []struct {
		kind                op.Kind
		typ                 op.Type
		afresh, accumulated bool
	}{
		{op.Sum, op.Uint8, true, true},
		{op.Prod, op.Int64, true, true},
		{op.Min, op.Int32, true, true},
		{op.ExactSum, op.BFloat16, true, true},
		{op.Max, op.Float32, true, false},
		{op.LogicalOr, op.Int16, true, false},
		{op.Max, op.Float16, false, false},
		{op.Sum, op.Float64, false, false},
		{op.Sum, op.Complex64, false, false},
		{op.Mean, op.Float32, false, false},
	} {
		s := tallyShape{op: cpu.Builtin(c.kind, c.typ, op.Plain, op.Tree), cells: 10, values: 100, mostValues: 100}
		afresh := s.suits(8)
		s.accumulate = true
		if accumulated := s.suits(8); afresh != c.afresh || accumulated != c.accumulated {
			t.Errorf("%v of %v: afresh %t, and accumulated %t", c.kind, c.typ, afresh, accumulated)
		}
	}
}

func TestWhichTablesAreTallied(t *testing.T) {
	for _, c := range []struct {
		name     string
		shape    tallyShape
		cellSize int
		want     bool
	}{
		{"no bins", tallyShape{values: 5, mostValues: 5}, 16, false},
		{"few bins and no pairs", tallyShape{cells: 256}, 16, true},
		{"a few pairs into many bins", tallyShape{cells: 1 << 20, values: 2000, mostValues: 1000, leastOwned: 2 << 20}, 16, false},
		{"a rank that holds nothing", tallyShape{cells: 1 << 20, values: 1 << 28, mostValues: 1 << 28}, 16, true},
		{"too many bins for that rank", tallyShape{cells: 1 << 24, values: 1 << 28, mostValues: 1 << 28}, 16, false},
		{"as many bins, and even ranks", tallyShape{cells: 1 << 24, values: 1 << 28, mostValues: 1 << 27, leastOwned: 1 << 30}, 16, true},
		{"as many bins, and all exponents", tallyShape{cells: 1 << 24, values: 1 << 28, mostValues: 1 << 27, leastOwned: 1 << 30}, 528, false},
		{"few bins, and all exponents", tallyShape{cells: 256, values: 1 << 20, mostValues: 1 << 20}, 528, true},
		{"few pairs on each of many ranks", tallyShape{cells: 1 << 20, values: 1 << 24, mostValues: 1 << 14, leastOwned: 1 << 17}, 16, false},
		{"cells past 31 bits", tallyShape{cells: 1 << 40, values: 1 << 37, mostValues: 1 << 37, leastOwned: 1 << 46}, 16, false},
		{"more values than a limb can carry", tallyShape{cells: 256, values: 1 << 39, mostValues: 1 << 30, leastOwned: 1 << 30}, 16, false},
	} {
		c.shape.op = cpu.Builtin(op.ExactSum, op.Float64, op.Plain, op.Tree)
		if got := c.shape.suits(c.cellSize); got != c.want {
			t.Errorf("%s: got %t", c.name, got)
		}
	}
}
