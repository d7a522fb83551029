package kernels

import (
	"math"
	"math/rand/v2"
	"os"
	"regexp"
	"strings"
	"testing"

	"github.com/rankfold/rankfold/internal/arith/op"
	"github.com/rankfold/rankfold/internal/arith/tree"
	"github.com/rankfold/rankfold/internal/memory/view"
)

func TestCodeIsSmallAndWhole(t *testing.T) {
	const dynamicShared = ".extern .shared "
	size := 0
	// A kernel that used a function or a variable outside itself could not be cut out,
	// and the driver may fuse arithmetic that has no rounding mode.
	forbidden := regexp.MustCompile(`(?m)^\.(func|extern|global|shared|const|weak)|\.ftz|\t(add|sub|mul|mad)\.f(32|64)|\tfma\.|\.file`)
	for name, ptx := range files() {
		size += len(ptx)
		if header, _, _ := strings.Cut(ptx, entryPoint); strings.Contains(header, dynamicShared) {
			ptx = strings.Replace(ptx, dynamicShared, "", 1) // every kernel gets the header
		}
		if found := forbidden.FindString(ptx); found != "" {
			t.Errorf("%s.ptx has %q", name, found)
		}
	}
	if size >= 6<<20 {
		t.Errorf("the PTX has %d bytes, and must stay under 6 MiB", size)
	}
	if generated, err := os.ReadDir("../../../../kernels/cuda/ptx"); err != nil || len(generated) != len(files()) {
		t.Errorf("%d files are embedded, of %d: %v", len(files()), len(generated), err)
	}
}

func TestEveryOperatorHasItsKernels(t *testing.T) {
	used := map[string]bool{}
	check := func(shape Shape, kind op.Kind, typ op.Type, form op.Form) {
		k, _, ok := For(shape, kind, typ, form)
		if !ok || k.Threads == 0 || (k.Tile == 0) != (shape == Rows || shape == SegmentRows) {
			t.Fatalf("%s, %v of %v, form %d: kernel %q of %d threads and %d elements",
				shapeNames[shape], kind, typ, form, k.Name, k.Threads, k.Tile)
		}
		if got, want := numberBetween(k.PTX, "_param_0[", "]"), argsSize(shape, kind, typ); got != want {
			t.Errorf("%s takes %d bytes of arguments, and Go passes %d", k.Name, got, want)
		}
		used[k.Name] = true
	}
	for kind := range op.KindCount {
		for typ := range op.TypeCount {
			if !kind.Accepts(typ) {
				continue
			}
			for shape := range ShapeCount {
				isPrefix := shape == Scan || shape == Prefixes || shape == ScanSegments
				if (kind.HasPrefix() || !isPrefix) && (kind != op.ExactSum || shape != FoldSegments) {
					check(shape, kind, typ, op.Plain)
				}
			}
			if kind.IsExtremum() {
				check(Fold, kind, typ, op.Located)
			}
			if kind == op.Sum && !typ.IsComplex() {
				check(Fold, kind, typ, op.Dot)
				check(Fold, kind, typ, op.Counted)
				check(Fold, kind, typ, op.Centered)
			}
		}
	}
	for wordBits := range MaxWordBits + 1 {
		k := BlockCopier(wordBits)
		if args := numberBetween(k.PTX, "_param_0[", "]"); k.Threads == 0 || k.Tile == 0 || args != view.SizeOf[BlocksArgs]() {
			t.Errorf("words of %d bytes: kernel %q of %d threads and %d words takes %d bytes", 1<<wordBits, k.Name, k.Threads, k.Tile, args)
		}
		used[k.Name] = true
		for _, tiled := range []bool{false, true} {
			k := Named(TransposeFile, Transposer(wordBits, tiled))
			if args := numberBetween(k.PTX, "_param_0[", "]"); k.Threads == 0 || k.Tile == 0 || args != view.SizeOf[TransposeArgs]() {
				t.Errorf("kernel %q of %d threads and %d words takes %d bytes", k.Name, k.Threads, k.Tile, args)
			}
			used[k.Name] = true
		}
	}
	checkSortAndIndexKernels(t, used)
	finder := Named(CutFinderFile, CutFinder)
	if args := numberBetween(finder.PTX, "_param_0[", "]"); args != view.SizeOf[CutsArgs]() {
		t.Errorf("%s takes %d bytes", CutFinder, args)
	}
	used[CutFinder] = true
	converter := Named(ConvertFile, Converter)
	if args := numberBetween(converter.PTX, "_param_0[", "]"); converter.Threads == 0 || converter.Tile == 0 || args != view.SizeOf[ConvertArgs]() {
		t.Errorf("%s of %d threads and %d elements takes %d bytes", Converter, converter.Threads, converter.Tile, args)
	}
	used[Converter] = true
	checkTallyKernels(t, used)
	checkSelectKernels(t, used)
	embedded := 0
	for _, ptx := range files() {
		embedded += strings.Count(ptx, entryPoint)
	}
	if embedded != len(used) {
		t.Errorf("%d kernels are embedded, and %d used", embedded, len(used))
	}
}

