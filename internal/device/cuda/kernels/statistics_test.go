package kernels

import (
	"testing"

	"github.com/rankfold/rankfold/internal/arith/op"
	"github.com/rankfold/rankfold/internal/memory/view"
)

func checkSelectKernels(t *testing.T, used map[string]bool) {
	t.Helper()
	for key := op.Int8; key <= op.Float64; key++ {
		k := Named(Selector(key))
		if args := numberBetween(k.PTX, "_param_0[", "]"); k.Threads == 0 || k.Tile == 0 || args != view.SizeOf[SelectArgs]() {
			t.Errorf("%v: kernel %q of %d threads and %d keys takes %d bytes", key, k.Name, k.Threads, k.Tile, args)
		}
		used[k.Name] = true
	}
}
