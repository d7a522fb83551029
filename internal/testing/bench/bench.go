// Package bench times collectives and checks their results, for "rankfold bench".
//
// One driver, [Run], does the timing and the checking. A collective supplies only how it counts
// its size, its data with the results expected, its call, and its bandwidth factor.
package bench

import (
	"context"
	"fmt"
	"math"

	"github.com/rankfold/rankfold/collective"
	"github.com/rankfold/rankfold/collective/ongpu"
	"github.com/rankfold/rankfold/gpu"
	"github.com/rankfold/rankfold/internal/arith/op"
	"github.com/rankfold/rankfold/internal/testing/bench/pairs"
)

// A Config says what to measure. A collective ignores the settings that it does not take.
type Config struct {
	Collective string
	Sizes      []int // in bytes
	Type       op.Type
	Op         op.Kind
	Level      collective.Level
	Block      int  // of arrays, in elements, or Contiguous
	Rows       int  // on each rank
	Batch      int  // the rows in each Add of an accumulator
	Bins       int  // that indices name
	Width      int  // of the row that an index names
	Length     int  // of a segment, or Ragged
	Offsets    bool // equal segments are given by offsets too
}

// Ragged is the Length of segments whose lengths are spread over many orders of magnitude.
const Ragged = -1

// Contiguous is the Block of arrays in the default layout.
const Contiguous = -1

// Run measures a collective at each size, as one of the team's ranks. It calls progress with
// the report so far after each size. Wrong elements are counted, and are not an error.
func Run(ctx context.Context, team *collective.Team, config Config, progress func(*Report)) (*Report, error) {
	c, err := Find(config)
	if err != nil {
		return nil, err
	}
	config = c.settle(config)
	device, err := ongpu.Device(team)
	if err != nil {
		return nil, err
	}
	report := newReport(c, config, team.Size(), device)
	for _, count := range c.counts(config, team.Size()) {
		t := newTrial(ctx, team, device, config, count)
		result, err := t.measure(c)
		if err == nil { // a failure ends the job, which frees everything
			err = t.free()
		}
		if err != nil {
			return nil, fmt.Errorf("%s of %d bytes: %w", c.name, count*t.size, err)
		}
		report.Results = append(report.Results, result)
		progress(report)
	}
	report.Paths, err = pairs.CountPaths(ctx, team)
	return report, err
}

// A trial is one collective at one size, on one rank.
type trial struct {
	Config
	ctx    context.Context
	team   *collective.Team
	device *gpu.Device // nil for the CPU

	rank, ranks int
	count, size int // of elements, and of one in bytes
	operator    collective.Op
	options     []collective.Option

	outputs []output
	restore func() error // nil, or puts back the input of a call that works in place
	frees   []func() error
	err     error // the first failure in preparing, after which the call is not made
}

// An output is memory that a call writes, and what it should then hold.
type output struct {
	buffer
	size int // of an element
	want source
}

func newTrial(ctx context.Context, team *collective.Team, device *gpu.Device, config Config, count int) *trial {
	return &trial{
		Config: config, ctx: ctx, team: team, device: device,
		rank: team.Rank(), ranks: team.Size(), count: count, size: config.Type.Size(),
		operator: collective.Op(config.Op), options: []collective.Option{collective.Require(config.Level)},
	}
}

// ok notes err, and reports whether all has gone well so far.
func (t *trial) ok(err error) bool {
	if t.err == nil {
		t.err = err
	}
	return t.err == nil
}

func (t *trial) measure(c Collective) (Result, error) {
	timeAndCheck := t.timeAndCheckCall
	if c.keep != nil {
		timeAndCheck = t.timeAndCheckCommit
	}
	timing, wrong, err := timeAndCheck(c)
	if err != nil {
		return Result{}, err
	}
	bytes := t.count * t.size
	gigabytesPerSecond := float64(bytes) / timing.Seconds / 1e9
	return Result{
		Bytes: bytes, Count: t.count, Microseconds: timing.Seconds * 1e6,
		AlgBW: gigabytesPerSecond, BusBW: gigabytesPerSecond * c.bus(float64(t.ranks)),
		Wrong: wrong, Allocs: math.Round(timing.Allocs*100) / 100,
	}, nil
}

func (t *trial) timeAndCheckCall(c Collective) (timing Timing, wrong int, err error) {
	call := c.prepare(t)
	if t.err != nil {
		return timing, 0, t.err
	}
	if timing, err = TimeAfter(t.restore, call, t.largest); err == nil {
		wrong, err = t.check(call)
	}
	return timing, wrong, err
}

func (t *trial) largest(v float64) (float64, error) {
	return collective.AllReduceValue(t.ctx, t.team, v, collective.Max)
}

// check spoils the outputs, so that no earlier call can answer for this one, makes the
// call once more, and counts the wrong elements of all ranks.
func (t *trial) check(call func() error) (int, error) {
	for _, out := range t.outputs {
		t.ok(out.fill(spoiled))
	}
	if t.restore != nil {
		t.ok(t.restore())
	}
	if !t.ok(t.team.Barrier(t.ctx)) || !t.ok(call()) || !t.ok(t.team.Barrier(t.ctx)) {
		return 0, t.err
	}
	wrong := 0
	for _, out := range t.outputs {
		n, err := out.countWrong(out.want, out.size)
		if err != nil {
			return 0, err
		}
		wrong += n
	}
	return collective.AllReduceValue(t.ctx, t.team, wrong, collective.Sum)
}