func numberBetween(text, before, after string) int {
	return numberAfter(strings.ReplaceAll(text, after, "\n"), before)
}

func argsSize(shape Shape, kind op.Kind, t op.Type) int {
	switch {
	case shape == Fold && kind == op.ExactSum:
		return view.SizeOf[ExactArgs]()
	case shape == Fold:
		return view.SizeOf[FoldArgs]()
	case shape == Scan:
		return len(new(ScanArgs).Bytes(t.Accumulator().Size()))
	case shape == FoldSegments || shape == ScanSegments:
		return view.SizeOf[SegmentArgs]()
	case shape == SegmentRows:
		return view.SizeOf[SegmentRowsArgs]()
	case shape == Rows:
		return view.SizeOf[RowsArgs]()
	default:
		return view.SizeOf[CombineArgs]()
	}
}

func TestCutGivesBlocksInOrder(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 2))
	for range 2000 {
		start, length, limit := random.IntN(5000), 1<<random.IntN(10), 1+random.IntN(40)
		end := start + 1 + random.IntN(5000)
		pieces, n := Cut(start, end, length, limit)
		at := start
		for range n {
			want := min(tree.BlockLen(at, end), length)
			if got := pieces.Len(at - start); got != want {
				t.Fatalf("%+v: the piece at %d has %d leaves, want %d", pieces, at, got, want)
			}
			at += want
		}
		if at != start+pieces.Leaves() || n > limit || at < end && n < limit {
			t.Fatalf("%+v: %d pieces end at %d, of at most %d to %d", pieces, n, at, limit, end)
		}
	}
}

func TestKeysOrderFloats(t *testing.T) {
	rising := []float64{math.Inf(-1), -1, -5e-324, math.Copysign(0, -1), 0, 5e-324, 1, math.Inf(1)}
	nans := []uint64{0x7ff0000000000001, 0x7fffffffffffffff, 0xfff0000000000001, 0xffffffffffffffff}
	for _, kind := range []op.Kind{op.Min, op.Max, op.MinIgnoreNaN, op.MaxIgnoreNaN} {
		m := keyMode(kind, op.Float64)
		key := func(bits uint64) uint64 { return bits ^ uint64(int64(bits)>>63)&m.negative ^ m.flip + m.rotate }
		for i, x := range rising {
			k := key(math.Float64bits(x))
			if isMin := kind == op.Min || kind == op.MinIgnoreNaN; i > 0 && (key(math.Float64bits(rising[i-1])) < k) != isMin {
				t.Errorf("%v misorders %v and %v", kind, rising[i-1], x)
			}
			for _, nan := range nans {
				if (key(nan) < k) != (kind <= op.Max) || kind <= op.Max && (key(nan) > m.floor || k <= m.floor) {
					t.Errorf("%v misorders %#x and %v", kind, nan, x)
				}
			}
		}
	}
}
