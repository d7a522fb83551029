package main_test

import (
	"bytes"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/rankfold/rankfold/datagen"
	"github.com/rankfold/rankfold/internal/memory/view"
	"github.com/rankfold/rankfold/internal/testing/numpytest"
)

func TestPrefixToCSV(t *testing.T) {
	s := newShell(t)
	s.write("in.csv", "day,rain in mm\na,1.5\nb,NA\nc,2\n")
	for flags, want := range map[string]string{
		"":                                     "1.5\nNaN\nNaN\n",
		"--op sum-ignore-nan -n 2":             "1.5\n1.5\n3.5\n",
		"--op max-ignore-nan --exclusive -n 4": "NaN\n1.5\n1.5\n",
	} {
		got := s.ask("prefix in.csv -o out.csv " + flags)
		if _, rows, _ := strings.Cut(string(s.read("out.csv")), "\n"); rows != want || got.Missing != 1 || !strings.HasSuffix(rows, got.Value+"\n") {
			t.Errorf("%s: got %q and %+v, want %q", flags, rows, got, want)
		}
	}
	s.run(0, "prefix in.csv -o out.csv --op max-ignore-nan --exclusive")
	if got := s.ask("reduce out.csv --op sum-ignore-nan"); got.Value != "3" || got.Column != "rain in mm_max-ignore-nan" {
		t.Errorf("read back: %+v", got)
	}
}

func TestLongCSVHasTheBitsOfTheNPY(t *testing.T) {
	s := newShell(t)
	s.run(0, "gen wide --count 140000 --type float32 -o in.npy")
	s.run(0, "prefix in.npy -o out.csv -n 2 --block 100")
	s.run(0, "prefix in.npy -o out.npy")
	if text, binary := s.ask("reduce out.csv --type float32"), s.ask("reduce out.npy"); text.Bits != binary.Bits || text.Count != 140000 {
		t.Errorf("got %+v and %+v", text, binary)
	}
}

func TestOutputMayBeTheInput(t *testing.T) {
	s := newShell(t)
	s.run(0, "gen wide --count 5000 -o data.npy")
	s.run(0, "prefix data.npy -o want.npy")
	s.run(0, "prefix data.npy -o data.npy -n 3")
	s.write("data.csv", "1\n2\n")
	s.run(0, "prefix data.csv -o data.csv")
	if !bytes.Equal(s.read("data.npy"), s.read("want.npy")) || string(s.read("data.csv")) != "sum\n1\n3\n" || s.files() != "data.csv data.npy want.npy" {
		t.Errorf("wrong output, among %s", s.files())
	}
}

func TestFailureLeavesTheOutputAlone(t *testing.T) {
	s := newShell(t)
	s.write("in.csv", "x\n1\ntwo\n3\n")
	s.write("out.npy", "old")
	s.fails(1, "line 3", "prefix in.csv -o out.npy -n 2")
	s.given([]byte("1\n")).fails(1, "write nowhere/out.csv: no such file", "prefix - -o nowhere/out.csv -n 2")
	s.fails(1, "no space", "gen wide --count 1000000000000000 -o out.npy")
	if string(s.read("out.npy")) != "old" || s.files() != "in.csv out.npy" {
		t.Errorf("the output changed, among %s", s.files())
	}
}

func TestInterruptionLeavesNoFile(t *testing.T) {
	for _, ranks := range []string{"1", "2"} {
		s := newShell(t)
		p := s.command("gen keys --count 200000000 --multiplicity 1000000 --type uint8 -o out.npy -n " + ranks)
		s.check(p.Start())
		for deadline := time.Now().Add(time.Minute); s.files() == "" && time.Now().Before(deadline); {
			time.Sleep(time.Millisecond)
		}
		s.check(p.Process.Signal(syscall.SIGTERM))
		if status := p.wait(); status != 128+int(syscall.SIGTERM) || s.files() != "" {
			t.Errorf("-n %s: status %d, left %q: %s", ranks, status, s.files(), &p.stderr)
		}
	}
}

func TestGenWritesTheValuesOfDatagen(t *testing.T) {
	s := newShell(t)
	want, values := make([]float32, 600_002), datagen.Wide[float32](7)
	for i := range want {
		want[i] = values(i)
	}
	for _, flags := range []string{"--count 600002 --type float32", "--count 600002 --type float32 -n 2", "--count 300001 --type complex64"} {
		s.run(0, "gen wide --seed 7 -o out.npy "+flags)
		if !bytes.HasSuffix(s.read("out.npy"), view.Bytes(want)) {
			t.Errorf("%s: other values", flags)
		}
	}
}

func TestNumPyOpensTheOutput(t *testing.T) {
	s := newShell(t)
	s.run(0, "gen keys --count 1000 --multiplicity 5 --type int32 -o keys.npy")
	s.run(0, "gen uniform --count 1000 --type float16 --nans 1 -o halves.npy")
	s.run(0, "prefix keys.npy -o sums.npy -n 3 --block 2")
	got := numpytest.Run(t, s.dir, "k, s, h = [np.load(f + '.npy') for f in ('keys', 'sums', 'halves')]\n"+
		"print(s.dtype, (s == np.cumsum(k)).all(), np.unique(np.bincount(k)), h.dtype, np.isnan(h).sum())")
	if got != "int64 True [5] float16 1000\n" {
		t.Errorf("got %q", got)
	}
}
