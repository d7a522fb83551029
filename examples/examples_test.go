// Package examples_test runs the examples as a user does, as real processes.
package examples_test

import (
	"bytes"
	"context"
	"errors"
	"flag"
	"fmt"
	"io/fs"
	"os"
	"os/exec"
	"path/filepath"
	"strconv"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/rankfold/rankfold/internal/testing/gputest"
	"github.com/rankfold/rankfold/internal/testing/natstest"
	"github.com/rankfold/rankfold/launch"
)

// patience bounds a wait that ends much sooner unless something hangs.
const patience = 2 * time.Minute

// An example is a program, with a check of its output that shares no code with it.
type example struct {
	name  string
	check func(t *testing.T, output string)
}

var examples = []example{
	{"harmonic", checkHarmonic},
	{"tour", checkTour},
	{"sensors", checkSensors},
	{"train", checkTrain},
	{"radixsort", checkRadixsort},
	{"kmeans", checkKmeans},
	{"deposit", checkDeposit},
	{"poisson", checkPoisson},
	{"cg", checkCG},
	{"mg", checkMG},
	{"is", checkIS},
	{"heat", func(t *testing.T, output string) { checkHeat(t, output, heatSteps) }},
	{"service", checkService},
}

const heatSteps = 60

// args returns the flags that keep an example short, and its files and its server the test's own.
func (e example) args(t *testing.T) []string {
	switch e.name {
	case "train":
		return []string{"-steps", "101"}
	case "radixsort":
		return []string{"-count", strconv.Itoa(keyCount)}
	case "heat":
		return []string{"-steps", strconv.Itoa(heatSteps), "-o", filepath.Join(t.TempDir(), "heat.png")}
	case "service":
		return []string{"-rounds", "2", "-nats", natstest.Start(t, natstest.JetStream()).URL()}
	}
	return nil
}

func (e example) run(t *testing.T, flags ...string) string {
	t.Helper()
	if e.name != "service" {
		return output(t, e.name, append(flags, e.args(t)...)...)
	}
	var config launch.Config // the service has none of the launcher's flags
	var set flag.FlagSet
	set.IntVar(&config.Ranks, "n", 1, "")
	set.StringVar(&config.Device, "device", "", "")
	set.StringVar(&config.Transport, "transport", "", "")
	must(t, set.Parse(flags))
	dir, err := binaries()
	must(t, err)
	return e.launch(t, config, filepath.Join(dir, e.name))
}

// launch is run with the test as the launcher of program.
func (e example) launch(t *testing.T, config launch.Config, program ...string) string {
	t.Helper()
	if e.name == "service" {
		program = append([]string{"sh", "-c", `exec "$@" -replica $RANKFOLD_RANK -replicas $RANKFOLD_SIZE`, "sh"}, program...)
	}
	t.Chdir(root)
	ctx, cancel := context.WithTimeout(t.Context(), patience)
	defer cancel()
	var stdout, stderr bytes.Buffer
	config.Command = append(program, e.args(t)...)
	config.Stdin, config.Stdout, config.Stderr = strings.NewReader(""), &stdout, &stderr
	if err := launch.Run(ctx, config); err != nil {
		t.Fatalf("%v\n%s", err, &stderr)
	}
	return stdout.String()
}

func TestSameOutputOnAnyRanks(t *testing.T) {
	jobs := []string{"-n 2", "-n 3", "-n 5", "-n 3 -transport nats"}
	if testing.Short() {
		jobs = []string{"-n 3"}
	}
	for _, e := range examples {
		t.Run(e.name, func(t *testing.T) {
			want := e.run(t, "-n", "1", "-device", "cpu")
			e.check(t, want)
			for _, job := range jobs {
				if got := e.run(t, strings.Fields(job+" -device cpu")...); got != want {
					t.Errorf("with %s:\n%s\non one rank:\n%s", job, got, want)
				}
			}
		})
	}
}

