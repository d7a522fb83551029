package main

import (
	"errors"
	"fmt"
	"slices"

	"github.com/rankfold/rankfold/internal/testing/bench"
)

// A probe times one program, ours or a peer's.
type probe struct {
	key     string // probes with the same key do the same
	label   string
	repeats int // how many of its calls stand against one of ours, if not 1
	run     func(*machine) (sample, error)
}

// A sample is the cost of one call. Only rankfold tells its allocations.
type sample struct{ microseconds, allocs float64 }

func (p probe) called(label string) probe { p.label = label; return p }

func (p probe) times(n int) probe {
	p.label, p.repeats = fmt.Sprintf("%s x %d", p.label, n), n
	return p
}

// limit stands in for the peer of an absolute target.
func limit(microseconds float64) probe {
	return probe{key: fmt.Sprint("limit ", microseconds), label: "fixed limit", run: func(*machine) (sample, error) {
		return sample{microseconds: microseconds}, nil
	}}
}

// missing names something that this machine lacks. It skips a row, and is no failure.
type missing string

func (m missing) Error() string { return "needs " + string(m) }

// A series is a probe's samples, one from each alternation, or why it has none.
type series struct {
	microseconds, allocs []float64
	err                  error
}

// compare runs the probes of a group in turn, and backwards in every other alternation,
// so that a drift in the machine's speed favours neither side.
func compare(m *machine, g group, alternations int) (outcomes []outcome) {
	var probes []probe
	all := map[string]*series{}
	for _, r := range g {
		for _, p := range append([]probe{r.ours}, r.peers...) {
			if all[p.key] == nil {
				all[p.key], probes = new(series), append(probes, p)
			}
		}
	}
	for range alternations {
		for _, p := range probes {
			if s := all[p.key]; s.err == nil {
				var got sample
				got, s.err = p.run(m)
				s.microseconds, s.allocs = append(s.microseconds, got.microseconds), append(s.allocs, got.allocs)
			}
		}
		slices.Reverse(probes)
	}
	for _, r := range g {
		outcomes = append(outcomes, r.judge(all))
	}
	return outcomes
}

// judge pairs our samples with those of the peer whose median is lowest.
func (r row) judge(all map[string]*series) outcome {
	o := outcome{Name: r.name, Target: r.target}
	ours := all[r.ours.key]
	if o.note(ours.err) {
		return o
	}
	o.Microseconds, o.Allocs = bench.Median(ours.microseconds), bench.Median(ours.allocs)
	for _, p := range r.peers {
		peer, repeats := all[p.key], float64(max(p.repeats, 1))
		if o.note(peer.err) {
			continue
		}
		median := repeats * bench.Median(peer.microseconds)
		if o.Peer != "" && median >= o.PeerMicroseconds {
			continue
		}
		var ratios []float64
		for i, theirs := range peer.microseconds {
			ratios = append(ratios, ours.microseconds[i]/(repeats*theirs))
		}
		o.Peer, o.PeerMicroseconds = p.label, median
		o.Ratio, o.Lowest, o.Highest = bench.Median(ratios), slices.Min(ratios), slices.Max(ratios)
	}
	return o
}

// note records err, and reports whether there was one.
func (o *outcome) note(err error) bool {
	if what, ok := errors.AsType[missing](err); ok {
		o.Missing = append(o.Missing, string(what))
	} else if err != nil {
		o.Errors = append(o.Errors, err.Error())
	}
	return err != nil
}
