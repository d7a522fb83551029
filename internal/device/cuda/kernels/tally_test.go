package kernels

import (
	"testing"

	"github.com/rankfold/rankfold/internal/arith/op"
	"github.com/rankfold/rankfold/internal/device"
	"github.com/rankfold/rankfold/internal/memory/view"
	"github.com/rankfold/rankfold/kernels/cpu"
)

// checkTallyKernels also checks those of ExactSum's short order, and notes all as used.
func checkTallyKernels(t *testing.T, used map[string]bool) {
	check := func(file, name string, argsSize int) {
		k := Named(file, name)
		if args := numberBetween(k.PTX, "_param_0[", "]"); k.Threads == 0 || file == TallyFile && k.Tile == 0 || args != argsSize {
			t.Errorf("%s has %d threads and %d elements, and takes %d bytes of %d", name, k.Threads, k.Tile, args, argsSize)
		}
		used[name] = true
	}
	for typ := range op.TypeCount {
		for kind := range op.KindCount {
			if kind.Accepts(typ) && device.CanTally(cpu.Builtin(kind, typ, op.Plain, op.Tree)) {
				name, _ := TallyName(kind, typ)
				check(TallyFile, name, view.SizeOf[TallyArgs]())
			}
		}
		if typ.IsFloat() {
			check(TallyFile, SurveyName(typ), view.SizeOf[SurveyArgs]())
			check(TallyFile, RoundName(typ), view.SizeOf[RoundArgs]())
			file, name := ShortRows(typ)
			check(file, name, view.SizeOf[RowsArgs]())
		}
	}
}
