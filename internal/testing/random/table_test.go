package random

import (
	"go/ast"
	"go/doc"
	"go/parser"
	"go/token"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/rankfold/rankfold/collective"
)

// A row is one kind of step.
type row struct {
	name   string // the calls that it checks, as "go doc" names them
	kind   kind
	weight int // how often it is drawn
	draw   drawer
}

// A drawer returns a step on the draft's team, and applies it to the model. It may first add steps
// that the new one needs. It returns nil if the team does not suit it.
type drawer = func(*draft) *step

// A kind says which steps may run at the same time.
type kind int

const (
	alone    kind = iota
	onData        // a collective call that leaves the team's other arrays alone
	oneSided      // an access to the one array that drawView gave it, which may run beside such a call
)

func teamRows() []row {
	return []row{
		{"Team.Dup", alone, 12, dup},
		{"Team.Split", alone, 12, split},
		{"Team.SplitByHost", alone, 2, splitByHost},
		{"Team.Close", alone, 4, closeTeam},
		{"Team.Barrier", onData, 4, barrier},
		{"Team.Notify Team.Wait", alone, 8, notifyAndWait},
		{"Team.Fence", alone, 2, fence},
		{"All", onData, 1, vote(collective.All, false)},
		{"Any", onData, 1, vote(collective.Any, true)},
		{"a bad argument", alone, 2, badArgument},
		{"a mismatch", alone, 2, mismatch},
	}
}

func anyRows[T any]() []row {
	return []row{
		{"NewArray", onData, 1, newArray[T]},
		{"NewLike", onData, 1, onView(newLike[T])},
		{"Generate", onData, 2, generate[T]},
		{"Wrap", onData, 4, wrap[T]},
		{"Array.Free", onData, 2, onView(free[T])},
		{"Array.Fill", alone, 2, onView(fill[T])},
		{"Array.Local", alone, 1, onView(inspect[T])},
		{"Copy", onData, 3, onView(copyArray[T])},
		{"Transpose", onData, 2, onView(transpose[T])},

		{"Array.Get", oneSided, 3, onView(get[T])},
		{"Array.Put", oneSided, 5, onView(put[T])},
		{"an overlap", oneSided, 2, onView(overlap[T])},
		{"an access out of range", oneSided, 1, onView(outOfRange[T])},

		{"Broadcast", onData, 1, broadcast[T]},
		{"Scatter", onData, 1, scatter[T]},
		{"ScatterV", onData, 1, scatterV[T]},
		{"Gather", onData, 1, gather[T]},
		{"GatherV", onData, 1, gatherV[T]},
		{"AllGather", onData, 1, allGather[T]},
		{"AllGatherV", onData, 1, allGatherV[T]},
		{"AllToAll", onData, 1, allToAll[T]},
		{"AllToAllV", onData, 1, allToAllV[T]},
		{"Route", onData, 1, route[T]},
		{"Permute", onData, 1, permute[T]},
	}
}

func numberRows[T collective.Number]() []row {
	ops := operators[T, collective.Op](builtins[T])
	return []row{
		{"AllReduce", onData, 4, allReduce(ops, collective.AllReduce[T])},
		{"PrefixReduce", onData, 5, prefixReduce(ops, collective.PrefixReduce[T])},
		{"AllReduceValue", onData, 1, allReduceValue(ops, collective.AllReduceValue[T])},
		{"AllReduceEach", onData, 2, allReduceEach(ops, collective.AllReduceEach[T])},
		{"ReduceEach", onData, 1, reduceEach(ops, collective.ReduceEach[T])},
		{"PrefixReduceEach", onData, 1, prefixReduceEach(ops, collective.PrefixReduceEach[T])},
		{"ReduceScatter", onData, 1, reduceScatter(ops, collective.ReduceScatter[T])},
		{"AllReduceRows", onData, 2, allReduceRows(ops, collective.AllReduceRows[T])},
		{"Accumulator.AllReduce", onData, 2, accumulate[T]},
		{"ReduceSegments", onData, 1, onView(reduceSegments[T])},
		{"PrefixReduceSegments", onData, 1, onView(prefixReduceSegments[T])},
		{"ReduceByIndex", onData, 2, onView(reduceByIndex[T])},
		{"ReduceByKey", alone, 1, reduceByKey[T]},
	}
}

