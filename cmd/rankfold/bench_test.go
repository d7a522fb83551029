package main

import (
	"bytes"
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"testing"
)

// executeBench runs "rankfold bench" in this process, as one rank.
func executeBench(t *testing.T, args ...string) (stdout string, err error) {
	t.Setenv("RANKFOLD_DEVICE", "cpu")
	var out bytes.Buffer
	cmd := newBenchCommand()
	cmd.SilenceUsage, cmd.SilenceErrors = true, true
	cmd.SetOut(&out)
	cmd.SetArgs(args)
	err = cmd.ExecuteContext(t.Context())
	return out.String(), err
}

func TestBenchPrintsATableAndPlots(t *testing.T) {
	plot := filepath.Join(t.TempDir(), "plot.svg")
	stdout, err := executeBench(t, "all-reduce-loc", "--sizes", "8..16", "--plot", plot)
	want := regexp.MustCompile(`^# all-reduce-loc, float32, min, .*\n#.* wrong\n +8 +2 .* 0\n +16 +4 .* 0\n$`)
	if err != nil || !want.MatchString(stdout) {
		t.Errorf("got %q, %v", stdout, err)
	}
	if svg, err := os.ReadFile(plot); !bytes.Contains(svg, []byte("</svg>")) {
		t.Errorf("no whole plot: %v", err)
	}
}

func TestBenchJSON(t *testing.T) {
	stdout, err := executeBench(t, strings.Fields("prefix-reduce --sizes 1KiB --type int16 --op xor --require run-to-run --block 0 --json")...)
	got := regexp.MustCompile(`("(microseconds|algbw|busbw|allocs)"):[^,}]+`).ReplaceAllString(stdout, "$1:_")
	want := `{"collective":"prefix-reduce","type":"int16","op":"xor","require":"run-to-run","block":0,"ranks":1,"device":"cpu",` +
		`"results":[{"bytes":1024,"count":512,"microseconds":_,"algbw":_,"busbw":_,"wrong":0,"allocs":_}]}` + "\n"
	if err != nil || got != want {
		t.Errorf("got %s, %v, want %s", got, err, want)
	}
}

func TestBenchRefusesWrongUsage(t *testing.T) {
	for args, want := range map[string]string{
		"allreduce":                  "choose from all-reduce,",
		"dot --sizes 1XB":            "--sizes",
		"dot --type complex64":       "only real types",
		"dot --require always":       "--require",
		"dot --block -1":             "--block",
		"dot --op min":               "takes no --op",
		"dot --plot a.png":           ".svg",
		"barrier --sizes 8":          "takes no --sizes",
		"all-reduce --op xor":        "no xor of float32",
		"prefix-reduce --op mean":    "no mean",
		"all-reduce-loc --op sum":    "no sum",
		"all-reduce-rows --rows 0":   "--rows",
		"all-reduce-each --block 16": "takes no --block",
	} {
		if _, err := executeBench(t, strings.Fields(args)...); err == nil || statusOf(err) != 2 || !strings.Contains(err.Error(), want) {
			t.Errorf("%q: got %v, want wrong usage with %q", args, err, want)
		}
	}
}
