package tracediff_test

import (
	"bytes"
	"context"
	"encoding/json"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"syscall"
	"testing"

	"github.com/rankfold/rankfold/cmd/rankfold/internal/tracediff"
	"github.com/rankfold/rankfold/collective"
	"github.com/rankfold/rankfold/internal/engine/trace"
)

func threeSums(r rank) {
	for range 3 {
		r.sum(r.array())
	}
}

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// TestPerfettosRules checks what Perfetto asks of the Trace Event Format.
func TestPerfettosRules(t *testing.T) {
	dir := record(t, t.TempDir(), 2, false, func(r rank) { threeSums(r.dup()) })
	processOf := make(map[int32]int32)
	for _, name := range []string{"rank-0.json", "rank-1.json"} {
		data, err := os.ReadFile(filepath.Join(dir, name))
		must(t, err)
		var events []struct {
			Name, Ph string
			Ts       float64
			Pid, Tid int32
			Args     struct {
				Name   string
				Worked int `json:"worked_ns"`
			}
		}
		must(t, json.Unmarshal(data, &events))
		if first := events[0]; first.Ph != "M" || first.Name != "process_name" || first.Args.Name == "" || len(events) != 1+2*8 {
			t.Fatalf("%s starts with %+v, and has %d events", name, first, len(events))
		}
		for i := 1; i < len(events); i += 2 {
			b, e := events[i], events[i+1]
			if b.Ph != "B" || e.Ph != "E" || b.Name != e.Name || b.Tid != e.Tid || b.Tid <= 0 || b.Pid <= 0 || e.Ts < b.Ts || e.Args.Worked <= 0 {
				t.Errorf("%+v and %+v are no slice", b, e)
			}
			if other, seen := processOf[b.Tid]; seen && other != b.Pid {
				t.Errorf("thread %d is in two processes", b.Tid)
			}
			processOf[b.Tid] = b.Pid
		}
	}
	if len(processOf) != 4 {
		t.Errorf("two teams on two ranks have %d tracks", len(processOf))
	}
}

func TestAFileIsWholeJSONInTheMiddleOfACall(t *testing.T) {
	dir := t.TempDir()
	w, err := trace.Create(dir, 0, 1, 7)
	must(t, err)
	w.Begin(&trace.Call{Kind: "Barrier"})
	data, err := os.ReadFile(filepath.Join(dir, "rank-0.json"))
	must(t, err)
	var events []struct{ Ph string }
	if err := json.Unmarshal(data, &events); err != nil || len(events) != 2 || events[1].Ph != "B" {
		t.Errorf("%v in %s", err, data)
	}
	must(t, w.Close())
}

func TestTornAndDamagedFiles(t *testing.T) {
	whole, torn := record(t, t.TempDir(), 2, false, threeSums), record(t, t.TempDir(), 2, true, threeSums)
	path := filepath.Join(torn, "rank-1.json")
	data, err := os.ReadFile(path)
	must(t, err)
	for end := bytes.Index(data, []byte("},\n")) + 1; end < bytes.LastIndex(data, []byte("}")); end += 23 {
		must(t, os.WriteFile(path, data[:end], 0o600))
		if c := compare(t, whole, torn); c.Verdict != tracediff.Stopped || !strings.Contains(c.String(), torn+" crashed or was killed there: rank 1 ") {
			t.Fatalf("cut at %d:\n%v", end, c)
		}
	}
	for _, damage := range [][3]string{
		{`"ph":"E"`, `"ph":E`, "line 4 is damaged"},
		{`"call":2`, `"call":99`, "line 5 is damaged"},
		{`"rank":1,"size":2,"call"`, `"rank":7,"size":2,"call"`, "line 3 is damaged"},
		{`"rankfold_trace":1`, `"rankfold_trace":2`, "format 2"},
		{"[\n", "", "not a trace"},
	} {
		must(t, os.WriteFile(path, bytes.Replace(data, []byte(damage[0]), []byte(damage[1]), 1), 0o600))
		if _, err := tracediff.Read(torn); err == nil || !strings.Contains(err.Error(), damage[2]) {
			t.Errorf("%s: got %v, want %q", damage[1], err, damage[2])
		}
	}
}

func TestFilesOfAnEarlierRun(t *testing.T) {
	reused := t.TempDir() // with a copy, which is to this process what another's files are
	must(t, os.CopyFS(reused, os.DirFS(record(t, t.TempDir(), 4, false, func(r rank) { _, _ = collective.Any(r.ctx, r.Team, true) }))))
	stale, err := os.ReadFile(filepath.Join(reused, "rank-1.json"))
	must(t, err)
	record(t, reused, 2, false, threeSums)
	if c := compare(t, reused, record(t, t.TempDir(), 3, true, threeSums)); c.Verdict != tracediff.Same || c.Calls != 3 {
		t.Error(c)
	}
	must(t, os.WriteFile(filepath.Join(reused, "rank-1.json"), stale, 0o600))
	if _, err := tracediff.Read(reused); err == nil || !strings.Contains(err.Error(), "another run") {
		t.Errorf("got %v for a stale file", err)
	}
	must(t, os.Remove(filepath.Join(reused, "rank-1.json")))
	if _, err := tracediff.Read(reused); err == nil || !strings.Contains(err.Error(), "lacks rank-1.json") {
		t.Errorf("got %v for a missing file", err)
	}
}

func TestLaterJobsGetFoldersOfTheirOwn(t *testing.T) {
	sums := func(count int) func(rank) {
		return func(r rank) {
			for range count {
				r.sum(r.array())
			}
		}
	}
	dir := record(t, t.TempDir(), 2, false, sums(1))
	record(t, dir, 1, false, func(r rank) {
		record(t, dir+"/.", 3, false, sums(3)) // while the second is running, and with ranks that are new
		sums(2)(r)
	})
	for i, folder := range []string{".", "job-2", "job-3"} {
		if c := compare(t, filepath.Join(dir, folder), record(t, t.TempDir(), 2, true, sums(i+1))); c.Verdict != tracediff.Same || c.Calls != i+1 {
			t.Errorf("%s: %v", folder, c)
		}
	}
}

const crashVariable = "TRACE_TEST_CRASH"

func dieInSecondRun(r rank) {
	threeSums(r)
	_, _ = collective.AllReduceFunc(r.ctx, r.array(), func(x, _ float64) float64 {
		for r.second {
			_ = syscall.Kill(os.Getpid(), syscall.SIGKILL)
		}
		return x
	})
}

func TestMain(m *testing.M) {
	if os.Getenv(crashVariable) != "" {
		panic(collective.Run(context.Background(), func(ctx context.Context, team *collective.Team) error {
			dieInSecondRun(rank{team, ctx, true})
			return nil
		}))
	}
	m.Run()
}

func TestSurvivesAKill(t *testing.T) {
	self, err := os.Executable()
	must(t, err)
	killed, child := t.TempDir(), exec.Command(self)
	child.Env = append(os.Environ(), crashVariable+"=1", "RANKFOLD_TRACE="+killed)
	if output, err := child.CombinedOutput(); child.ProcessState.ExitCode() != -1 {
		t.Fatalf("got %v: %s", err, output)
	}
	c := compare(t, record(t, t.TempDir(), 2, false, dieInSecondRun), killed)
	if c.Verdict != tracediff.Stopped || c.Calls != 3 || !strings.Contains(c.String(), killed+" crashed or was killed there") {
		t.Error(c)
	}
}
