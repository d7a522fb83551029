package main

import (
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"os"
	"regexp"
	"runtime"
	"slices"
	"strings"

	"github.com/google/renameio/v2"

	"github.com/rankfold/rankfold/gpu"
)

// A report is one run of this command.
type report struct {
	Hardware     string    `json:"hardware"`
	Alternations int       `json:"alternations"`
	Rows         []outcome `json:"rows"`
}

// An outcome is one row as measured. Times are medians over the alternations.
type outcome struct {
	Name             string  `json:"name"`
	Microseconds     float64 `json:"microseconds,omitempty"`
	Allocs           float64 `json:"allocs,omitempty"`
	Peer             string  `json:"peer,omitempty"`
	PeerMicroseconds float64 `json:"peer_microseconds,omitempty"`

	// The median and the extremes of the ratios, of which each alternation gives one.
	Ratio   float64 `json:"ratio,omitempty"`
	Lowest  float64 `json:"lowest,omitempty"`
	Highest float64 `json:"highest,omitempty"`
	Target  float64 `json:"target,omitempty"`

	Missing []string `json:"missing,omitempty"`
	Errors  []string `json:"errors,omitempty"`
}

func describeHardware() string {
	cpu := runtime.GOARCH
	info, _ := os.ReadFile("/proc/cpuinfo") // only Linux has it
	if model := regexp.MustCompile(`model name\s*: (.*)`).FindSubmatch(info); model != nil {
		cpu = string(model[1])
	}
	hardware := fmt.Sprintf("%s, %d cores, %s", cpu, runtime.NumCPU(), runtime.GOOS)
	if device, err := gpu.Open(0); err == nil {
		hardware += ", " + device.Name()
	}
	return hardware
}

const lineFormat = "%-60s %9s %6s %9s %6s %13s %6s %-6s %s\n"

func (r report) writeHead(w io.Writer) {
	fmt.Fprintf(w, "%s; alternations: %d\n", r.Hardware, r.Alternations)
	fmt.Fprintf(w, lineFormat, "row", "ours", "allocs", "theirs", "ratio", "spread", "target", "", "peer")
}

func (o outcome) write(w io.Writer) {
	ratio, spread, allocs, peer := "-", "-", "", o.Peer
	if o.Allocs > 0 {
		allocs = fmt.Sprintf("%.4g", o.Allocs)
	}
	if o.Ratio > 0 {
		ratio, spread = formatRatio(o.Ratio), formatRatio(o.Lowest)+"-"+formatRatio(o.Highest)
	}
	if len(o.Missing) > 0 {
		peer = strings.TrimSpace(peer + " (missing: " + strings.Join(o.Missing, ", ") + ")")
	}
	fmt.Fprintf(w, lineFormat, o.Name, formatTime(o.Microseconds), allocs, formatTime(o.PeerMicroseconds),
		ratio, spread, formatRatio(o.Target), o.verdict(), peer)
	for _, message := range o.Errors {
		fmt.Fprintf(os.Stderr, "bench: %s: %s\n", o.Name, message)
	}
}

func (o outcome) verdict() string {
	switch {
	case len(o.Errors) > 0:
		return "FAILED"
	case o.Ratio == 0 || o.Target == 0:
		return ""
	case o.Ratio > o.Target:
		return "MISSED"
	}
	return "met"
}

func formatRatio(ratio float64) string {
	switch {
	case ratio == 0:
		return "-"
	case ratio < 0.1:
		return fmt.Sprintf("%.3f", ratio)
	}
	return fmt.Sprintf("%.2f", ratio)
}

func formatTime(microseconds float64) string {
	if microseconds == 0 {
		return "-"
	}
	value, units := microseconds*1000, []string{"ns", "µs", "ms", "s"}
	for ; value >= 1000 && len(units) > 1; units = units[1:] {
		value /= 1000
	}
	return fmt.Sprintf("%.4g %s", value, units[0])
}

func listRows(w io.Writer, groups []group) {
	for _, r := range slices.Concat(groups...) {
		var peers []string
		for _, p := range r.peers {
			peers = append(peers, p.label)
		}
		fmt.Fprintf(w, "%-60s %6s  %s\n", r.name, formatRatio(r.target), strings.Join(peers, " or "))
	}
}

// failures is an error if a program failed. A missed target or a missing peer is none.
func (r report) failures() error {
	if slices.ContainsFunc(r.Rows, func(o outcome) bool { return len(o.Errors) > 0 }) {
		return errors.New("some rows failed")
	}
	return nil
}

func (r report) save(path string) error {
	text, err := json.MarshalIndent(r, "", "  ")
	if err != nil {
		return err
	}
	return renameio.WriteFile(path, append(text, '\n'), 0o666)
}

// readReports reads saved reports, keeping the rows whose names match.
func readReports(paths []string, pattern *regexp.Regexp) ([]report, error) {
	reports := make([]report, len(paths))
	for i, path := range paths {
		text, err := os.ReadFile(path)
		if err != nil {
			return nil, err
		}
		if err := json.Unmarshal(text, &reports[i]); err != nil {
			return nil, fmt.Errorf("%s: %w", path, err)
		}
		reports[i].Rows = slices.DeleteFunc(reports[i].Rows, func(o outcome) bool { return !pattern.MatchString(o.Name) })
	}
	return reports, nil
}
