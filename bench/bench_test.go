package main

import (
	"bytes"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"reflect"
	"regexp"
	"slices"
	"testing"
)

func TestMain(m *testing.M) {
	if len(os.Args) > 1 && os.Args[1] == childCommand {
		main()
		return
	}
	m.Run()
}

func TestRowsHaveDistinctNames(t *testing.T) {
	seen := map[string]bool{}
	for _, r := range slices.Concat(allRows()...) {
		if seen[r.name] || len(r.peers) == 0 || slices.ContainsFunc(r.peers, func(p probe) bool { return p.key == r.ours.key }) {
			t.Errorf("%s is repeated, or has no peer but itself", r.name)
		}
		seen[r.name] = true
	}
}

func TestCompareAlternatesAndPairs(t *testing.T) {
	order := ""
	scripted := func(name string, err error, times ...float64) probe {
		return probe{key: name, label: name, run: func(*machine) (sample, error) {
			order += name
			if err != nil {
				return sample{}, err
			}
			got := sample{microseconds: times[0]}
			times = times[1:]
			return got, nil
		}}
	}
	ours, slow, fast := scripted("o", nil, 1, 8, 6), scripted("s", nil, 9, 9, 9), scripted("f", nil, 2, 4, 8)
	absent, broken := scripted("a", missing("MPI")), scripted("b", errors.New("crashed"))
	got := compare(nil, group{
		{"fastest", ours, []probe{slow, fast, absent}, 0.7},
		{"twice", ours, []probe{fast.times(2)}, 0.7},
		{"broken", broken, []probe{fast}, 1},
	}, 3)
	want := []outcome{
		{Name: "fastest", Microseconds: 6, Peer: "f", PeerMicroseconds: 4, Ratio: 0.75, Lowest: 0.5, Highest: 2, Target: 0.7, Missing: []string{"MPI"}},
		{Name: "twice", Microseconds: 6, Peer: "f x 2", PeerMicroseconds: 8, Ratio: 0.375, Lowest: 0.25, Highest: 1, Target: 0.7},
		{Name: "broken", Target: 1, Errors: []string{"crashed"}},
	}
	if !reflect.DeepEqual(got, want) || order != "osfab"+"fso"+"osf" {
		t.Fatalf("ran %s, and got %+v", order, got)
	}
	if verdicts := fmt.Sprint(got[0].verdict(), got[1].verdict(), got[2].verdict()); verdicts != "MISSEDmetFAILED" {
		t.Errorf("got %s", verdicts)
	}
	if (report{Rows: got[:2]}).failures() != nil || (report{Rows: got}).failures() == nil {
		t.Error("a failed program, and nothing else, should fail the run")
	}
}

// testMachine is for peers alone, so any program can stand as its rankfold.
func testMachine(t *testing.T) *machine {
	m, err := newMachine(t.Context(), os.Args[0], "")
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(m.close)
	return m
}

func TestPeersInGoRun(t *testing.T) {
	t.Setenv("GORACE", "atexit_sleep_ms=0")
	m := testMachine(t)
	for _, p := range []probe{plainCopy(kib), bareRequest(), bareExchange(window*chunkBytes + 5), socketRoundTrip(), socketTLSSum(600 * kib)} {
		if got, err := p.run(m); err != nil || got.microseconds <= 0 {
			t.Errorf("%s: got %v, %v", p.label, got, err)
		}
	}
}

func TestMPIPeerRuns(t *testing.T) {
	if testing.Short() {
		t.Skip("it compiles a driver and starts mpirun")
	}
	rows := work{ranks: 2, collective: "all-reduce-rows", typ: "float64", bytes: kib}.with("rows", "3")
	got, err := mpi(openMPIYielding, rows).run(testMachine(t))
	if _, absent := errors.AsType[missing](err); absent {
		t.Skip(err)
	}
	if err != nil || got.microseconds <= 0 {
		t.Errorf("got %v, %v", got, err)
	}
}

func TestAbsentPeerIsMissing(t *testing.T) {
	m := testMachine(t)
	t.Setenv("PATH", t.TempDir())
	if _, err := startMPI(2).run(m); !errors.Is(err, missing("Open MPI")) {
		t.Errorf("got %v", err)
	}
}

func TestPlotOfSavedReports(t *testing.T) {
	folder := t.TempDir()
	o := options{run: regexp.MustCompile("kept"), plotPath: filepath.Join(folder, "ratios.svg")}
	for i, name := range []string{"kept <1>", "kept & 2", "dropped"} {
		path := filepath.Join(folder, fmt.Sprint(i, ".json"))
		r := report{Rows: []outcome{{Name: name, Ratio: 1, Lowest: 0.5, Highest: 2, Target: 0.9}, {Name: "kept but unmeasured"}}}
		if err := r.save(path); err != nil {
			t.Fatal(err)
		}
		o.earlierReportsToPlot = append(o.earlierReportsToPlot, path)
	}
	if err := run(t.Context(), o); err != nil {
		t.Fatal(err)
	}
	svg, _ := os.ReadFile(o.plotPath)
	for text, want := range map[string]bool{"kept &lt;1&gt;": true, "kept &amp; 2": true, "dropped": false, "unmeasured": false} {
		if bytes.Contains(svg, []byte(text)) != want {
			t.Errorf("%q in the plot: want %v", text, want)
		}
	}
}
