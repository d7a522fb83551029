package kernels

import (
	"fmt"
	"testing"

	"github.com/rankfold/rankfold/internal/memory/view"
	"github.com/rankfold/rankfold/internal/tuning"
)

// checkSortAndIndexKernels requires each to exist and to take the arguments that Go passes, and notes it in used.
func checkSortAndIndexKernels(t *testing.T, used map[string]bool) {
	check := func(file, name string, argsSize int) Kernel {
		k := Named(file, name)
		if args := numberBetween(k.PTX, "_param_0[", "]"); k.Threads == 0 || k.Tile == 0 || args != argsSize {
			t.Errorf("%s has %d threads and %d items, and takes %d bytes where Go passes %d", name, k.Threads, k.Tile, args, argsSize)
		}
		used[name] = true
		return k
	}
	for bytes := 1; bytes <= 8; bytes *= 2 {
		check("sort", fmt.Sprint("count_digits_", bytes), view.SizeOf[CountDigitsArgs]())
		for valueBytes := 0; valueBytes <= 8; valueBytes += 4 {
			k := check("sort", fmt.Sprintf("sort_pass_%d_%d", bytes, valueBytes), view.SizeOf[SortPassArgs]())
			if k.Tile*tuning.GPUSortLaunch >= 1<<30 {
				t.Errorf("a launch of %s has more pairs than a status can count", k.Name)
			}
		}
	}
	check("sort", "search_sorted", view.SizeOf[SearchArgs]())
	for bytes := 4; bytes <= 8; bytes += 4 {
		check("index", fmt.Sprint("first_outside_", bytes), view.SizeOf[FindArgs]())
		check("index", fmt.Sprint("first_descent_", bytes), view.SizeOf[FindArgs]())
		check("index", fmt.Sprint("distinct_", bytes), view.SizeOf[DistinctArgs]())
	}
	for wordBits := range MaxWordBits + 1 {
		check("index", fmt.Sprint("gather_", 1<<wordBits), view.SizeOf[MoveRowsArgs]())
		check("index", fmt.Sprint("scatter_", 1<<wordBits), view.SizeOf[MoveRowsArgs]())
	}
	check("index", "count_up", view.SizeOf[CountUpArgs]())
	check("index", "fill", view.SizeOf[FillArgs]())
	check("index", "locate", view.SizeOf[LocateArgs]())
}
