package bench

import (
	"encoding/xml"
	"os"
	"path/filepath"
	"slices"
	"testing"
)

func TestPlotKeepsTextAsText(t *testing.T) {
	path := filepath.Join(t.TempDir(), "plot.svg")
	report := Report{Collective: "barrier", Ranks: 2, Device: `<b>"R&D" $x$`, Results: []Result{{Microseconds: 1}}}
	if err := report.Plot(path); err != nil {
		t.Fatal(err)
	}
	text, err := os.ReadFile(path)
	if err != nil {
		t.Fatal(err)
	}
	var svg struct {
		Texts []string `xml:"g>text"`
	}
	if err := xml.Unmarshal(text, &svg); err != nil || !slices.Contains(svg.Texts, report.title()) {
		t.Errorf("got %q, %v, want the title %q", svg.Texts, err, report.title())
	}
}

func TestFailedPlotLeavesNothing(t *testing.T) {
	folder := t.TempDir()
	path := filepath.Join(folder, "taken.svg")
	if err := os.Mkdir(path, 0o777); err != nil {
		t.Fatal(err)
	}
	err := (&Report{Results: []Result{{Bytes: 8, Microseconds: 1}}}).Plot(path)
	if left, _ := os.ReadDir(folder); err == nil || len(left) != 1 {
		t.Errorf("got %v, and the folder holds %v", err, left)
	}
}