func functionRows[T any](ops operators[T, func(left, right T) T]) []row {
	return []row{
		{"AllReduceFunc", onData, 4, allReduce(ops, collective.AllReduceFunc[T])},
		{"PrefixReduceFunc", onData, 5, prefixReduce(ops, collective.PrefixReduceFunc[T])},
		{"AllReduceValueFunc", onData, 1, allReduceValue(ops, collective.AllReduceValueFunc[T])},
		{"AllReduceEachFunc", onData, 2, allReduceEach(ops, collective.AllReduceEachFunc[T])},
		{"ReduceEachFunc", onData, 1, reduceEach(ops, collective.ReduceEachFunc[T])},
		{"PrefixReduceEachFunc", onData, 1, prefixReduceEach(ops, collective.PrefixReduceEachFunc[T])},
		{"ReduceScatterFunc", onData, 1, reduceScatter(ops, collective.ReduceScatterFunc[T])},
		{"AllReduceRowsFunc", onData, 2, allReduceRows(ops, collective.AllReduceRowsFunc[T])},
	}
}

func realRows[T collective.Real]() []row {
	return append(numberRows[T](),
		row{"AllReduceLoc", onData, 2, onView(allReduceLoc[T])},
		row{"Dot", onData, 2, onView(dot[T])},
		row{"AllReduceMoments", onData, 1, onView(moments[T])},
		row{"Quantiles", onData, 1, onView(quantiles[T])},
		row{"Sort", onData, 2, onView(sortKeys[T])},
		row{"SortByKey", onData, 1, onView(sortByKey[T, int64])},
		row{"SortByKey", onData, 1, onView(sortByKey[T, line])}, // which a device cannot carry along
	)
}

func wordRows[T collective.Word]() []row {
	type cell = collective.Cell[T]
	add, replace := func(old, v T) T { return old + v }, func(_, v T) T { return v }
	return []row{
		{"CountByIndex", onData, 1, onView(countByIndex[T])},
		{"Cell.FetchAdd", oneSided, 2, update(atomicCall[T]{cell.FetchAdd, add, true})},
		{"Cell.FetchAnd", oneSided, 1, update(atomicCall[T]{cell.FetchAnd, func(old, v T) T { return old & v }, true})},
		{"Cell.FetchOr", oneSided, 1, update(atomicCall[T]{cell.FetchOr, func(old, v T) T { return old | v }, true})},
		{"Cell.FetchXor", oneSided, 1, update(atomicCall[T]{cell.FetchXor, func(old, v T) T { return old ^ v }, true})},
		{"Cell.FetchMin", oneSided, 1, update(atomicCall[T]{cell.FetchMin, func(old, v T) T { return min(old, v) }, true})},
		{"Cell.FetchMax", oneSided, 1, update(atomicCall[T]{cell.FetchMax, func(old, v T) T { return max(old, v) }, true})},
		{"Cell.CompareAndSwap", oneSided, 2, update(atomicCall[T]{addBySwapping[T], add, true})},
		{"Cell.Swap", oneSided, 1, update(atomicCall[T]{cell.Swap, replace, false})},
		{"Cell.Load Cell.Store", oneSided, 1, update(atomicCall[T]{loadAndStore[T], replace, false})},
		{"a hand-over", oneSided, 2, onView(handOver[T])},
		{"an ended context", oneSided, 1, onView(endedContext[T])},
	}
}

func TestEveryCallHasARow(t *testing.T) {
	covered := []string{"Join", "Run", "RunLocal"} // these start a job, and are no step of one
	rows := teamRows()
	for _, e := range elements {
		rows = append(rows, e.rows...)
	}
	for _, r := range rows {
		covered = append(covered, strings.Fields(r.name)...)
	}
	calls := publicCalls(t)
	if !slices.Contains(calls, "AllReduce") || !slices.Contains(calls, "Array.Get") {
		t.Fatalf("found only these calls: %v", calls)
	}
	for _, call := range calls {
		if !slices.Contains(covered, call) {
			t.Errorf("collective.%s has no row", call)
		}
	}
}

// publicCalls returns the exported functions and methods of package collective that take a context.
func publicCalls(t *testing.T) []string {
	paths, err := filepath.Glob("../../../collective/*.go")
	if err != nil {
		t.Fatal(err)
	}
	positions := token.NewFileSet()
	var files []*ast.File
	for _, path := range paths {
		file, err := parser.ParseFile(positions, path, nil, 0)
		if err != nil {
			t.Fatal(err)
		}
		files = append(files, file)
	}
	pkg, err := doc.NewFromFiles(positions, files, "collective")
	if err != nil {
		t.Fatal(err)
	}

	var calls []string
	add := func(prefix string, functions []*doc.Func) {
		for _, f := range functions {
			if params := f.Decl.Type.Params.List; len(params) > 0 && isContext(params[0].Type) {
				calls = append(calls, prefix+f.Name)
			}
		}
	}
	add("", pkg.Funcs)
	for _, typ := range pkg.Types {
		add("", typ.Funcs)
		add(typ.Name+".", typ.Methods)
	}
	return calls
}

func isContext(typ ast.Expr) bool {
	selector, ok := typ.(*ast.SelectorExpr)
	return ok && selector.Sel.Name == "Context"
}
