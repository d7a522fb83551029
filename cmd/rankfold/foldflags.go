package main

import (
	"context"
	"fmt"
	"os"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"

	"github.com/rankfold/rankfold/cmd/rankfold/internal/dataset"
	"github.com/rankfold/rankfold/cmd/rankfold/internal/summary"
	"github.com/rankfold/rankfold/collective"
	"github.com/rankfold/rankfold/collective/ongpu"
	"github.com/rankfold/rankfold/gpu"
	"github.com/rankfold/rankfold/internal/arith/op"
	"github.com/rankfold/rankfold/internal/control/env"
	"github.com/rankfold/rankfold/internal/files/agree"
)

// foldFlags are the flags that reduce and prefix share.
type foldFlags struct {
	jobFlags
	opNames, typeName, column string
	block                     int
	json                      bool
	input                     dataset.Options // whose Type is Opaque without --type

	// Set by parse:
	operators []summary.Operator
	layout    []collective.ArrayOption
	repeated  []string // flags that were given several times
}

// registerInput comes after the command's own flags, so that help lists those first.
func (f *foldFlags) registerInput(cmd *cobra.Command) {
	flags, text := cmd.Flags(), &f.input.Options
	flags.StringVar(&f.typeName, "type", "", "`TYPE` to compute in (default float64 for text, else the file's)")
	flags.StringArrayVar(&text.Missing, "missing", nil, "a further `MARK` of a text's missing values, such as N/A or -999; may be repeated")
	flags.StringVar(&text.Separator, "separator", "", "`SEPARATOR` of a text's cells: "+oneOf("separator"))
	flags.StringVar(&text.Decimal, "decimal", "", "decimal `MARK` of a text's numbers: "+oneOf("decimal"))
	flags.StringVar(&text.Header, "header", "", "`WHETHER` a text's first row names its columns: "+oneOf("header"))
	flags.IntVar(&text.Skip, "skip", 0, "number of `LINES` to drop from the top of a text")
	flags.IntVar(&text.Units, "units", 0, "number of `ROWS` to drop below a text's header")
	flags.IntVar(&text.Footer, "footer", 0, "number of `LINES` to drop from the bottom of a text")
	flags.StringVar(&text.Totals, "totals", "", "`ACTION` for a text's rows that look like totals: "+oneOf("totals"))
	flags.StringVar(&text.Comments, "comments", "", "`ACTION` for a text's # comments that look like rows: "+oneOf("comments"))
	flags.StringVar(&text.Remarks, "remarks", "", "`ACTION` for words after the last column of a text's row: "+oneOf("remarks"))
	flags.IntVar(&f.block, "block", 0, "hold the values in memory, dealt round the ranks in blocks of this `SIZE`")
	f.register(cmd)
	flags.VisitAll(func(flag *pflag.Flag) {
		if flag.Name != "missing" {
			flag.Value = &countedValue{Value: flag.Value}
		}
	})
}

// A countedValue knows how often its flag was given.
type countedValue struct {
	pflag.Value
	times int
}

func (v *countedValue) Set(text string) error {
	v.times++
	return v.Value.Set(text)
}

// parse refuses what is wrong whatever the file holds.
func (f *foldFlags) parse(cmd *cobra.Command, operators []string) (err error) {
	for _, name := range operators {
		o, err := summary.ParseOperator(name)
		if err != nil {
			return usagef("--op: %v", err)
		}
		f.operators = append(f.operators, o)
	}
	if cmd.Flags().Changed("type") {
		if f.input.Type, err = op.ParseType(f.typeName); err != nil {
			return usagef("--type: %v", err)
		}
		if _, err := summary.NewPlan(f.operators, f.input.Type, true, 0); err != nil {
			return usageError{err}
		}
	}
	if f.column != "" {
		f.input.Columns = []string{f.column}
	}
	if cmd.Flags().Changed("block") {
		if f.block < 0 {
			return usagef("--block is %d; it cannot be negative", f.block)
		}
		f.layout = []collective.ArrayOption{collective.BlockSize(f.block)}
	}
	if err := f.input.Validate(); err != nil {
		return usageError{err}
	}
	cmd.Flags().Visit(func(flag *pflag.Flag) {
		if v, ok := flag.Value.(*countedValue); ok && v.times > 1 {
			f.repeated = append(f.repeated, flag.Name)
		}
	})
	return nil
}

// A foldJob is one rank's view of a reduce or prefix that is ready to start.
type foldJob struct {
	*foldFlags
	team  *collective.Team
	set   *dataset.Set
	plan  *summary.Plan
	place dataset.Place
}

// open is collective. The caller closes the job's set.
func (f *foldFlags) open(ctx context.Context, team *collective.Team, paths []string) (*foldJob, error) {
	device, err := chooseDevice(ctx, team)
	if err != nil {
		return nil, err
	}
	j := &foldJob{foldFlags: f, team: team, place: dataset.Place{Device: device, Layout: f.layout}}
	options := f.input
	options.NewBar = func() dataset.Bar { return newRankProgress(team, "reading") }
	if j.set, err = dataset.Open(ctx, team, paths, options); err != nil {
		return nil, err
	}
	if j.plan, err = summary.NewPlan(f.operators, j.set.Type, f.input.Type != op.Opaque, j.set.Len()); err != nil {
		err = usageError{err}
	}
	return j, agree.On(ctx, team, err)
}

// chooseDevice is collective, and returns this rank's GPU, or nil for the CPU.
func chooseDevice(ctx context.Context, team *collective.Team) (*gpu.Device, error) {
	device, err := ongpu.Device(team)
	if err != nil {
		err = fmt.Errorf("%w; to compute without a GPU, give --device cpu", err)
	}
	return device, agree.On(ctx, team, err)
}

// needsArrays is collective. It reports whether the user has asked for what only calls on shared arrays
// have: a layout, or a trace.
func (j *foldJob) needsArrays(ctx context.Context) (bool, error) {
	settings, err := env.ReadSettings(os.Getenv)
	if err != nil {
		return false, err
	}
	needed := j.layout != nil || settings.Trace != ""
	return needed, agree.Value(ctx, j.team, &needed)
}
