package main

import (
	"context"
	"encoding/csv"
	"errors"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"github.com/rankfold/rankfold/cmd/rankfold/internal/dataset"
	"github.com/rankfold/rankfold/cmd/rankfold/internal/summary"
	"github.com/rankfold/rankfold/collective"
)

type reduceFlags struct {
	foldFlags
	columns string
	axis    int
	csv     bool
}

func newReduceCommand() *cobra.Command {
	var f reduceFlags
	operators := slices.Concat(choices["op"], summary.Statistics)
	cmd := &cobra.Command{
		Use:   "reduce FILE... [flags]",
		Short: "Fold the numbers of files to one value, or to a table of them",
		Long: `Fold the numbers of the FILEs, end to end, with the same bits for every -n, --block, --transport
and --device. A FILE is an .npy file or a text table, perhaps gzipped, or - for standard input.` +
			listChoices("Operators", operators) + "\n  percentiles, such as p99 and p2.5-ignore-nan" + listChoices("Types", choices["type"]),
		Example: `  rankfold reduce readings.csv --column temperature --op max-ignore-nan
  rankfold reduce jan.csv.gz feb.csv.gz --by site --columns rain,wind --op mean,std,p99
  rankfold reduce big.npy -n 4 --json
  rankfold reduce matrix.npy --axis 0 --op median --csv
  seq 100 | rankfold reduce - --op mean`,
		Args: func(_ *cobra.Command, args []string) error {
			if len(args) == 0 {
				return errors.New("reduce takes at least one FILE, or - for standard input")
			}
			return nil
		},
		RunE: func(cmd *cobra.Command, args []string) error {
			if err := f.parse(cmd); err != nil {
				return err
			}
			return f.runRanks(cmd, func(ctx context.Context, team *collective.Team) error {
				return f.reduce(ctx, team, args)
			})
		},
	}
	flags := cmd.Flags()
	flags.SortFlags = false
	flags.StringVar(&f.opNames, "op", "sum", "`OPERATORS` from the list above, with commas between")
	flags.StringVar(&f.column, "column", "", "`COLUMN` to read: a name, or a number from 1")
	flags.StringVar(&f.columns, "columns", "", "several `COLUMNS`, with commas between")
	flags.StringVar(&f.input.By, "by", "", "give a result for each distinct cell of this `COLUMN`")
	flags.IntVar(&f.axis, "axis", 0, "`AXIS` of a 2-D .npy file: 0 gives a result for each column, and 1 for each row")
	flags.BoolVar(&f.json, "json", false, "print each result as one JSON object on a line")
	flags.BoolVar(&f.csv, "csv", false, "print the results as a CSV table")
	f.registerInput(cmd)
	cmd.MarkFlagsMutuallyExclusive("column", "columns", "axis")
	cmd.MarkFlagsMutuallyExclusive("by", "axis")
	cmd.MarkFlagsMutuallyExclusive("json", "csv")
	completeWith(cmd, "op", operators)
	return cmd
}

func (f *reduceFlags) parse(cmd *cobra.Command) error {
	if cmd.Flags().Changed("columns") {
		list := csv.NewReader(strings.NewReader(f.columns))
		list.TrimLeadingSpace = true
		lines, err := list.ReadAll()
		if err != nil || len(lines) != 1 || slices.Contains(lines[0], "") {
			return usagef(`--columns takes names or numbers with commas between, as in a,3,"b, c"; not %.80q`, f.columns)
		}
		f.input.Columns = lines[0]
	}
	if cmd.Flags().Changed("by") && f.input.By == "" {
		return usagef("--by takes the name or the number of a column")
	}
	switch {
	case !cmd.Flags().Changed("axis"):
		f.input.Axis = dataset.NoAxis
	case f.axis == 0:
		f.input.Axis = dataset.DownColumns
	case f.axis == 1:
		f.input.Axis = dataset.AlongRows
	default:
		return usagef("--axis is 0 for a result for each column, or 1 for each row; not %d", f.axis)
	}
	return f.foldFlags.parse(cmd, strings.Split(strings.ReplaceAll(f.opNames, ", ", ","), ","))
}

func (f *reduceFlags) reduce(ctx context.Context, team *collective.Team, paths []string) error {
	j, err := f.open(ctx, team, paths)
	if err != nil {
		return err
	}
	defer j.set.Close()
	inArrays, err := j.needsArrays(ctx)
	if err != nil {
		return err
	}
	summaries, err := j.plan.Summarize(ctx, team, j.set, j.place, inArrays)
	if err != nil || team.Rank() != 0 {
		return err
	}

	r := report{foldJob: j, summaries: summaries, severalFiles: len(paths) > 1}
	switch {
	case f.json:
		err = r.printJSON()
	case f.csv:
		err = r.printCSV()
	case j.set.By != "" || j.set.Axis != dataset.NoAxis || len(f.operators)*j.set.Width() > 1:
		err = r.printTable()
	default:
		err = r.outcome(0, 0).print(false)
	}
	r.printNotes()
	return err
}