func TestSameOutputOnGPU(t *testing.T) {
	gputest.Open(t)
	for _, e := range []example{{name: "heat"}, {name: "tour"}} {
		t.Run(e.name, func(t *testing.T) {
			want := e.run(t, "-device", "cpu")
			for _, job := range []string{"-n 1", "-n 3", "-n 2 -transport nats"} {
				if got := e.run(t, strings.Fields(job+" -device gpu")...); got != want {
					t.Errorf("with %s:\n%s\non the CPU:\n%s", job, got, want)
				}
			}
		})
	}
}

func TestSameOutputOnARM64(t *testing.T) {
	if os.Getenv("RANKFOLD_TEST_ARM64") != "1" {
		t.Skip("builds everything again, and emulates it; set RANKFOLD_TEST_ARM64=1")
	}
	qemu, err := exec.LookPath("qemu-aarch64")
	must(t, err)
	dir := t.TempDir()
	// With the GPU code a program is linked dynamically, and would need the C library for arm64.
	must(t, build(dir, "CGO_ENABLED=0", "GOOS=linux", "GOARCH=arm64", "GOFLAGS="+os.Getenv("GOFLAGS")+" -tags=nogpu"))
	for _, e := range examples {
		t.Run(e.name, func(t *testing.T) {
			want := e.run(t, "-device", "cpu")
			// An emulated program cannot start copies of itself.
			if got := e.launch(t, launch.Config{Ranks: 2, Device: "cpu"}, qemu, filepath.Join(dir, e.name)); got != want {
				t.Errorf("on arm64:\n%s\non this machine:\n%s", got, want)
			}
		})
	}
}

var (
	root    string // of the repository, where the examples run
	scratch string // for their binaries
)

func TestMain(m *testing.M) {
	var errs [2]error
	root, errs[0] = filepath.Abs("..")
	scratch, errs[1] = os.MkdirTemp("", "rankfold-examples")
	if err := errors.Join(errs[:]...); err != nil {
		panic(err)
	}
	defer func() { _ = os.RemoveAll(scratch) }()
	m.Run()
}

// binaries returns the folder of the built examples. RANKFOLD_TEST_BINARIES names one for a machine without Go.
var binaries = sync.OnceValues(func() (string, error) {
	if dir := os.Getenv("RANKFOLD_TEST_BINARIES"); dir != "" {
		return filepath.Abs(dir)
	}
	// go test reuses a result until a file changes that the test itself has looked at.
	_ = filepath.Walk(root, func(_ string, info fs.FileInfo, err error) error {
		if err == nil && info.Name() == ".git" && info.IsDir() {
			return filepath.SkipDir
		}
		return nil
	})
	return scratch, build(scratch)
})

func build(dir string, env ...string) error {
	cmd := exec.Command("go", "build", "-buildvcs=false", "-ldflags=-s", "-o", dir, "./examples/...")
	cmd.Dir, cmd.Env = root, append(os.Environ(), env...)
	if out, err := cmd.CombinedOutput(); err != nil {
		return fmt.Errorf("building the examples: %w\n%s", err, out)
	}
	return nil
}

// command prepares an example, which is killed if it outlasts the test or its patience.
func command(t *testing.T, name string, args ...string) *exec.Cmd {
	t.Helper()
	dir, err := binaries()
	must(t, err)
	ctx, cancel := context.WithTimeout(t.Context(), patience)
	t.Cleanup(cancel)
	cmd := exec.CommandContext(ctx, filepath.Join(dir, name), args...)
	cmd.Dir = root
	return cmd
}

// output runs an example, which must succeed, and returns what it printed.
func output(t *testing.T, name string, args ...string) string {
	t.Helper()
	var stderr bytes.Buffer
	cmd := command(t, name, args...)
	cmd.Stderr = &stderr
	out, err := cmd.Output()
	if err != nil {
		t.Fatalf("%s %q: %v\n%s", name, args, err, &stderr)
	}
	return string(out)
}

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}
