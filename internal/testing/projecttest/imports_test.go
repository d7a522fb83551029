package projecttest

import (
	"debug/elf"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/rankfold/rankfold/internal/testing/shareddata"
)

const module = "github.com/rankfold/rankfold/"

// goLines runs the go command at the repository's root.
func goLines(t *testing.T, env []string, args ...string) []string {
	t.Helper()
	cmd := exec.CommandContext(t.Context(), "go", args...)
	cmd.Dir, cmd.Env, cmd.Stderr = shareddata.Root(t), append(os.Environ(), env...), os.Stderr
	out, err := cmd.Output()
	if err != nil {
		t.Fatalf("go %s: %v", strings.Join(args, " "), err)
	}
	return strings.Split(strings.TrimSpace(string(out)), "\n")
}

// layers lists the folders from the top down, as docs/architecture.md draws them. A package imports
// only from its own layer and those below. It belongs to the longest folder that it is in.
var layers = [][]string{
	{"internal/testing", "internal/device/devicetest", "internal/lane/lanetest"},
	{"cmd", "examples", "bench"},
	{"internal/testing/bench", "arrayfile", "elastic", "internal/files", "launch"},
	{"collective", "fold"},
	{"internal/joining"},
	{"internal/engine"},
	{"transport", "gpu"},
	{"internal/control", "internal/device/cuda"},
	{"kernels", "internal/testing/vectors"},
	{"internal/device", "internal/lane", "datagen", "spec"},
	{"internal/arith"},
	{"internal/memory", "internal/fault", "internal/tuning"},
}

func layerOf(t *testing.T, path string) int {
	t.Helper()
	layer, longest := -1, 0
	for i, folders := range layers {
		for _, folder := range folders {
			if strings.HasPrefix(path+"/", module+folder+"/") && len(folder) > longest {
				layer, longest = i, len(folder)
			}
		}
	}
	if layer < 0 {
		t.Errorf("%s is in no layer", path)
	}
	return layer
}

func TestImportsPointDown(t *testing.T) {
	for _, line := range goLines(t, nil, "list", "-f", `{{.ImportPath}} {{join .Imports " "}}`, "./...") {
		paths := strings.Fields(line)
		layer := layerOf(t, paths[0])
		for _, imported := range paths[1:] {
			if strings.HasPrefix(imported, module) && layerOf(t, imported) < layer {
				t.Errorf("%s imports %s, which is above it", paths[0], imported)
			}
			// Besides the launcher, only tests and the bare NATS peer of the benchmarks start a server.
			if strings.Contains(imported, "nats-server") && layer > 0 && !strings.HasPrefix(paths[0], module+"launch") && paths[0] != module+"bench" {
				t.Errorf("%s imports the NATS server", paths[0])
			}
		}
	}
}

func TestTheEngineKnowsNoTransport(t *testing.T) {
	for _, path := range goLines(t, nil, "list", "-deps", "./internal/engine/...") {
		if strings.HasPrefix(path, module+"transport") {
			t.Errorf("the engine links %s", path)
		}
	}
}

func TestFoldLinksNeitherNATSNorTheEngine(t *testing.T) {
	for _, path := range goLines(t, nil, "list", "-deps", "./fold") {
		unwanted := func(name string) bool { return strings.Contains(path, name) }
		if path == "net" || slices.ContainsFunc([]string{"nats", "engine", "transport", "control", "cuda"}, unwanted) {
			t.Errorf("package fold links %s", path)
		}
	}
}

func TestOnlyTheBenchmarksLinkGonum(t *testing.T) {
	for _, line := range goLines(t, nil, "list", "-f", `{{.ImportPath}} {{join .Deps " "}}`, "./...") {
		if path, deps, _ := strings.Cut(line, " "); path != module+"bench" && strings.Contains(deps, "gonum.org/v1/gonum") {
			t.Errorf("%s links gonum", path)
		}
	}
}

func TestTheReferenceSharesNoCodeWithTheRuntime(t *testing.T) {
	for _, path := range goLines(t, nil, "list", "-deps", "-f", "{{if not .Standard}}{{.ImportPath}}{{end}}", "./spec/reference") {
		if path != module+"spec/reference" {
			t.Errorf("the reference imports %s", path)
		}
	}
}

func TestCollectiveAloneLinksNoServerAndNoGPU(t *testing.T) {
	for _, line := range goLines(t, nil, "list", "-deps", "-f", "{{if not .Standard}}{{.ImportPath}} {{len .CgoFiles}}{{end}}", "./collective") {
		unwanted := func(name string) bool { return strings.Contains(line, name) }
		if !strings.HasSuffix(line, " 0") || slices.ContainsFunc([]string{"nats-server", "purego", "cuda", "nvml"}, unwanted) {
			t.Errorf("package collective links %s", line)
		}
	}
}

func TestCollectiveAloneLinksStatically(t *testing.T) {
	if os.Getenv("RANKFOLD_TEST_STATIC") != "1" {
		t.Skip("compiles much of the standard library again; set RANKFOLD_TEST_STATIC=1")
	}
	binary := filepath.Join(t.TempDir(), "static")
	goLines(t, []string{"CGO_ENABLED=0", "GOOS=linux"}, "build", "-o", binary, "./internal/testing/projecttest/testdata/static")
	file, err := elf.Open(binary)
	if err != nil {
		t.Fatal(err)
	}
	if file.Section(".interp") != nil {
		t.Error("a program that imports only package collective is dynamically linked")
	}
	if err := file.Close(); err != nil {
		t.Error(err)
	}
}
