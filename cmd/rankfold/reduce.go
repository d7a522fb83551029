package main

import (
	"context"

	"github.com/spf13/cobra"

	"github.com/rankfold/rankfold/collective"
	"github.com/rankfold/rankfold/internal/files/arrayio"
)

func newReduceCommand() *cobra.Command {
	var f foldFlags
	cmd := &cobra.Command{
		Use:   "reduce FILE [flags]",
		Short: "Fold the numbers of a file to one value",
		Long: `Fold the numbers of FILE to one value, with the same bits for every -n, --block, --transport
and --device. FILE is an .npy file or a text table, or - for standard input.` +
			listChoices("Operators", choices["op"]) + listChoices("Types", choices["type"]),
		Example: `  rankfold reduce readings.csv --column temperature --op max-ignore-nan
  rankfold reduce big.npy -n 4 --json
  seq 100 | rankfold reduce - --op mean`,
		Args: oneFile,
		RunE: func(cmd *cobra.Command, args []string) error {
			if err := f.parse(cmd); err != nil {
				return err
			}
			return f.runRanks(cmd, func(ctx context.Context, team *collective.Team) error {
				return f.reduce(ctx, team, args[0])
			})
		},
	}
	f.register(cmd)
	return cmd
}

func (f *foldFlags) reduce(ctx context.Context, team *collective.Team, path string) error {
	in, err := f.load(ctx, team, path, false)
	if err != nil {
		return err
	}
	defer in.close()

	var value []byte
	var index, missing int
	if f.kind.IsExtremum() {
		value, index, err = in.Locate(ctx, f.kind)
	} else {
		value, err = in.Reduce(ctx, f.kind)
	}
	// Counting takes another pass, which is needless if a NaN would have shown.
	if _, showsNaN := ignoringNaN[f.kind]; err == nil && (!showsNaN || isNaN(in.Type(), value)) {
		missing, err = arrayio.CountNaN(ctx, in.Erased(), in.Type())
	}
	if err != nil || team.Rank() != 0 {
		return err
	}

	o := f.outcomeOf(in, value, missing)
	if f.kind.IsExtremum() {
		o.Index = &index
		if index >= 0 && in.column != nil {
			o.Line = in.column.Line(index)
		}
	}
	return o.print(f.json)
}
