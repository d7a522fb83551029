package cuda

import (
	"bytes"
	"encoding/hex"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"strings"
	"testing"
	"time"

	"github.com/rankfold/rankfold/internal/arith/op"
	"github.com/rankfold/rankfold/internal/device"
	"github.com/rankfold/rankfold/internal/device/cuda/driver"
	"github.com/rankfold/rankfold/internal/device/cuda/kernels"
	"github.com/rankfold/rankfold/internal/memory/view"
	"github.com/rankfold/rankfold/kernels/cpu"
)

// inChild runs a test in a new process, where childArg returns arg.
func inChild(t testing.TB, name, arg string, env ...string) string {
	t.Helper()
	cmd := exec.CommandContext(t.Context(), os.Args[0], "-test.timeout=1m", "-test.run=^"+name+"$")
	cmd.Env = append(append(os.Environ(), "RANKFOLD_TEST_CHILD="+arg), env...)
	out, err := cmd.CombinedOutput()
	if err != nil {
		t.Fatalf("the child with %q: %v\n%s", env, err, out)
	}
	return string(out)
}

func childArg() (string, bool) { return os.LookupEnv("RANKFOLD_TEST_CHILD") }

func TestIPC(t *testing.T) {
	r, o := newRig(t), builtinOp(op.Sum, op.Float32)
	if arg, ok := childArg(); ok {
		doubleImported(r, o, arg)
		return
	}
	x := randomFloats(op.Float32, 4000)
	// Small allocations share a block of the driver's; the last is another library's.
	spans := []device.Span{r.filled(len(x), x), r.filled(len(x), x), r.filled(8<<20, x).Slice(10*len(x), 11*len(x))}
	foreign, err := r.gpu.driver.Alloc(1 << 20)
	must(t, err)
	spans = append(spans, device.GPUSpan(foreign+512, len(x)))
	must(t, errors.Join(r.Copy(spans[3], device.HostSpan(x)), r.Wait()))

	handles, loans := make([]device.Handle, len(spans)), make([]device.Loan, len(spans))
	for i, s := range spans {
		handles[i], loans[i], err = r.gpu.Export(s)
		must(t, err)
	}
	inChild(t, t.Name(), hex.EncodeToString(view.Bytes(handles)))

	host := device.HostSpan(x)
	must(t, cpu.New(1).Combine(o, []device.Span{host}, []device.Span{host, host}))
	for i, s := range spans {
		if !bytes.Equal(r.download(s), x) || loans[i].Recalled() {
			t.Errorf("span %d was not doubled by the other process, or is recalled", i)
		}
	}
	must(t, r.gpu.driver.Free(foreign))
	if !loans[3].Recalled() {
		t.Error("the loan of memory that its library has freed is not recalled")
	}
	for _, loan := range loans {
		must(t, loan.End())
	}
}

func doubleImported(r rig, o *op.Op, encoded string) {
	raw, err := hex.DecodeString(encoded)
	must(r, err)
	for _, h := range view.As[device.Handle](raw) {
		_, unmapFirst, err := r.gpu.Import(h.Allocation)
		must(r, err)
		all, unmap, err := r.gpu.Import(h.Allocation)
		must(r, errors.Join(err, unmapFirst(), unmapFirst()))
		defer func() { must(r, unmap()) }()
		s := all.Slice(int(h.Offset), int(h.Offset+h.Length))
		must(r, errors.Join(r.Combine(o, []device.Span{s}, []device.Span{s, s}), r.Wait()))
	}
}

func TestVisibleDevices(t *testing.T) {
	if want, ok := childArg(); ok {
		checkVisible(t, strings.Fields(want))
		return
	}
	inChild(t, t.Name(), "", "CUDA_VISIBLE_DEVICES=")

	uuid := FormatUUID(openGPU(t).UUID())
	inChild(t, t.Name(), uuid, "CUDA_VISIBLE_DEVICES="+uuid)

	if _, set := os.LookupEnv("CUDA_VISIBLE_DEVICES"); set {
		t.Skip("the GPUs' own numbers are hidden")
	}
	var want []string
	for ordinal := 2; ordinal <= 3; ordinal++ {
		if g, err := Open(ordinal); err == nil {
			want = append(want, FormatUUID(g.UUID()))
		}
	}
	inChild(t, t.Name(), strings.Join(want, " "), "CUDA_VISIBLE_DEVICES=2,3")
}

func checkVisible(t *testing.T, uuids []string) {
	for i, want := range uuids {
		g, err := Open(i)
		must(t, err)
		if got := FormatUUID(g.UUID()); got != want {
			t.Errorf("GPU %d is %s, want %s", i, got, want)
		}
	}
	_, err := Open(len(uuids))
	if !errors.Is(err, ErrNoGPU) || !strings.Contains(err.Error(), "CUDA_VISIBLE_DEVICES") {
		t.Errorf("opening GPU %d of %d gives %v", len(uuids), len(uuids), err)
	}
}

// A fault ends a process's use of the GPU, so it happens in a child. The host is watching
// for totals that never come, and must find out why.
func TestFaultIsReported(t *testing.T) {
	g := openGPU(t)
	if _, ok := childArg(); !ok {
		inChild(t, t.Name(), "")
		return
	}
	Describe = func(uuid string) string { return "health of " + uuid }
	d, err := g.NewDevice(cpu.New(1))
	must(t, err)
	o := builtinOp(op.Sum, op.Float32)
	err = d.Fold(o, coverAt(o, 0), device.GPUSpan(4096, 4096), device.Span{})
	if code, _ := errors.AsType[driver.Code](err); !code.IsFault() || !strings.Contains(err.Error(), "health of GPU-") {
		t.Errorf("folding unmapped memory gives %v", err)
	}
}

// TestFirstUse loads one of the largest kernels, and prints how long that took.
func TestFirstUse(t *testing.T) {
	r, o := newRig(t), builtinOp(op.Sum, op.Float32)
	start := time.Now()
	k, err := r.builtin(kernels.Scan, o)
	must(t, err)
	if k == nil {
		t.Fatal("there is no kernel")
	}
	if _, ok := childArg(); ok {
		fmt.Println(time.Since(start).Nanoseconds())
	}
}

// BenchmarkColdLoad is a process's first use of an operator, with the driver's cache off.
func BenchmarkColdLoad(b *testing.B) {
	openGPU(b)
	var slowest int
	for b.Loop() {
		var took int
		_, err := fmt.Sscan(inChild(b, "TestFirstUse", "", "CUDA_CACHE_DISABLE=1"), &took)
		must(b, err)
		slowest = max(slowest, took)
	}
	b.ReportMetric(float64(slowest), "ns/op")
}
