package mesh

import (
	"go/ast"
	"go/parser"
	"go/token"
	"go/types"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"testing"
)

// private lists the constants that change only how one rank does its own work.
var private = strings.Fields(`
	tuning.NATSWrite tuning.Spins tuning.Yields tuning.CrowdedYields tuning.CrowdedGoroutineYields
	tuning.FoldPiece tuning.FuncPiece tuning.Ballast tuning.PutDelay tuning.LastWords
	tuning.CipherChunk tuning.LeastLent tuning.PollLease tuning.SignalPoll tuning.CoalesceDelay tuning.BusyPlaces
	tuning.RowsAhead tuning.LeastPrefetchedRows
	tuning.IndexedBatchBytes tuning.IndexedBatches tuning.WatchDelay tuning.StrayDelay tuning.MostInHead tuning.MostInline tuning.LeastRead tuning.LeastReceipted

	lane.Unused lane.SharedMemory lane.TLS lane.TCP lane.NATS

	tuning.ThreadBytes tuning.StreamBytes tuning.TreeBytes tuning.FlatBytes tuning.PieceBytes tuning.TileBytes
	tuning.StripBytes tuning.RowStripBytes tuning.BlockRows tuning.PairedBytes tuning.NarrowBytes
	tuning.NearPrefetchBytes tuning.FarPrefetchBytes
	tuning.SortCacheBytes tuning.SortMemoryBits tuning.SortCacheBits tuning.SortInsertion tuning.SortBatch
	tuning.MergeStride tuning.MergeRuns tuning.GPUSortLaunch tuning.GPUCountBlocks tuning.GPUIndexGrid

	tuning.GPUFoldBlocks tuning.GPUMinPart tuning.GPUMaxPart tuning.GPUPartBits tuning.GPUExactBlocks
	tuning.GPURowsBlocks tuning.GPURowsPerThread tuning.GPULeastRowsRun tuning.GPUCopyGrid tuning.GPUChunk tuning.GPUSpin

	tuning.TallyChunk tuning.ThreadTable tuning.GPUTallyBlocks tuning.GPUTallyMost tuning.GPUTallySlots tuning.GPUTallyReach tuning.GPUTallyWindow tuning.GPUTallyWindows
	tuning.LeastMappedPiece tuning.TransposePiece tuning.PatchBytes tuning.PatchRunBytes
	tuning.AccumulatorStrip tuning.GPUAccumulatorStrip tuning.LeastResidentRow tuning.MostCombinedRows tuning.LeastTotalledElem
	tuning.FarTreeBytes tuning.StagedLen tuning.ShortFoldLen
	tuning.SelectSifted tuning.SelectBatch tuning.SelectGuideBits tuning.GPUSelectBlocks
	tuning.ShortGroupBytes tuning.ShortGroupRows
	tuning.ShortFold tuning.ShortScan tuning.ShortExactFold tuning.ShortSum tuning.SegmentBatch tuning.SegmentPrefetchBytes
`)

func parse(t *testing.T, path string) *ast.File {
	t.Helper()
	file, err := parser.ParseFile(token.NewFileSet(), path, nil, 0)
	if err != nil {
		t.Fatal(err)
	}
	return file
}

// constantsOf returns a file's exported constants, but for enumerations, which the protocol's version covers.
func constantsOf(file *ast.File) (names []string) {
	for _, declaration := range file.Decls {
		group, ok := declaration.(*ast.GenDecl)
		if !ok || group.Tok != token.CONST {
			continue
		}
		for _, spec := range group.Specs {
			spec := spec.(*ast.ValueSpec)
			for i, name := range spec.Names {
				if name.IsExported() && spec.Values != nil && !strings.Contains(types.ExprString(spec.Values[i]), "iota") {
					names = append(names, file.Name.Name+"."+name.Name)
				}
			}
		}
	}
	return names
}

// Rules: WIRE-5.
func TestEveryConstantIsAgreedOnOrPrivate(t *testing.T) {
	var names []string
	for _, folder := range []string{"../../internal/tuning", "../../internal/lane", "../internal/reliable"} {
		paths, _ := filepath.Glob(folder + "/*.go") // the pattern is well formed
		for _, path := range paths {
			names = append(names, constantsOf(parse(t, path))...)
		}
	}
	for _, name := range names {
		if _, shared := agreed[name]; shared == slices.Contains(private, name) {
			t.Errorf("%s must be in one list: agreed, if ranks that differ in it could misunderstand each other, or else private", name)
		}
	}
	if len(names) != len(agreed)+len(private) {
		t.Errorf("there are %d constants, and %d are listed", len(names), len(agreed)+len(private))
	}
}

func TestAgreedConstantsGoByTheirOwnNames(t *testing.T) {
	for node := range ast.Preorder(parse(t, "agreed.go")) {
		if entry, ok := node.(*ast.KeyValueExpr); ok {
			if name, value := types.ExprString(entry.Key), types.ExprString(entry.Value); name != strconv.Quote(value) {
				t.Errorf("%s is listed as %s", value, name)
			}
		}
	}
}
