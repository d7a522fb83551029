package main

import (
	"encoding/json"
	"fmt"
	"maps"
	"slices"
	"strconv"

	"github.com/rankfold/rankfold/gpu"
	"github.com/rankfold/rankfold/internal/lane"
	"github.com/rankfold/rankfold/internal/testing/bench"
)

// The places where work runs, which start the names of rows.
const (
	onCPU           = "cpu" // over shared memory
	overNATS        = "nats"
	overDelayedNATS = "delayed"
	overTCP         = "tcp" // direct links that are not encrypted
	overTLS         = "tls"
	onGPU           = "gpu"
	onGPUOverTCP    = "gpu-tcp"
)

// A work is one collective at one size, in the terms of "rankfold bench".
type work struct {
	place, collective string
	ranks             int
	typ               string            // empty if the collective takes none
	bytes             int               // 0 if the collective takes no size
	flags             map[string]string // any others
}

func (w work) at(place string) work      { w.place = place; return w }
func (w work) of(collective string) work { w.collective = collective; return w }
func (w work) on(ranks int) work         { w.ranks = ranks; return w }
func (w work) sized(bytes int) work      { w.bytes = bytes; return w }

func (w work) with(flag, value string) work {
	flags := map[string]string{flag: value}
	maps.Copy(flags, w.flags)
	w.flags = flags
	return w
}

// name looks like cpu/all-reduce/n=2/512MiB/float32/block=1.
func (w work) name() string {
	name := fmt.Sprintf("%s/%s/n=%d", w.place, w.collective, w.ranks)
	if w.bytes > 0 {
		name += "/" + bench.FormatSize(w.bytes) + "/" + w.typ
	}
	for _, flag := range slices.Sorted(maps.Keys(w.flags)) {
		name += "/" + flag + "=" + w.flags[flag]
	}
	return name
}

// rankfold times w with "rankfold bench", which fails if an element is wrong.
func rankfold(w work) probe {
	return probe{key: w.name(), label: "rankfold", run: func(m *machine) (sample, error) {
		args := []string{"bench", w.collective, "--json", "-n", strconv.Itoa(w.ranks)}
		if w.bytes > 0 {
			args = append(args, "--sizes", strconv.Itoa(w.bytes), "--type", w.typ)
		}
		for flag, value := range w.flags {
			args = append(args, "--"+flag+"="+value)
		}
		where, err := m.placeFlags(w.place)
		if err != nil {
			return sample{}, err
		}
		settings := *m
		settings.env = []string{"RANKFOLD_ENCRYPT=never"}
		if w.place == overTLS {
			settings.env = []string{"RANKFOLD_ENCRYPT=always"}
		}
		out, err := settings.output(m.rankfold, append(args, where...)...)
		if err != nil {
			return sample{}, err
		}
		var report bench.Report
		if json.Unmarshal([]byte(out), &report) != nil || len(report.Results) != 1 {
			return sample{}, fmt.Errorf("rankfold printed %.200q, not one result", out)
		}
		if w.place != overNATS && w.place != overDelayedNATS && report.Paths.Has(lane.NATS) {
			return sample{}, fmt.Errorf("rankfold fell back to NATS; %v", report.Paths)
		}
		return sample{report.Results[0].Microseconds, report.Results[0].Allocs}, nil
	}}
}

func (m *machine) placeFlags(place string) ([]string, error) {
	switch place {
	case overNATS:
		url, err := m.natsURL()
		return []string{"--device", "cpu", "--transport", "nats", "--nats", url}, err
	case overDelayedNATS:
		url, err := m.delayedURL()
		return []string{"--device", "cpu", "--transport", "nats", "--nats", url}, err
	case overTCP, overTLS:
		return []string{"--device", "cpu", "--transport", "tcp"}, nil
	case onGPU:
		return []string{"--device", "gpu", "--transport", "auto"}, needGPU()
	case onGPUOverTCP:
		return []string{"--device", "gpu", "--transport", "tcp"}, needGPU()
	}
	return []string{"--device", "cpu", "--transport", "auto"}, nil
}

func needGPU() error {
	if _, err := gpu.Count(); err != nil {
		return missing("a GPU")
	}
	return nil
}
