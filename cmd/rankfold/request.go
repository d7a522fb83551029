package main

import (
	"context"
	"maps"
	"slices"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"

	"github.com/rankfold/rankfold/collective"
	"github.com/rankfold/rankfold/internal/files/agree"
)

// A request is what a command line asks of the whole job, and so must be the same on all ranks.
type request struct {
	Command string            // with its argument, unless that is a file
	Flags   map[string]string // their values, given or default
}

// uncompared has the flags that may differ between ranks. Any other, a new one too, may not.
var uncompared = []string{
	"ranks", "device", "transport", "nats", // how one rank takes part
	"json", "csv", "plot", // how rank 0 reports
	"output", // hosts may have their own names for one file, so package arrayio compares the files
}

func requestOf(cmd *cobra.Command) request {
	r := request{Command: cmd.Name(), Flags: map[string]string{}}
	if len(cmd.ValidArgs) > 0 {
		r.Command += " " + cmd.Flags().Arg(0)
	}
	cmd.Flags().VisitAll(func(flag *pflag.Flag) {
		if !slices.Contains(uncompared, flag.Name) {
			r.Flags[flag.Name] = flag.Value.String()
		}
	})
	for _, name := range []string{"block", "axis"} { // leaving these out is not giving 0
		if !cmd.Flags().Changed(name) {
			delete(r.Flags, name)
		}
	}
	return r
}

// before returns work, preceded by a check that every rank has this request.
func (r request) before(work rankFunc) rankFunc {
	return func(ctx context.Context, team *collective.Team) error {
		first, err := agree.First(ctx, team, r)
		if err != nil {
			return err
		}
		if err := agree.On(ctx, team, r.check(first)); err != nil {
			return err
		}
		return work(ctx, team)
	}
}

// check names the first thing in which r differs from rank 0's request.
func (r request) check(first request) error {
	if r.Command != first.Command {
		return agree.Differs("the command", r.Command, first.Command)
	}
	both := maps.Clone(r.Flags)
	maps.Copy(both, first.Flags)
	for _, name := range slices.Sorted(maps.Keys(both)) {
		if r.Flags[name] != first.Flags[name] {
			return agree.Differs("--"+name, r.Flags[name], first.Flags[name])
		}
	}
	return nil
}
